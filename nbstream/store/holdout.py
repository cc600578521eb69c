"""How the holdout's history is kept: a running total is marked many times in each window."""

_MARKS_PER_WINDOW = 50


def mark_every(window: int) -> int:
    """How many outcomes lie between two marks."""
    return max(1, window // _MARKS_PER_WINDOW)
