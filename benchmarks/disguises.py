"""Ways in which people hide a text from a filter."""

from collections.abc import Callable


def _split_by(separator: str, gap: str) -> Callable[[str], str]:
    return lambda text: gap.join(
        separator.join(word) if word.isalpha() else word for word in text.split()
    )


def _replacing(plain: str, others: str) -> Callable[[str], str]:
    table = str.maketrans(plain, others)
    return lambda text: " ".join(
        word.translate(table) if word.isalpha() else word for word in text.split()
    )


DISGUISES: dict[str, Callable[[str], str]] = {
    "spaced": _split_by(" ", "  "),
    "spaced, with no wider gaps": _split_by(" ", " "),
    "dotted": _split_by(".", " "),
    "struck through": lambda text: "".join(char + "\u0336" for char in text),
    "l33t": _replacing("aeiost", "431057"),
    "l33t vowels": _replacing("aeio", "4310"),
    "Cyrillic": _replacing("aeopcxyi", "аеорсхуі"),
}
