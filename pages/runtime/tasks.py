"""A task of the scheduler: its priority, its cancellation token and its status."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from enum import IntEnum
from typing import Any, NamedTuple


class Priority(IntEnum):
    """The order in which tasks are served, most urgent first."""

    INTERACTIVE = 0  # a rerun, and the runs that its chart needs
    FILES = 1  # downloads, uploads and commands
    ADVICE = 2  # the search for a fix
    BULK = 3  # sweeps and grading
    PREFETCH = 4  # work that nobody waits for yet

    @property
    def is_background(self) -> bool:
        """Whether work at this priority yields to reruns, and trains only in workers."""
        return self > Priority.FILES


class TaskCancelled(BaseException):
    """Unwinds a cancelled task. As with `KeyboardInterrupt`, `except Exception` lets it pass."""


class CancellationToken:
    """Cancels a task at its next wait or checkpoint: on `cancel()`, or once `condition()` is true.

    `condition` is polled in the task's own thread, and may raise an exception of its own instead.
    """

    def __init__(self, condition: Callable[[], object] = lambda: False) -> None:
        self._condition, self._is_cancelled = condition, False

    def cancel(self) -> None:
        """Request cancellation, from any thread."""
        self._is_cancelled = True

    def raise_if_cancelled(self) -> None:
        """Raise `TaskCancelled` if cancellation was requested."""
        if self._is_cancelled or self._condition():
            raise TaskCancelled


class TaskStatus(NamedTuple):
    """What a progress display shows of a task."""

    fraction: float  # completed, from 0 to 1
    queue_position: int  # from 1, among similar waiting tasks; 0 if the task is not queued


type StatusObserver = Callable[[TaskStatus], None]


class Dependency(NamedTuple):
    """A wait for `future`, which `task` resolves. `task` inherits up to `max_lent_priority`."""

    task: Task[Any]
    future: Future[Any]
    max_lent_priority: Priority = Priority.INTERACTIVE

    @property
    def is_pending(self) -> bool:
        """Whether the wait still holds. After it, `task` may itself wait for the waiter."""
        return not self.future.done()


class Task[T]:
    """One thread's unit of work: a rerun, a command, or a function given to `Scheduler.submit`."""

    def __init__(self, priority: Priority, token: CancellationToken | None = None) -> None:
        self.base_priority, self.token = priority, token or CancellationToken()
        self.future: Future[T] = Future()  # resolved only for a submitted function
        self.start_time = time.monotonic()  # orders the tasks of one priority
        self.megabytes = 0.0  # the largest cost so far, since its results may still be referenced
        self.observer: StatusObserver | None = None
        self.queue_position = 0
        self.fraction = 0.0  # of the current subtask
        self.subtask_range = (0.0, 1.0)  # the current subtask's offset and share of the whole
        self.dependency: Dependency | None = None  # set while this task waits for another
        self.dependents: set[Task[Any]] = set()  # the tasks that wait for this one
        self.last_awaited_time = self.start_time

    @property
    def priority(self) -> Priority:
        """The base priority, or a higher one inherited from a task that waits for this one."""
        if not self.dependents:
            return self.base_priority
        inherited = (
            max(task.priority, dependency.max_lent_priority)
            for task in self.dependents.copy()
            if (dependency := task.dependency) and dependency.is_pending
        )
        return min((self.base_priority, *inherited))

    @property
    def status(self) -> TaskStatus:
        """The status of this task. While it waits for another, that one's progress counts."""
        fraction, position = self.fraction, self.queue_position
        if (dependency := self.dependency) and dependency.is_pending:
            fraction, position = dependency.task.status
        offset, share = self.subtask_range
        return TaskStatus(offset + share * fraction, position)

    def poll(self) -> None:
        """Raise if the task is cancelled, and otherwise pass its status to the observer."""
        # Speculative work that another task has come to wait for is no longer speculative.
        if not (self.base_priority == Priority.PREFETCH and self.dependents):
            self.token.raise_if_cancelled()
        if self.observer:
            self.observer(self.status)
