"""Load tests of guided experiments and of a lesson, over Streamlit's websocket on loopback.

First, forty sessions start at random guided experiments, and each presses Next every 15 s. Then
150 sessions follow a ready lesson, and all press Next within one second.
"""

import asyncio
import random
from collections import defaultdict
from urllib.parse import urlencode

from benchmarks import memory
from benchmarks.class_server import build_server_parser, print_latencies, start_benchmark_server
from pages.lessons import serialisation
from pages.settings import links
from pages.topics import TOPIC_SLUGS, TOPICS, load_builtin_lessons
from tests.support.client import WebSocketClient
from tests.support.harness import AppServer

STUDENT_COUNT, PERIOD_SECONDS = 40, 15
HALL_SIZE, HALL_STEP_COUNT = 150, 3
HALL_LESSONS = ("cost_landscape_demo", "classifier_2d_demo")  # the lightest and heaviest charts

type Latencies = dict[str, list[float]]


async def follow_course(
    server: AppServer, index: int, minutes: float, latencies: Latencies
) -> None:
    """Start at a random preset, and go to the next every `PERIOD_SECONDS`, across topics."""
    rng = random.Random(index)
    course = [(slug, preset) for slug in TOPIC_SLUGS for preset in TOPICS[slug].course.values()]
    first_index = rng.randrange(len(course))
    await asyncio.sleep(rng.uniform(0, PERIOD_SECONDS))
    client = await WebSocketClient.connect(server)
    for offset in range(round(60 * minutes / PERIOD_SECONDS)):
        slug, preset = course[(first_index + offset) % len(course)]
        if slug == client.page:
            seconds = await client.click_button("next")
        else:
            query = links.build_link_query(TOPICS[slug].schema, preset.settings)
            seconds = await client.open_page(slug, urlencode(query))
        latencies["Guided experiments: picture"].append(client.chart_seconds)
        latencies["Guided experiments: with advice"].append(seconds)
        await asyncio.sleep(max(0, PERIOD_SECONDS - seconds))
    await client.socket.close()


async def follow_lesson(server: AppServer, name: str, latencies: Latencies) -> None:
    """Have `HALL_SIZE` sessions open the lesson `name`, and take `HALL_STEP_COUNT` steps."""
    rng = random.Random(0)
    query = urlencode(serialisation.build_lesson_query(load_builtin_lessons()[name]))
    clients = [await WebSocketClient.connect(server) for _ in range(HALL_SIZE)]

    async def press_next(client: WebSocketClient) -> float:
        await asyncio.sleep(rng.random())
        return await client.click_button("next")

    latencies[f"{name}: opening"] = await asyncio.gather(
        *(client.open_page(serialisation.LESSON_SLUG, query) for client in clients)
    )
    for _ in range(HALL_STEP_COUNT):
        await asyncio.sleep(2)
        latencies[f"{name}: a step"] += await asyncio.gather(*map(press_next, clients))
    for client in clients:
        await client.socket.close()


async def simulate_classes(server: AppServer, minutes: float) -> Latencies:
    """Run both load tests on `server`, and return the latencies in seconds by category."""
    latencies: Latencies = defaultdict(list)
    await asyncio.gather(
        *(follow_course(server, index, minutes, latencies) for index in range(STUDENT_COUNT))
    )
    for name in HALL_LESSONS:
        await follow_lesson(server, name, latencies)
    return latencies


def main() -> None:
    """Print the latency percentiles and the peak memory."""
    options = build_server_parser(__doc__, default_minutes=2).parse_args()
    with start_benchmark_server(options) as server, memory.monitor_memory(server.pid) as samples:
        latencies = asyncio.run(simulate_classes(server, options.minutes))
    print_latencies(f"{STUDENT_COUNT} students, and then {HALL_SIZE}", latencies, samples)


if __name__ == "__main__":
    main()
