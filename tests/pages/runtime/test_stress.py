"""Random concurrent tasks: no deadlock, no starvation, no exceeded limit and no leak."""

import random
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

import pytest

from pages.runtime import admission, cache, scheduler
from pages.runtime.config import Cost
from pages.runtime.tasks import Priority
from tests.support.sampling import select_count
from tests.support.scheduling import TIMEOUT_SECONDS, wait_until

WORKER_COUNT, MEGABYTES, KEY_COUNT = 3, 100, 12


class InstrumentedWorkerPool:
    """Runs tasks in the calling thread, and records the most workers that were in use at once."""

    def __init__(self):
        self.busy_count = self.max_busy_count = 0
        self._lock = threading.Lock()

    def run_tasks(self, tasks, niceness, poll, is_disposable=False):
        self._add_busy_workers(len(tasks))
        try:
            return [task(poll) for task in tasks]
        finally:
            self._add_busy_workers(-len(tasks))

    def stop_idle_workers(self, max_process_count):
        pass

    def _add_busy_workers(self, count):
        with self._lock:
            self.busy_count += count
            self.max_busy_count = max(self.max_busy_count, self.busy_count)


@pytest.fixture
def instance(monkeypatch):
    instance = scheduler.Scheduler(WORKER_COUNT, MEGABYTES)
    instance.workers = InstrumentedWorkerPool()
    monkeypatch.setattr(cache, "SCHEDULER", instance)
    monkeypatch.setattr(scheduler, "_MIN_POLL_SECONDS", 0.005)
    monkeypatch.setattr(scheduler, "ABANDON_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(admission, "STARVATION_SECONDS", 0.05)
    return instance


def run_random_steps(instance, shared_cache, seed, violations, max_key=KEY_COUNT):
    """Take up to four random steps. A cached value depends only on values with lower keys."""
    rng = random.Random(seed)

    def work(report=lambda fraction: None):
        with instance.queue._lock:
            usage = instance.queue.measure_usage()
        holder_count = sum(usage["large work", priority] for priority in Priority)
        if holder_count > 1 and usage["memory"] > MEGABYTES:
            violations.append(usage)
        time.sleep(0.001)
        report(0.5)
        if rng.random() < 0.03:
            raise ZeroDivisionError

    for _ in range(rng.randint(1, 4)):
        cost = Cost(rng.choice([0.001, 0.1, 5]), rng.choice([0, 0, 30, 60, 170]))
        key, child_seed = rng.randrange(max(1, max_key)), rng.random()

        def compute(key=key, child_seed=child_seed):
            run_random_steps(instance, shared_cache, child_seed, violations, key // 2)
            return key

        match rng.randrange(8 if max_key else 4):
            case 0:
                instance.run_in_thread(work, cost)
            case 1:
                instance.run_in_workers([work] * rng.randint(1, 2), cost)
            case 2:
                instance.run_in_disposable_worker(work, cost)
            case 3:
                instance.sleep(0.002)
            case 4 | 5:
                assert shared_cache.get_or_compute(key, compute) == key
            case 6:
                priority = rng.choice([Priority.ADVICE, Priority.BULK])
                assert (
                    shared_cache.get_or_compute_in_background(key, compute, priority, Cost) == key
                )
            case 7:
                priority = rng.choice([None, Priority.BULK])
                with suppress(ZeroDivisionError), instance.open_subtask(0, 2, priority):
                    compute()


@pytest.mark.parametrize("seed", range(select_count(4, 100)))
def test_random_tasks_finish_within_limits_and_leak_nothing(instance, seed):
    rng, violations, tasks = random.Random(seed), [], []
    shared_cache = cache.Cache(1e-6)  # stores nothing, so that keys are computed again and again
    for _ in range(80):
        steps = partial(run_random_steps, instance, shared_cache, rng.random(), violations)
        tasks.append(instance.submit(steps, rng.choice(list(Priority))))
        if rng.random() < 0.25:
            rng.choice(tasks).token.cancel()
        time.sleep(rng.random() / 500)
    assert not wait([task.future for task in tasks], TIMEOUT_SECONDS).not_done

    errors = [task.future.exception() for task in tasks if not task.future.cancelled()]
    for error in errors:
        if error and not isinstance(error, ZeroDivisionError):
            raise error
    assert errors.count(None) > 20
    assert not violations
    assert 1 < instance.workers.max_busy_count <= WORKER_COUNT
    wait_until(lambda: not (instance.queue.task_count or instance._shared_tasks))
    assert not shared_cache._computations
    assert not any(task.dependents or task.dependency for task in tasks)


@pytest.mark.parametrize("priority", Priority)
def test_no_priority_starves_under_endless_interactive_load(instance, priority):
    def repeat_as_new_tasks():
        while True:
            with instance.open_subtask():
                instance.current_task.start_time = time.monotonic()
                instance.run_in_thread(lambda: time.sleep(0.002), Cost(megabytes=30))
                instance.run_in_workers([lambda report: time.sleep(0.002)], Cost(0.1))

    load = [instance.submit(repeat_as_new_tasks, Priority.INTERACTIVE) for _ in range(20)]
    wait_until(lambda: instance.queue.task_count == len(load))
    try:
        work = partial(instance.run_in_workers, [lambda report: "done"], Cost(5, 90))
        assert instance.submit(work, priority).future.result(TIMEOUT_SECONDS) == ["done"]
    finally:
        for task in load:
            task.token.cancel()
        wait([task.future for task in load])
