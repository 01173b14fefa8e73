"""Mutual exclusion for the few objects outside this package that all sessions share."""

import threading
from collections.abc import Callable
from functools import wraps

_LOCK = threading.RLock()


def run_exclusively[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a brief `function` that never waits, so that no two such functions overlap."""

    @wraps(function)
    def call_with_lock(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _LOCK:
            return function(*arguments, **keywords)

    return call_with_lock
