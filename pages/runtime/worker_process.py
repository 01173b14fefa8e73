"""The entry point of a worker process. It has few imports, to limit its memory."""

import io
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import IO, Any

import cloudpickle

from .memory import release_free_memory

# A task reports its completed fraction to the callback that it receives.
type WorkerTask[T] = Callable[[Callable[[float], None]], T]
# A task and its niceness, or None to cancel the current task.
type WorkerRequest = tuple[WorkerTask[Any], int] | None


def send_message(pipe: IO[bytes], message: Any) -> None:
    """Pickle `message` to `pipe`, and flush it."""
    cloudpickle.dump(message, pipe)
    pipe.flush()


def _detach_standard_streams() -> tuple[io.BufferedReader, io.BufferedWriter]:
    """Return the pipes from and to the server, moved off file descriptors 0 and 1.

    On Windows, loading a native library that inspects stdin blocks while another thread reads it
    (numpy/numpy#24290). Output to stdout, from Python or native code, would corrupt the replies.
    """
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # which is line-buffered
    return pipes


def _lower_thread_priority(niceness: int) -> None:
    """Add `niceness` to the calling thread. Only on Linux has a thread a niceness of its own."""
    if sys.platform == "linux":
        os.nice(niceness)


@cache
def _get_executor(niceness: int) -> ThreadPoolExecutor:
    """Return the thread that runs tasks at `niceness`. A thread cannot raise its priority again."""
    return ThreadPoolExecutor(1, initializer=_lower_thread_priority, initargs=(niceness,))


def _serve_tasks() -> None:
    """Run the tasks that the server sends, until it closes the pipe or exits."""
    request_pipe, reply_pipe = _detach_standard_streams()
    cancel_event = threading.Event()

    def report_progress(fraction: float) -> None:
        if cancel_event.is_set():
            raise InterruptedError
        send_message(reply_pipe, ("progress", fraction))

    def run_task(task: WorkerTask[Any]) -> None:
        try:
            reply = "done", task(report_progress)
        except Exception as error:
            error.add_note(traceback.format_exc())  # pickling discards the traceback
            reply = "failed", error
        send_message(reply_pipe, reply)

    def finish_task(future: Future[None]) -> None:
        if error := future.exception():  # the reply could not be sent
            if not isinstance(error, BrokenPipeError):
                traceback.print_exception(error)
            os._exit(1)
        release_free_memory()

    def handle_request(request: WorkerRequest) -> None:
        if request is None:
            cancel_event.set()
        else:
            cancel_event.clear()
            task, niceness = request
            _get_executor(niceness).submit(run_task, task).add_done_callback(finish_task)

    while request_pipe.peek(1):
        handle_request(pickle.load(request_pipe))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve_tasks()
    os._exit(0)  # a normal exit would wait for the current task
