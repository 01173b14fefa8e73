"""The server, the options and the output that the load tests share."""

import argparse
import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.tables import format_milliseconds, print_table
from pages.entry.precompute import READY_MESSAGE
from tests.support.client import WebSocketClient
from tests.support.harness import PROJECT_ROOT, STREAMLIT_COMMAND, AppServer, start_server


def build_server_parser(description: str | None, default_minutes: float) -> argparse.ArgumentParser:
    """Return a parser of the options for `start_benchmark_server`, and of `--minutes`."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--minutes", type=float, default=default_minutes)
    add("--cores", type=int, help="restrict the server and its workers to this many cores")
    add("--cold", action="store_true", help="do not wait until the presets are precomputed")
    add("--checkout", type=Path, default=PROJECT_ROOT, help="of another version, to compare with")
    return parser


@contextmanager
def start_benchmark_server(options: argparse.Namespace) -> Iterator[AppServer]:
    """Yield a server that has served one page and, unless `options.cold`, has precomputed."""

    async def open_first_page(server: AppServer) -> None:
        client = await WebSocketClient.connect(server)
        await client.open_page("classifier_2d", "epochs=1")
        await client.socket.close()

    command = [*STREAMLIT_COMMAND[:-1], str(options.checkout / "streamlit_app.py")]
    with start_server(command, options.checkout, precomputes=True) as server:
        start_time = time.perf_counter()
        asyncio.run(open_first_page(server))
        if not options.cold:
            while READY_MESSAGE not in server.log_path.read_text():
                time.sleep(0.5)
            print(f"Precomputation took {time.perf_counter() - start_time:.0f} s.")
        if options.cores:
            _restrict_cores(psutil.Process(server.pid), options.cores)
        try:
            yield server
        finally:
            if "Traceback" in (log := server.log_path.read_text()):
                raise RuntimeError(log)


def _restrict_cores(server: psutil.Process, core_count: int) -> None:
    """Bind every thread of `server` and its workers to `core_count` cores. It needs Linux."""
    cores = server.cpu_affinity()[:core_count]
    for process in (server, *server.children()):
        for thread in process.threads():
            with suppress(psutil.NoSuchProcess):  # a rerun's thread may have ended
                psutil.Process(thread.id).cpu_affinity(cores)


def print_latencies(
    title: str, latencies: Mapping[str, Sequence[float]], memory_samples: Sequence[float]
) -> None:
    """Print the percentiles of each list of seconds in `latencies`, and the peak memory."""
    rows = [
        [name, len(seconds), *map(format_milliseconds, np.percentile(seconds, [50, 95, 100]))]
        for name, seconds in latencies.items()
    ]
    print_table(title, ["What", "Answers", "Median", "95%", "Slowest"], rows)
    peaks = ", ".join(f"{max(part):.0f}" for part in np.array_split(memory_samples, 5))
    print(f"\nNo answer was an error. Peak memory in each fifth of the test: {peaks} MB.")
