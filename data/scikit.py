"""Lazy import of scikit-learn, which takes almost a second and 70 MB."""

import threading
from importlib import import_module
from typing import Any

_import_lock = threading.Lock()  # concurrent scikit-learn imports can deadlock


def import_sklearn_module(module: str) -> Any:
    """Import and return `sklearn.<module>`. Thread-safe."""
    with _import_lock:
        return import_module(f"sklearn.{module}")
