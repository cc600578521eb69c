"""What can name a model."""

import re

from nbstream.core.errors import InputError

_MODEL_NAME = re.compile(r"\w[\w.-]{0,63}")


def checked_model_name(name: str) -> str:
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a model: use up to 64 letters, digits, '_', '.' or '-'"
        )
    return name
