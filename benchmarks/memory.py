"""The total resident set size (RSS) of a server and its workers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


def measure_rss_megabytes(pid: int, name_filter: str = "") -> float:
    """Return the total RSS of `pid` and its descendants whose names contain `name_filter`."""
    server, total_bytes = psutil.Process(pid), 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # a worker may just have been stopped
            # Between fork and exec, a new worker shares the server's memory.
            has_own_memory = process is server or process.cmdline() != server.cmdline()
            if has_own_memory and name_filter in process.name():
                total_bytes += process.memory_info().rss
    return total_bytes / 1e6


@contextmanager
def monitor_memory(pid: int, name_filter: str = "") -> Iterator[list[float]]:
    """Yield a list to which a thread appends `measure_rss_megabytes` every 50 ms."""
    samples, finished = [measure_rss_megabytes(pid, name_filter)], threading.Event()

    def collect_samples() -> None:
        while not finished.wait(0.05):
            samples.append(measure_rss_megabytes(pid, name_filter))

    thread = threading.Thread(target=collect_samples)
    thread.start()
    try:
        yield samples
    finally:
        finished.set()
        thread.join()
