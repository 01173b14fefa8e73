"""Registry of the topics, in course order.

Each topic is a subpackage with `TOPIC` in `topic.py` and `PAGE` in `page.py`. Only `page.py` uses
Streamlit. Each JSON file in a topic's directory is a built-in lesson.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from pages.experiments.topic import Topic
from pages.lessons.model import Lesson
from pages.lessons.serialisation import parse_lesson

TOPIC_SLUGS = (
    "cost_landscape",
    "gd_variants",
    "logistic_regression",
    "mlp_fitting",
    "activation_comparison",
    "deep_networks",
    "classifier_2d",
    "generalisation",
)

TOPICS: dict[str, Topic[Any]] = {
    slug: import_module(f"{__name__}.{slug}.topic").TOPIC for slug in TOPIC_SLUGS
}

# The topic that accepts tables with the most classes, and then with the most features.
MAX_CAPACITY_TOPIC = max(
    TOPICS.values(),
    key=lambda topic: (
        topic.table_requirements.max_class_count,
        topic.table_requirements.max_feature_count,
    ),
)


@cache
def load_builtin_lessons() -> dict[str, Lesson]:
    """Return the built-in lessons, keyed by `<slug>_<file stem>`, which is a valid file name."""
    return {
        f"{slug}_{path.stem}": parse_lesson(path.read_bytes(), TOPICS)
        for slug in TOPIC_SLUGS
        for path in sorted(Path(__file__).with_name(slug).glob("*.json"))
    }
