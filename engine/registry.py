"""Lookup by name in the engine's registries."""

from collections.abc import Mapping


def get_registry_entry[T](registry: Mapping[str, T], name: str, entry_type: str) -> T:
    """Return `registry[name]`. Raise `ValueError` with `entry_type` and the valid names."""
    if name not in registry:
        raise ValueError(
            f"There is no {entry_type} called {name!r}. Choose from: {', '.join(registry)}."
        )
    return registry[name]
