"""A pool of worker processes for long tasks.

Threads share the GIL, so concurrent training would use one core and delay every session's reruns.
A process can use another core, and can be killed at any time.

Workers are started with `-m`, because `multiprocessing` would make each import the whole app.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from . import worker_process
from .worker_process import WorkerRequest, WorkerTask

_POLL_SECONDS = 0.05
_CANCEL_TIMEOUT_SECONDS = 2  # a worker that takes longer to cancel its task is killed
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
) | {"MALLOC_ARENA_MAX": "1"}
_SIGKILL_EXIT_CODE = -9  # the signal of the kernel's out-of-memory killer
_LOGGER = logging.getLogger(__name__)


class WorkerLostError(Exception):
    """A worker process exited during a task. The message is for the user."""


class Worker:
    """The server's handle to one worker process.

    The process receives a task, or None to cancel it. It replies with progress, and then a result.
    """

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", worker_process.__name__],
            cwd=Path(__file__).parents[2],
            env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # on POSIX, Ctrl-C then reaches only the server, which closes the pipe
        )
        self._replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self._busy = False
        self.last_used_time = time.monotonic()
        threading.Thread(target=self._read_replies, daemon=True).start()

    @property
    def is_ready(self) -> bool:
        """Return whether the process is alive and has no task."""
        return not self._busy and self._process.poll() is None

    def start_task(self, task: WorkerTask[Any], niceness: int) -> None:
        """Send `task` to the process, to run at the operating system's priority `niceness`."""
        self._busy = True
        self._send_message((task, niceness))

    def wait_for_result(self, poll: Callable[[float], None]) -> Any:
        """Return the task's result, and pass its completed fraction to `poll` meanwhile.

        Raise the task's exception, or `WorkerLostError` if the process exits.
        """
        status, value = self._wait_for_reply(poll)
        if status == "lost":
            raise self._build_exit_error()
        if status == "failed":
            raise value
        return value

    def cancel_task(self) -> None:
        """Ask the process to cancel any task, which is much cheaper than starting a new process."""
        deadline = time.monotonic() + _CANCEL_TIMEOUT_SECONDS

        def check_deadline(fraction: float) -> None:
            if time.monotonic() > deadline:
                raise TimeoutError

        if self._busy and self._process.poll() is None:
            self._send_message(None)
            with suppress(TimeoutError):
                self._wait_for_reply(check_deadline)

    def stop_process(self) -> None:
        """Kill the process, and wait for it to exit."""
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _build_exit_error(self) -> WorkerLostError:
        """Log the exit code of a worker that closed its pipe, and describe it for the user."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_CANCEL_TIMEOUT_SECONDS)
        _LOGGER.error("A worker stopped during a job, with exit code %s.", self._process.returncode)
        if self._process.returncode == _SIGKILL_EXIT_CODE:
            return WorkerLostError("The server stopped this work, perhaps for lack of memory.")
        return WorkerLostError("This work stopped because of an error in the app.")

    def _wait_for_reply(self, poll: Callable[[float], None]) -> tuple[str, Any]:
        """Forward progress replies to `poll`, and return the final reply's status and value."""
        fraction = 0.0
        while True:
            poll(fraction)
            with suppress(Empty):
                status, value = self._replies.get(timeout=_POLL_SECONDS)
                if status != "progress":
                    self._busy, self.last_used_time = status == "lost", time.monotonic()
                    return status, value
                fraction = value

    def _send_message(self, message: WorkerRequest) -> None:
        assert self._process.stdin
        with suppress(OSError):  # `_read_replies` reports a worker that has exited
            worker_process.send_message(self._process.stdin, message)

    def _read_replies(self) -> None:
        assert self._process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError), self._process.stdout as pipe:
                while True:
                    self._replies.put(pickle.load(pipe))
        finally:
            self._replies.put(("lost", None))


class WorkerPool:
    """Starts workers on demand and reuses them. The scheduler limits how many are in use."""

    def __init__(self) -> None:
        self._idle_workers: list[Worker] = []  # the most recently used last
        self._busy_count = 0
        self._lock = threading.Lock()

    def run_tasks[T](
        self,
        tasks: Sequence[WorkerTask[T]],
        niceness: int,
        poll: Callable[[float], None],
        is_disposable: bool = False,
    ) -> list[T]:
        """Run each of `tasks` in its own worker, and return the results in order.

        `poll` receives the completed fraction. If it raises, the tasks are cancelled. With
        `is_disposable`, the workers are new, and are stopped afterwards.
        """
        workers: list[Worker] = []
        try:
            for task in tasks:
                workers.append(self._borrow_worker(is_disposable))
                workers[-1].start_task(task, niceness)
            # The tasks are equally long, so the first one's progress stands for all.
            results = [workers[0].wait_for_result(poll)]
            return results + [worker.wait_for_result(lambda _: poll(1)) for worker in workers[1:]]
        finally:
            for worker in workers:
                self._return_worker(worker, is_disposable)

    def stop_idle_workers(self, max_process_count: int = 0, min_idle_seconds: float = 0) -> None:
        """Stop workers that are idle for `min_idle_seconds`, down to `max_process_count` in all."""
        with self._lock:
            cutoff_time = time.monotonic() - min_idle_seconds
            while (
                self._idle_workers
                and len(self._idle_workers) + self._busy_count > max_process_count
                and self._idle_workers[0].last_used_time <= cutoff_time
            ):
                self._idle_workers.pop(0).stop_process()

    def _borrow_worker(self, is_new: bool) -> Worker:
        """Return an idle worker, or a new one if there is none or `is_new` is true."""
        with self._lock:
            while self._idle_workers and not self._idle_workers[-1].is_ready:  # exited while idle
                self._idle_workers.pop().stop_process()
            worker = self._idle_workers.pop() if self._idle_workers and not is_new else Worker()
            self._busy_count += 1
            return worker

    def _return_worker(self, worker: Worker, is_disposable: bool) -> None:
        """Cancel any task of `worker`, and keep it for reuse, or stop it if it is unusable."""
        if not is_disposable:
            worker.cancel_task()
        with self._lock:
            self._busy_count -= 1
            if worker.is_ready and not is_disposable:
                self._idle_workers.append(worker)
            else:
                worker.stop_process()
