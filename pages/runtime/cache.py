"""The size-bounded cache that all sessions share.

Streamlit's caches are unsuitable: `cache_resource` is bounded only by count, `cache_data` copies
on every hit, and neither lets a rerun interrupt a session that is waiting for a value.
"""

import gc
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
from cachetools import LRUCache

from .config import CACHE_MEGABYTES, Cost
from .scheduler import SCHEDULER
from .tasks import Dependency, Priority, Task

_IS_PINNING: ContextVar[bool] = ContextVar("is_pinning", default=False)


def measure_bytes(value: object) -> int:
    """Return the bytes reachable from `value`, excluding classes, modules and their globals."""
    seen: set[int] = set()
    pending, total = [value], 0
    while pending:
        item = pending.pop()
        if id(item) in seen or isinstance(item, type | ModuleType):
            continue
        seen.add(id(item))
        total += sys.getsizeof(item)  # includes the buffer that an array or a table owns
        if isinstance(item, np.ndarray):
            pending.append(item.base)
        elif isinstance(item, FunctionType):
            pending += item.__closure__ or ()
        elif not isinstance(item, pa.Table):
            pending += gc.get_referents(item)
    return total


class _Entry(NamedTuple):
    value: Any
    byte_count: int


@dataclass
class _Computation:
    """A value that `task` is computing. `future` receives its entry, or None on failure."""

    task: Task[Any] | None
    future: Future[_Entry | None] = field(default_factory=Future)
    evicted_key_parts: list[str] = field(default_factory=list)  # to evict again when it ends


class Cache:
    """Thread-safe LRU cache of at most `megabytes`, beside pinned values that it never evicts."""

    def __init__(self, megabytes: float) -> None:
        self._values: LRUCache[Hashable, _Entry] = LRUCache(
            megabytes * 1e6, lambda entry: entry.byte_count
        )
        self._pinned_values: dict[Hashable, _Entry] = {}
        self._computations: dict[Hashable, _Computation] = {}
        self._lock = threading.Lock()

    @property
    def pinned_megabytes(self) -> float:
        """The size of the pinned values."""
        return sum(entry.byte_count for entry in self._pinned_values.copy().values()) / 1e6

    @contextmanager
    def pin_outputs(self) -> Iterator[None]:
        """Pin every value that this thread gets in the block, and store no intermediate one."""
        with _IS_PINNING.set(True):
            yield

    def get_or_compute[T](
        self, key: Hashable, compute: Callable[[], T], is_intermediate: bool = False
    ) -> T:
        """Return the value for `key`, calling `compute` on a miss. A hit never waits.

        Of concurrent callers, one computes the value for all. If it raises, a waiter takes over. A
        value that is larger than the cache is not stored. `is_intermediate` marks a value from
        which outputs are computed, and which no page displays.
        """
        entry = None
        while not entry:
            with self._lock:
                if entry := self._pinned_values.get(key) or self._values.get(key):
                    break
                new_computation = _Computation(SCHEDULER.current_task)
                computation = self._computations.setdefault(key, new_computation)
            if computation is new_computation:
                entry = self._compute_entry(key, compute, computation)
            else:
                owner = computation.task
                dependency = Dependency(owner, computation.future) if owner else None
                SCHEDULER.wait_for_any([computation.future], dependency)
                entry = computation.future.result()
        if _IS_PINNING.get() and not is_intermediate:
            with self._lock:
                self._pinned_values[key] = entry
                self._values.pop(key, None)
        return cast("T", entry.value)

    def get_or_compute_in_background[T](
        self,
        key: Hashable,
        compute: Callable[[], T],
        priority: Priority,
        estimate_cost: Callable[[], Cost],
    ) -> T:
        """Like `get_or_compute`, but handle a miss with `Scheduler.run_in_background`."""
        if key in self:
            return self.get_or_compute(key, compute)
        return SCHEDULER.run_in_background(
            key, lambda: self.get_or_compute(key, compute), priority, estimate_cost()
        )

    def __contains__(self, key: Hashable) -> bool:
        return key in self._pinned_values or key in self._values

    def evict_matching(self, key_part: str) -> None:
        """Remove each unpinned entry whose key contains `key_part`, at any depth of nested tuples.

        That includes those that a computation in progress goes on to store.
        """
        with self._lock:
            for key in [key for key in self._values if _key_contains(key, key_part)]:
                del self._values[key]
            for key, computation in self._computations.items():
                if _key_contains(key, key_part):
                    computation.evicted_key_parts.append(key_part)

    def clear(self) -> None:
        """Remove all entries, including pinned ones."""
        with self._lock:
            self._values.clear()
            self._pinned_values.clear()

    def _compute_entry(
        self, key: Hashable, compute: Callable[[], Any], computation: _Computation
    ) -> _Entry:
        """Call `compute`, store its value under `key`, and wake the waiters of `computation`."""
        entry = None
        try:
            value = compute()
            entry = _Entry(value, measure_bytes(value))
            return entry
        finally:
            with self._lock:
                del self._computations[key]
                if entry and entry.byte_count <= self._values.maxsize and not _IS_PINNING.get():
                    self._values[key] = entry
            for key_part in computation.evicted_key_parts:
                self.evict_matching(key_part)
            computation.future.set_result(entry)


def _key_contains(key: Hashable, key_part: str) -> bool:
    return (
        any(_key_contains(item, key_part) for item in key)
        if isinstance(key, tuple)
        else key == key_part
    )


CACHE = Cache(CACHE_MEGABYTES)
