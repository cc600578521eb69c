"""nbstream: a text classifier that learns while it runs. Start with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nbstream.errors import (
    InputError,
    MissingModelError,
    ModelError,
    NbstreamError,
    OverloadedError,
    RowError,
    UnavailableError,
)

if TYPE_CHECKING:
    from nbstream.client import Client, connect
    from nbstream.evaluation import evaluate
    from nbstream.predictions import Prediction, Predictions
    from nbstream.rows import text_id
    from nbstream.schema import Settings

__version__ = "0.1.0"
__all__ = [
    "Client",
    "InputError",
    "MissingModelError",
    "ModelError",
    "NbstreamError",
    "OverloadedError",
    "Prediction",
    "Predictions",
    "RowError",
    "Settings",
    "UnavailableError",
    "connect",
    "evaluate",
    "text_id",
]

# Loaded on first use, so that `nbstream --help` and the keeper start at once.
_MODULES = {
    "Client": "client",
    "connect": "client",
    "evaluate": "evaluation",
    "Prediction": "predictions",
    "Predictions": "predictions",
    "Settings": "schema",
    "text_id": "rows",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'nbstream' has no attribute {name!r}")
    return getattr(import_module(f"nbstream.{_MODULES[name]}"), name)
