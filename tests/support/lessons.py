"""The sample lessons. Never edit what is in `stored_v1`: add to it."""

from pathlib import Path

from pages.lessons import serialisation
from pages.settings import links
from pages.topics import TOPICS

STORED_LESSON_DIRECTORY = Path(__file__).parents[1] / "pages" / "lessons" / "stored_v1"
SAMPLE_LECTURE, SAMPLE_ASSIGNMENT = (
    serialisation.parse_lesson((STORED_LESSON_DIRECTORY / f"{name}.json").read_bytes(), TOPICS)
    for name in ("lecture", "assignment")
)
ASSIGNMENT_SOLUTION = {"1.rate": "0.107", "2.hidden": "4", "2.activation": "tanh"}


def build_sample_lesson_url(lesson, changes=(), app="https://lab.example"):
    """Return the URL of `lesson` under `app`, with the numbered query fields in `changes`."""
    return links.build_query_url(
        f"{app}/lesson", dict(changes) | serialisation.build_lesson_query(lesson)
    )


def compute_line_loss(rate, steps):
    """Return the exact loss after `steps` steps from W = 5, on (1, 1), (2, 2) and (3, 3)."""
    return 14 / 3 * (4 * (1 - rate * 28 / 3) ** steps) ** 2
