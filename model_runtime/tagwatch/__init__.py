"""Anomaly detection for a fleet of machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tagwatch.errors import TagwatchError

if TYPE_CHECKING:
    from tagwatch.api import Model, load, train

__version__ = "0.1.0"
__all__ = ["Model", "TagwatchError", "load", "train"]


def __getattr__(name: str) -> Any:
    # The interface needs pandas, which the operator, the server and most commands must not load.
    if name in __all__:
        return getattr(import_module("tagwatch.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
