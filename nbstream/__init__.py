"""nbstream: a text classifier that learns while it runs. Start with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nbstream.core.errors import (
    InputError,
    MissingModelError,
    ModelError,
    NbstreamError,
    OverloadedError,
    RowError,
    UnavailableError,
)

if TYPE_CHECKING:
    from nbstream.client.api import Client, connect
    from nbstream.client.asynchronous import AsyncClient, connect_async
    from nbstream.client.evaluation import evaluate
    from nbstream.client.predictions import Prediction, Predictions
    from nbstream.core.rows import text_id
    from nbstream.core.settings import Settings

__version__ = "0.2.0"
__all__ = [
    "AsyncClient",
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
    "connect_async",
    "evaluate",
    "text_id",
]

# Loaded on first use, so that `nbstream --help` and the keeper start at once.
_MODULES = {
    "AsyncClient": "client.asynchronous",
    "connect_async": "client.asynchronous",
    "Client": "client.api",
    "connect": "client.api",
    "evaluate": "client.evaluation",
    "Prediction": "client.predictions",
    "Predictions": "client.predictions",
    "Settings": "core.settings",
    "text_id": "core.rows",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'nbstream' has no attribute {name!r}")
    return getattr(import_module(f"nbstream.{_MODULES[name]}"), name)
