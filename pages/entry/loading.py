"""Load the experiment or lesson that a command exports.

A page shows a notice for a part of a link that it cannot use, and ignores an unknown field. An
exported file would silently hold a different run, so these functions raise `Refusal` instead.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from data import Refusal
from data.errors import quote_text
from pages.lessons import serialisation
from pages.lessons.model import Lesson, LessonStep
from pages.settings import links
from pages.topics import TOPICS

from .arguments import STREAMLIT_QUERY_FIELDS, describe_unknown_fields


def is_lesson_source(source: str) -> bool:
    """Return whether `source` is the path of a .json file or the URL of a lesson."""
    is_file = "?" not in source and source.lower().endswith(".json")
    return is_file or links.split_url(source)[1] in (
        serialisation.LESSON_SLUG,
        serialisation.LESSON_EDITOR_SLUG,
    )


def load_experiment(url: str) -> LessonStep[Any]:
    """Return the step for `url`. Raise `Refusal` if it has an invalid or unknown field."""
    step = serialisation.parse_step_url(url, TOPICS)
    if message := " ".join(describe_unknown_fields(step.topic, links.split_url(url)[2])):
        raise Refusal(message)
    return step


def load_lesson(source: str) -> Lesson:
    """Load a lesson from a path, or from a URL with the changes that it holds for each step."""
    return _load_lesson_url(source) if "?" in source else _load_lesson_file(Path(source))


def _load_lesson_file(path: Path) -> Lesson:
    with path.open("rb") as file:
        content = file.read(serialisation.MAX_LESSON_BYTES + 1)
    lesson = serialisation.require_lesson_steps(serialisation.parse_lesson(content, TOPICS))
    for index, fields in enumerate(json.loads(content)["steps"]):
        query = links.split_url(fields["link"])[2]
        _raise_on_step_notices(index, describe_unknown_fields(lesson.steps[index].topic, query))
    return lesson


def _load_lesson_url(url: str) -> Lesson:
    query = links.split_url(url)[2]
    lesson_progress = serialisation.parse_lesson_query(query, TOPICS)
    unused_fields = query.keys() - {
        "at",
        "v",
        serialisation.ENCODED_LESSON_FIELD,
        *STREAMLIT_QUERY_FIELDS,
    }
    steps = []
    for index, (step, link) in enumerate(
        zip(lesson_progress.lesson.steps, lesson_progress.links, strict=True)
    ):
        prefix = f"{index + 1}."
        fields = {name for name in query if name.startswith(prefix)}
        changes = {name.removeprefix(prefix): query[name] for name in fields}
        _raise_on_step_notices(
            index, [*link.notices, *describe_unknown_fields(step.topic, changes)]
        )
        unused_fields -= fields
        steps.append(replace(step, link=link))
    if unused_fields:
        raise Refusal(f"This lesson has no setting {quote_text(min(unused_fields))}.")
    return replace(lesson_progress.lesson, steps=tuple(steps))


def _raise_on_step_notices(index: int, messages: Iterable[str]) -> None:
    if message := " ".join(messages):
        raise Refusal(f"Step {index + 1} would not open as it is written. {message}")
