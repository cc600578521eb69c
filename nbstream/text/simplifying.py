"""Traditional Chinese characters as simplified ones, which jieba's dictionary is written in."""

from functools import cache
from typing import Any

_MOSTLY_TRADITIONAL = "後於麽"


@cache
def _converter() -> Any:
    import opencc  # A model without Chinese never needs it.

    return opencc.OpenCC("tw2s")


def simplified(char: str) -> str:
    """Each character is taken alone, so that a text is counted alike in any batch.

    >>> "".join(map(simplified, "這裡的服務"))
    '这里的服务'
    """
    if char.encode("gb2312", "ignore") and char not in _MOSTLY_TRADITIONAL:
        return char  # It is in everyday simplified use too, as 么 and the 乾 of 乾隆 are.
    once = _converter().convert(char)
    return char if once == char else simplified(once)
