"""The cache that all sessions share."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from engine.optimizers import Step
from pages.runtime.cache import Cache, measure_bytes
from pages.runtime.config import Cost
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from tests.support.scheduling import TIMEOUT_SECONDS, wait_until


def submit_lookup(cache, compute):
    return SCHEDULER.submit(lambda: cache.get_or_compute("key", compute), Priority.INTERACTIVE)


def sleep_until_awaited(waiter_count):
    while len(SCHEDULER.current_task.dependents) < waiter_count:
        SCHEDULER.sleep(0.01)


@pytest.mark.parametrize("megabytes", [1, 1e-6], ids=["stored", "too large"])
def test_concurrent_callers_compute_value_once(megabytes):
    cache, computed = Cache(megabytes), []

    def compute():
        computed.append(object())
        sleep_until_awaited(7)
        return computed[-1]

    tasks = [submit_lookup(cache, compute) for _ in range(8)]
    assert [task.future.result(TIMEOUT_SECONDS) for task in tasks] == computed * 8


def test_outputs_are_pinned_and_intermediate_values_are_not_stored():
    cache = Cache(1)
    cache.get_or_compute("cached before", lambda: np.zeros(100_000))
    with cache.pin_outputs():
        cache.get_or_compute("cached before", lambda: None)
        cache.get_or_compute("output", lambda: cache.get_or_compute("run", list, True))
    assert "run" not in cache
    for key in range(3):
        cache.get_or_compute(key, lambda: np.zeros(100_000))
    assert [key for key in ("cached before", "output", *range(3)) if key in cache] == [
        "cached before",
        "output",
        2,
    ]


def test_eviction_covers_computation_in_progress():
    cache = Cache(1)

    def compute_after_eviction():
        cache.evict_matching("token")
        return cache.get_or_compute(("run", "token"), list)

    cache.get_or_compute(("advice", "token"), compute_after_eviction)
    assert ("advice", "token") not in cache and ("run", "token") not in cache


def test_cache_is_bounded_by_size():
    cache = Cache(1)
    for key in range(5):
        cache.get_or_compute(key, lambda: {"view": np.zeros(50_000)[:1]})  # keeps 0.4 MB alive
    cache.get_or_compute("too large", lambda: np.zeros(200_000))
    assert [key for key in (*range(5), "too large") if key in cache] == [3, 4]


def test_measure_bytes_counts_arrays_from_worker():
    (array,) = SCHEDULER.run_in_workers([lambda report: np.ones(100_000)], Cost(1))
    assert measure_bytes((array, array[:5])) == pytest.approx(800_000, rel=0.01)


def test_waiter_computes_value_after_first_caller_raises():
    cache, started = Cache(1), []

    def raise_when_awaited():
        started.append(True)
        sleep_until_awaited(1)
        raise InterruptedError

    first = submit_lookup(cache, raise_when_awaited)
    wait_until(lambda: started)
    assert submit_lookup(cache, lambda: 7).future.result(TIMEOUT_SECONDS) == 7
    assert isinstance(first.future.exception(), InterruptedError)
    assert cache.get_or_compute("key", lambda: 8) == 7


@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: Step(1, np.zeros(1), np.zeros(1), 1, {"g": array}),
        lambda array: [*[None] * 2000, array],
        lambda array: lambda: array,
        lambda array: partial(np.sum, array),
        lambda array: pa.table({"column": array}),
        lambda array: np.frombuffer(array.tobytes()),
    ],
    ids=["slots", "long list", "closure", "partial", "arrow table", "buffer"],
)
def test_measure_bytes_counts_nested_arrays(wrap):
    assert measure_bytes(wrap(np.ones(1_000_000))) == pytest.approx(8_000_000, rel=0.01)
