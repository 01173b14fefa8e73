"""Load test of a class on one server, over Streamlit's websocket on loopback.

Forty sessions open one link together. Then, spread over the pages, each changes a control
every ten seconds, to an uncached value every other time. One change in ten starts a sweep of
a random setting, which the next change ends. After one change in twenty, the session also
downloads a CSV, PNG, HTML or GIF file. One new value in ten makes the run fail, so that the page
searches for a fix.
"""

import asyncio
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import urlencode

from benchmarks import memory
from benchmarks.class_server import build_server_parser, print_latencies, start_benchmark_server
from pages.settings import links
from pages.topics import TOPIC_SLUGS, TOPICS
from tests.support.client import WebSocketClient
from tests.support.harness import AppServer

SESSION_COUNT, PERIOD_SECONDS = 40, 10
DOWNLOAD_PROBABILITY, SWEEP_PROBABILITY, FAILURE_PROBABILITY = 0.05, 0.1, 0.1
FILE_FORMAT_WEIGHTS = {"csv": 0.35, "png": 0.4, "html": 0.2, "gif": 0.05}

# For each page, the control that sessions change, and the centre of its ±10% range.
CONTROLS = {
    "cost_landscape": ("rate", 0.01),
    "gd_variants": ("rate", 0.08),
    "logistic_regression": ("rate", 0.5),
    "mlp_fitting": ("steps", 10_000),
    "activation_comparison": ("rate", 0.03),
    "deep_networks": ("rate", 0.01),
    "classifier_2d": ("rate", 0.03),
    "generalisation": ("rate", 0.01),
}
FAILING_FACTOR = 0.002  # makes the learning rate too low, or the run too short


async def download_random_file(
    client: WebSocketClient, rng: random.Random, latencies: dict[str, list[float]]
) -> None:
    """Download a file in a random format, and append the duration to `latencies`."""
    start_time = time.perf_counter()
    (file_format,) = rng.choices(list(FILE_FORMAT_WEIGHTS), list(FILE_FORMAT_WEIGHTS.values()))
    category = f"Files: {file_format}"
    name = f"{client.page}_history.csv" if file_format == "csv" else file_format
    content = await client.download_file(name, rng.randrange(20))
    if not content:
        raise RuntimeError(f"An empty file was downloaded from {client.page}?{client.query}")
    latencies[category].append(time.perf_counter() - start_time)


async def start_random_sweep(client: WebSocketClient, rng: random.Random) -> float:
    """Sweep a random applicable parameter, and return the rerun's duration in seconds."""
    schema = TOPICS[client.page].schema
    _, _, query = links.split_url(f"?{client.query}")
    parameters, settings = schema.sweep_parameters, links.parse_link_query(schema, query).settings
    name = rng.choice(
        [name for name, parameter in parameters.items() if parameter.is_applicable(settings)]
    )
    seconds = await client.set_value("sweep", parameters[name].label)
    if f"sweep={name}" not in client.query:
        raise RuntimeError(f"The sweep of {name} was not applied: {client.query}")
    return seconds


@dataclass
class LoadTest:
    """The parameters and measurements that all simulated students share."""

    minutes: float
    latencies: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # seconds
    used_values: set[tuple[str, float]] = field(default_factory=set)  # slugs and values

    def draw_unused_value(self, slug: str, rng: random.Random) -> float:
        """Return a value for the control of the page `slug` that no session has used."""
        _, centre = CONTROLS[slug]
        while (slug, value := type(centre)(centre * rng.uniform(0.9, 1.1))) in self.used_values:
            pass
        self.used_values.add((slug, value))
        return value


async def simulate_student(client: WebSocketClient, index: int, load_test: LoadTest) -> None:
    """Change a control every `PERIOD_SECONDS` on the page for student `index`."""
    rng = random.Random(index)
    slug = TOPIC_SLUGS[index % len(TOPIC_SLUGS)]
    latencies = load_test.latencies
    name, value = CONTROLS[slug]
    await asyncio.sleep(rng.uniform(0, PERIOD_SECONDS))
    schema = TOPICS[slug].schema
    await client.open_page(
        slug, urlencode(links.build_link_query(schema, TOPICS[slug].initial_settings))
    )
    await client.expand_group(schema.settings[schema.names_by_link_id[name]].group)
    values, is_sweeping = [value], False
    for change_index in range(round(load_test.minutes * 60 / PERIOD_SECONDS)):
        start_time = time.perf_counter()
        if not is_sweeping and rng.random() < SWEEP_PROBABILITY / (1 - SWEEP_PROBABILITY):
            latencies["Sweeps"].append(await start_random_sweep(client, rng))
            is_sweeping = True
        else:
            previous_values = [old for old in values if old != value]
            is_failing = False
            # Half the class in each round.
            if previous_values and (change_index + index // len(TOPIC_SLUGS)) % 2:
                value = rng.choice(previous_values)
            elif is_failing := rng.random() < FAILURE_PROBABILITY:
                value = type(value)(FAILING_FACTOR * load_test.draw_unused_value(slug, rng))
            else:
                values.append(value := load_test.draw_unused_value(slug, rng))
            if is_sweeping:
                client.stage_value("sweep", "No sweep")
                is_sweeping = False
            seconds = await client.set_value(f"{name}.typed", value)
            latencies[slug].append(client.chart_seconds if is_failing else seconds)
            if is_failing:
                latencies["Advice on a failing run"].append(seconds)
            query = links.split_url(f"?{client.query}")[2]
            if (float(query[name]), query["sweep"]) != (value, "none"):
                raise RuntimeError(f"The change to {name} was not applied: {client.query}")
        if rng.random() < DOWNLOAD_PROBABILITY:
            await download_random_file(client, rng, latencies)
        await asyncio.sleep(
            max(0, start_time + PERIOD_SECONDS - time.perf_counter()) + rng.uniform(-1, 1)
        )


async def simulate_class(server: AppServer, load_test: LoadTest) -> dict[str, list[float]]:
    """Run the load test on `server`, and return the latencies in seconds by category."""
    clients = [await WebSocketClient.connect(server) for _ in range(SESSION_COUNT)]
    shared_link_latencies = await asyncio.gather(
        *(client.open_page("classifier_2d", "v=1&rate=0.08") for client in clients)
    )
    print(f"The shared link was computed {len({client.chart_id for client in clients})} time(s).")

    await asyncio.gather(
        *(simulate_student(client, i, load_test) for i, client in enumerate(clients))
    )
    changes = [seconds for slug in TOPIC_SLUGS for seconds in load_test.latencies[slug]]
    return {
        "One link, all at once": shared_link_latencies,
        **load_test.latencies,
        "Ordinary changes": changes,
    }


def main() -> None:
    """Print the latency percentiles and the peak memory."""
    options = build_server_parser(__doc__, default_minutes=10).parse_args()
    with start_benchmark_server(options) as server, memory.monitor_memory(server.pid) as samples:
        latencies = asyncio.run(simulate_class(server, LoadTest(options.minutes)))
    print_latencies(f"{SESSION_COUNT} sessions for {options.minutes:g} minutes", latencies, samples)


if __name__ == "__main__":
    main()
