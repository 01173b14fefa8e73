"""The scheduler through which all work on the server runs.

Each rerun, command and submitted function is a `Task` with a priority and a cancellation token.
Code within a task stays sequential: it passes work to `run_in_thread` or `run_in_workers` with an
estimated cost, and blocks until that is admitted and done. A task holds nothing while it waits.
"""

import gc
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

from .admission import MAX_UNRESERVED_MEGABYTES, AdmissionQueue, Demand
from .config import WORKER_COUNT, Cost, get_budget
from .memory import release_free_memory
from .tasks import CancellationToken, Dependency, Priority, StatusObserver, Task, TaskCancelled
from .worker_pool import WorkerPool
from .worker_process import WorkerTask

INLINE_MAX_SECONDS = 0.03  # shorter urgent work is not worth sending to a worker
ABANDON_TIMEOUT_SECONDS = 1  # shared work outlives its last waiter this long, to survive a rerun
_NICENESS = {
    Priority.INTERACTIVE: 0,
    Priority.FILES: 5,
    Priority.ADVICE: 12,
    Priority.BULK: 15,
    Priority.PREFETCH: 19,
}
_MIN_POLL_SECONDS, _MAX_POLLS_PER_SECOND = 0.05, 300  # of one task; of all tasks together
_WORKER_IDLE_SECONDS, _WORKER_MEGABYTES = 30, 45
_NO_COST = Cost()
_CURRENT_TASK: ContextVar[Task[Any] | None] = ContextVar("current_task", default=None)


class Scheduler:
    """Shares the server's threads, `worker_count` processes and `megabytes` among tasks."""

    def __init__(self, worker_count: int, megabytes: float) -> None:
        self.queue, self.workers = AdmissionQueue(worker_count, megabytes), WorkerPool()
        self._worker_count = worker_count
        self._shared_tasks: dict[Hashable, Task[Any]] = {}
        self._lock = threading.Lock()

    @property
    def current_task(self) -> Task[Any] | None:
        """The task of the calling thread, or None."""
        return _CURRENT_TASK.get()

    @property
    def has_idle_workers(self) -> bool:
        """Whether no worker is in use, and two can be taken while one stays free."""
        return self._worker_count > 2 and not self.queue.measure_usage()["workers"]

    def release_idle_memory(self) -> None:
        """Stop all long-idle workers but one, and return freed memory to the operating system."""
        self.workers.stop_idle_workers(1, _WORKER_IDLE_SECONDS)
        release_free_memory()

    # Starting tasks

    @contextmanager
    def open_task(
        self, priority: Priority, token: CancellationToken | None = None
    ) -> Iterator[Task[Any]]:
        """Run the block as a task in the calling thread, once the queue admits it."""
        task: Task[None] = Task(priority, token)
        with self._enter_task(task):
            yield task

    def submit[T](
        self,
        function: Callable[[], T],
        priority: Priority,
        cost: Cost = _NO_COST,
        token: CancellationToken | None = None,
    ) -> Task[T]:
        """Call `function` as a task in a new thread. The task's `future` receives the outcome."""
        task: Task[T] = Task(priority, token)
        task.megabytes = cost.megabytes

        def run_task() -> None:
            try:
                with self._enter_task(task):
                    result = function()
            except TaskCancelled:
                task.future.cancel()
                task.future.set_running_or_notify_cancel()  # wakes its waiters
            except BaseException as error:
                task.future.set_exception(error)
            else:
                task.future.set_result(result)

        threading.Thread(
            target=run_task, name=priority.name, daemon=True, context=Context()
        ).start()
        return task

    def run_periodically(self, function: Callable[[], None], interval_seconds: float) -> None:
        """Call the brief `function` every `interval_seconds` for ever. It must not raise."""

        def run_loop() -> None:
            while True:
                time.sleep(interval_seconds)
                function()

        threading.Thread(target=run_loop, name="periodic", daemon=True).start()

    # Within a task. Outside one, each call is an interactive task of its own.

    def run_in_thread[T](self, function: Callable[[], T], cost: Cost) -> T:
        """Call `function` once there is memory for `cost`, which is held until the subtask ends."""
        with self._ensure_task() as task:
            task.megabytes = max(task.megabytes, cost.megabytes)
            self.checkpoint()
            return function()

    def run_in_workers[T](self, functions: Sequence[WorkerTask[T]], cost: Cost) -> list[T]:
        """Run each of `functions` in a worker of its own, at a total `cost`, and return results.

        Raise what a function raises, or `WorkerLostError` if its process exits.
        """
        with self._ensure_task() as task:
            if cost.seconds < INLINE_MAX_SECONDS and not task.priority.is_background:
                return self.run_in_thread(
                    lambda: [function(self._report_progress) for function in functions], cost
                )
            task.megabytes, count = max(task.megabytes, cost.megabytes), len(functions)
            with self._hold(task, Demand(False, count, cost.seconds / count, task.megabytes)):
                niceness = _NICENESS[task.priority]
                return self.workers.run_tasks(functions, niceness, self._report_progress)

    def run_in_disposable_worker[T](self, function: WorkerTask[T], cost: Cost) -> T:
        """Run `function` in a process that then exits, for a library that never frees memory.

        To make room for it, all other workers but one are stopped, which offsets part of `cost`.
        """
        count = self._worker_count - 1
        demand = Demand(
            False, count, cost.seconds, cost.megabytes - min(count, 2) * _WORKER_MEGABYTES
        )
        with self._ensure_task() as task, self._hold(task, demand):
            self.workers.stop_idle_workers(max_process_count=1)
            gc.collect()
            release_free_memory()
            niceness = _NICENESS[task.priority]
            return self.workers.run_tasks([function], niceness, self._report_progress, True)[0]

    def run_in_background[T](
        self, key: Hashable, function: Callable[[], T], priority: Priority, cost: Cost
    ) -> T:
        """Return the result of `function`, which a rerun runs at `priority` instead of its own.

        Reruns with the same `key` share one background task. It continues if they are interrupted,
        and is cancelled if none returns to it. Any other task calls `function` itself.
        """
        caller = self.current_task
        if not caller or caller.base_priority > Priority.INTERACTIVE:
            return self.run_in_thread(function, cost)
        while True:
            task = self._get_shared_task(key, function, priority, cost)
            self.wait_for_tasks([task])
            if not task.future.cancelled():
                return task.future.result()

    @contextmanager
    def open_subtask(
        self, index: int = 0, count: int = 1, priority: Priority | None = None
    ) -> Iterator[None]:
        """Run the block as part `index` of `count` equal parts, at `priority` if it is given.

        Unless it is interactive, the part queues behind older tasks. The memory that it reserves is
        released on exit.
        """
        with self._ensure_task() as task:
            saved = task.base_priority, task.start_time, task.megabytes, task.subtask_range
            offset, share = task.subtask_range
            task.subtask_range = offset + share * index / count, share / count
            task.fraction = 0
            task.base_priority = task.base_priority if priority is None else priority
            if task.base_priority > Priority.INTERACTIVE:
                task.start_time = time.monotonic()
            with self._hold(task, Demand(True, megabytes=task.megabytes)):
                try:
                    task.poll()
                    yield
                finally:
                    self._trim_heap(task)
                    task.base_priority, task.start_time, task.megabytes, task.subtask_range = saved
                    task.fraction = (index + 1) / count

    @contextmanager
    def observe_status(self, observer: StatusObserver) -> Iterator[None]:
        """Call `observer` with the task's status, in its thread, at each poll during the block."""
        with self._ensure_task() as task:
            previous, task.observer, task.fraction = task.observer, observer, 0
            try:
                yield
            finally:
                task.observer = previous

    def checkpoint(self) -> None:
        """Raise if the task is cancelled, and let more urgent tasks go first."""
        if task := self.current_task:
            task.poll()
            self._resume(task)

    def sleep(self, seconds: float) -> None:
        """Sleep for `seconds`, holding nothing. Raise if the task is cancelled."""
        deadline = time.monotonic() + seconds
        with self._ensure_task() as task, self._hold(task, Demand()):
            while (remaining := deadline - time.monotonic()) > 0:
                time.sleep(min(remaining, self._poll_seconds / 4))
                task.poll()

    def wait_for_any(self, futures: Sequence[Future[Any]], dependency: Dependency | None) -> None:
        """Block until one of `futures` is done, holding nothing.

        Meanwhile the task has the status of the task of `dependency`, which inherits its priority.
        """
        with self._ensure_task() as task, self._depend_on(task, dependency):
            self.queue.request(task, Demand())
            while not wait(futures, self._poll_seconds, FIRST_COMPLETED).done:
                task.poll()
        self.checkpoint()

    def wait_for_tasks(self, tasks: Sequence[Task[Any]]) -> None:
        """Block until one of the submitted `tasks` is done. Meanwhile have the first's status."""
        first = tasks[0]
        dependency = Dependency(first, first.future, first.base_priority)
        self.wait_for_any([task.future for task in tasks], dependency)

    # Internals

    @property
    def _poll_seconds(self) -> float:
        """The interval between a task's polls. It grows with the task count, to bound CPU use."""
        return max(_MIN_POLL_SECONDS, self.queue.task_count / _MAX_POLLS_PER_SECOND)

    @contextmanager
    def _enter_task[T](self, task: Task[T]) -> Iterator[Task[T]]:
        """Make `task` current once it has a thread, and release all that it holds on exit."""
        if self.current_task:
            raise RuntimeError("This thread already has a task. Use open_subtask.")
        with _CURRENT_TASK.set(task):
            try:
                self._resume(task)
                yield task
            finally:
                self._trim_heap(task)
                self.queue.release(task)

    @contextmanager
    def _ensure_task(self) -> Iterator[Task[Any]]:
        """Yield the current task, or else a new interactive one."""
        if task := self.current_task:
            yield task
        else:
            with self.open_task(Priority.INTERACTIVE) as task:
                yield task

    def _acquire(self, task: Task[Any], demand: Demand) -> None:
        """Exchange what `task` holds for `demand`, and block until that is granted."""
        ticket = self.queue.request(task, demand)
        while not ticket.granted.wait(self._poll_seconds):
            task.poll()
            if task.queue_position == 1:  # only the head of a queue checks for starvation
                self.queue.refresh()

    def _resume(self, task: Task[Any]) -> None:
        """Block until `task` may compute in its own thread."""
        self._acquire(task, Demand(True, megabytes=task.megabytes))

    @contextmanager
    def _hold(self, task: Task[Any], demand: Demand) -> Iterator[None]:
        """Hold `demand` during the block, and then resume, unless the task is being cancelled."""
        self._acquire(task, demand)
        try:
            yield
        except Exception:
            self._resume(task)
            raise
        self._resume(task)

    @contextmanager
    def _depend_on(self, task: Task[Any], dependency: Dependency | None) -> Iterator[None]:
        """Register `task` as waiting for `dependency`, if there is one, during the block."""
        if dependency:
            task.dependency = dependency
            dependency.task.dependents.add(task)
        try:
            yield
        finally:
            if dependency:
                task.dependency, dependency.task.last_awaited_time = None, time.monotonic()
                dependency.task.dependents.remove(task)

    def _get_shared_task[T](
        self, key: Hashable, function: Callable[[], T], priority: Priority, cost: Cost
    ) -> Task[T]:
        """Return the background task for `key`. A new one cancels itself once it is abandoned."""

        def is_abandoned() -> bool:
            task = self.current_task
            assert task
            idle_seconds = time.monotonic() - task.last_awaited_time
            return not task.dependents and idle_seconds > ABANDON_TIMEOUT_SECONDS

        def unregister(future: Future[T]) -> None:
            with self._lock:
                if (task := self._shared_tasks.get(key)) and task.future is future:
                    del self._shared_tasks[key]

        with self._lock:
            if (task := self._shared_tasks.get(key)) and not task.future.done():
                return task
            token = CancellationToken(is_abandoned)
            task = self._shared_tasks[key] = self.submit(function, priority, cost, token)
        task.future.add_done_callback(unregister)
        return task

    def _report_progress(self, fraction: float) -> None:
        """Record that the current subtask has completed `fraction`. Raise if it is cancelled."""
        if task := self.current_task:
            task.fraction = fraction
            task.poll()

    def _trim_heap(self, task: Task[Any]) -> None:
        """Return freed memory to the operating system, if `task` reserved any."""
        if task.megabytes > MAX_UNRESERVED_MEGABYTES:
            release_free_memory()


SCHEDULER = Scheduler(WORKER_COUNT, get_budget().megabytes)
