"""Burst load: many sessions run one expensive action while another session measures latency.

Each scenario gets its own warm server. Usage: crowds [part of a scenario's name]
"""

import asyncio
import io
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks import memory
from benchmarks.tables import format_milliseconds, print_table
from pages.topics import TOPIC_SLUGS
from tests.support.client import WebSocketClient
from tests.support.harness import STREAMLIT_COMMAND, AppServer, start_server
from tests.support.slow_link import start_latency_proxy

ROUND_TRIP_SECONDS = 0.2
LARGE_NETWORK_QUERY = "hidden=256-222&start=he&optimizer=adam&steps=200&shares=1"
# Expire disconnected sessions after 1 s instead of 120 s.
_SHORT_TTL_OPTION, _CLEANUP_SECONDS = "--server.disconnectedSessionTTL=1", 40


@cache
def make_csv_file(megabytes: float) -> bytes:
    """Return a CSV file of about `megabytes`: 11 normal columns and their sum, to six decimals."""
    x = np.random.default_rng(0).normal(size=(int(megabytes * 8_600), 11))
    file = io.BytesIO()
    np.savetxt(file, np.column_stack([x, x.sum(axis=1)]), "%.6f", ",")
    return file.getvalue()


def make_ragged_csv_file() -> bytes:
    """Return a CSV file with 200 column names and 100,000 rows of two values."""
    return (",".join(f"c{i}" for i in range(200)) + "\n" + "1,2\n3,5\n" * 50_000).encode()


def make_boolean_npz_file() -> bytes:
    """Return a compressed .npz file of 100,000 × 200 booleans."""
    file = io.BytesIO()
    np.savez_compressed(file, np.random.default_rng(0).random((100_000, 200)) < 0.1)
    return file.getvalue()


Action = Callable[[WebSocketClient, int], Awaitable[object]]  # takes the client's index


def build_upload_action(name: str, make_content: Callable[[], bytes]) -> Action:
    """Return an action that uploads the result of `make_content` as the file `name`."""

    async def upload_content(client: WebSocketClient, index: int) -> None:
        content = await asyncio.to_thread(make_content)
        await client.open_page("gd_variants")
        await client.upload_file(name, content)

    return upload_content


async def open_large_network(client: WebSocketClient, index: int) -> None:
    """Train a 256-222 network, seeded by `index` so that it is not cached."""
    await client.open_page("mlp_fitting", f"{LARGE_NETWORK_QUERY}&seed={index}")


async def export_png(client: WebSocketClient, index: int) -> None:
    """Export a PNG file of the topic and frame that `index` selects."""
    await client.open_page(TOPIC_SLUGS[index % len(TOPIC_SLUGS)])
    if not (await client.download_file("png", index // len(TOPIC_SLUGS))).startswith(b"\x89PNG"):
        raise RuntimeError("The exported chart is not a PNG file.")


async def download_data(client: WebSocketClient, index: int) -> None:
    """Upload a 1 MB table, and download it again."""
    await build_upload_action("table.csv", lambda: make_csv_file(1))(client, index)
    if (await client.download_file("gd_variants_data.csv")).count(b"\n") != 8_601:
        raise RuntimeError("The downloaded CSV file does not have 8,601 lines.")


async def run_mixed_action(client: WebSocketClient, index: int) -> None:
    """Run the one of the four other actions that `index` selects."""
    upload_largest = build_upload_action("table.csv", lambda: make_csv_file(10))
    await (upload_largest, open_large_network, export_png, download_data)[index % 4](client, index)


class Scenario(NamedTuple):
    """An `action` that `client_count` sessions run concurrently."""

    name: str
    client_count: int
    action: Action


SCENARIOS = (
    Scenario("upload 1 MB", 40, build_upload_action("table.csv", lambda: make_csv_file(1))),
    Scenario("upload 10 MB", 10, build_upload_action("table.csv", lambda: make_csv_file(10))),
    Scenario("upload 10 MB", 40, build_upload_action("table.csv", lambda: make_csv_file(10))),
    Scenario(
        "uploads 200 names and 100,000 short rows",
        1,
        build_upload_action("short.csv", make_ragged_csv_file),
    ),
    Scenario(
        "uploads 100,000 × 200 booleans", 1, build_upload_action("table.npz", make_boolean_npz_file)
    ),
    Scenario("open a 256-222 network", 3, open_large_network),
    Scenario("open a 256-222 network", 20, open_large_network),
    Scenario("save a picture", 40, export_png),
    Scenario("upload 1 MB and download it", 40, download_data),
    Scenario("do a mix of these", 40, run_mixed_action),
)


async def probe_latency(client: WebSocketClient, latencies: list[float]) -> None:
    """Change a setting every 0.5 s until cancelled, and append each duration to `latencies`."""
    while True:
        latencies.append(await client.set_value("rate.typed", 0.02 + len(latencies) / 1e5))
        await asyncio.sleep(0.5)


async def measure_scenario(server: AppServer, proxy: AppServer, scenario: Scenario) -> list[object]:
    """Run `scenario` through `proxy`, and return its row of errors, durations and memory."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(scenario.client_count))
    probe_client = await WebSocketClient.connect(server)
    for slug in reversed(TOPIC_SLUGS):
        await probe_client.open_page(slug)
    clients = [await WebSocketClient.connect(proxy) for _ in range(scenario.client_count)]

    latencies: list[float] = []
    with memory.monitor_memory(server.pid) as samples:
        start_time = time.perf_counter()
        probe_task = asyncio.create_task(probe_latency(probe_client, latencies))
        await asyncio.gather(*(scenario.action(client, i) for i, client in enumerate(clients)))
        seconds = time.perf_counter() - start_time
        probe_task.cancel()
    for client in clients:
        await client.socket.close()
    await asyncio.sleep(_CLEANUP_SECONDS)
    return [
        f"{scenario.client_count} {scenario.name}",
        sum(bool(client.alerts) for client in clients),
        f"{seconds:.0f} s",
        format_milliseconds(max(latencies)),
        *(
            f"{megabytes:.0f} MB"
            for megabytes in (samples[0], max(samples), memory.measure_rss_megabytes(server.pid))
        ),
    ]


def main() -> None:
    """Print a row for each scenario that matches the arguments."""
    rows = []
    for scenario in SCENARIOS:
        if " ".join(sys.argv[1:]) in f"{scenario.client_count} {scenario.name}":
            with (
                start_server([*STREAMLIT_COMMAND, _SHORT_TTL_OPTION]) as server,
                start_latency_proxy(server, ROUND_TRIP_SECONDS) as proxy,
            ):
                rows.append(asyncio.run(measure_scenario(server, proxy, scenario)))
                if "Traceback" in (log := server.log_path.read_text()):
                    raise RuntimeError(log)
    headings = [
        "At once",
        "Refused",
        "All served",
        "Bystander's slowest",
        "Before",
        "Peak",
        "After",
    ]
    print_table("Crowds", headings, rows)


if __name__ == "__main__":
    main()
