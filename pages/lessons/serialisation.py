"""Serialise lessons as JSON files, and as links with a student's changes. See docs/lessons.md."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from data import Refusal
from data.errors import quote_text
from pages.experiments.topic import Topic
from pages.settings.links import (
    LINK_VERSION,
    MAX_QUESTION_LENGTH,
    NO_PIN,
    Link,
    build_query_url,
    diff_queries,
    resolve_topic_query,
    split_url,
)

from .goals import GOAL_BOUNDS, GOAL_QUANTITIES, MAX_GOAL_VALUE, Goal
from .model import (
    MAX_GOAL_COUNT,
    MAX_NOTES_LENGTH,
    MAX_STEP_COUNT,
    MAX_TITLE_LENGTH,
    Lesson,
    LessonStep,
)

type TopicRegistry = Mapping[str, Topic[Any]]

LESSON_FORMAT, LESSON_FORMAT_VERSION = "descent-lab lesson", 1
MAX_LESSON_BYTES = 500_000
MAX_ENCODED_LESSON_LENGTH = 40_000  # characters; the web server accepts URLs of up to 65,535
LESSON_SIZE_LIMIT_MESSAGE = f"A lesson may have up to {MAX_LESSON_BYTES // 1000} kB."
_TOO_LONG_MESSAGE = (
    f"The lesson is too large for a link, which holds up to {MAX_ENCODED_LESSON_LENGTH:,} "
    "characters. Shorten its notes, or split it in two."
)
_DAMAGED_MESSAGE = (
    "This lesson's link is damaged. Part of it may have been cut off when it was copied."
)


def serialise_lesson(lesson: Lesson) -> bytes:
    """Return the content of the lesson's file, as UTF-8 JSON."""
    return (json.dumps(_build_lesson_fields(lesson), ensure_ascii=False, indent=2) + "\n").encode()


def parse_lesson(content: bytes, topics: TopicRegistry) -> Lesson:
    """Parse a lesson file. Raise `Refusal` if `content` is invalid or too large for a link."""
    lesson = _parse_lesson_json(content, topics)
    encode_lesson(lesson)  # raises if the lesson is too large for a URL
    return lesson


@lru_cache(16)  # every rerun of a lesson writes it to the URL
def encode_lesson(lesson: Lesson) -> str:
    """Return `lesson` as compressed JSON in URL-safe Base64. Raise `Refusal` if it is too large."""
    content = json.dumps(
        _build_lesson_fields(lesson), ensure_ascii=False, separators=(",", ":")
    ).encode()
    encoded = base64.urlsafe_b64encode(zlib.compress(content, 9)).decode().rstrip("=")
    if len(encoded) > MAX_ENCODED_LESSON_LENGTH or len(serialise_lesson(lesson)) > MAX_LESSON_BYTES:
        raise Refusal(_TOO_LONG_MESSAGE)
    return encoded


def decode_lesson(encoded: str, topics: TopicRegistry) -> Lesson:
    """Invert `encode_lesson`. Raise `Refusal` if `encoded` is too large, damaged or invalid."""
    if len(encoded) > MAX_ENCODED_LESSON_LENGTH:
        raise Refusal(_TOO_LONG_MESSAGE)
    decompressor = zlib.decompressobj()
    try:
        content = decompressor.decompress(
            base64.urlsafe_b64decode(encoded + "=="), MAX_LESSON_BYTES + 1
        )
    except ValueError, zlib.error:
        raise Refusal(_DAMAGED_MESSAGE) from None
    if not decompressor.eof and len(content) <= MAX_LESSON_BYTES:  # its checksum was never reached
        raise Refusal(_DAMAGED_MESSAGE)
    return parse_lesson(content, topics)


def parse_step_url(url: str, topics: TopicRegistry) -> LessonStep[Any]:
    """Return a step for an experiment's `url`. Raise `Refusal` for an invalid page or value."""
    _, slug, query = split_url(url)
    if slug not in topics:
        raise Refusal(f"The link names no page. The pages are: {', '.join(topics)}.")
    link = resolve_topic_query(topics[slug], query)
    if link.notices:  # the step would show another run than its notes describe
        raise Refusal(
            f"The link would not open as it is written. Its page would say: {link.notices[0]}"
        )
    return LessonStep(topics[slug], link)


def _build_lesson_fields(lesson: Lesson) -> dict[str, Any]:
    steps = [
        {
            "link": build_query_url(step.topic.slug, step.with_view_options(ask="").query),
            "question": step.link.view_options.ask,
            "notes": step.notes,
            "goals": [{"of": goal.quantity_id, goal.bound: goal.value} for goal in step.goals],
        }
        for step in lesson.steps
    ]
    return {
        "format": LESSON_FORMAT,
        "version": LESSON_FORMAT_VERSION,
        "title": lesson.title,
        "assignment": lesson.is_assignment,
        "steps": steps,
    }


def _parse_lesson_json(content: bytes, topics: TopicRegistry) -> Lesson:
    if len(content) > MAX_LESSON_BYTES:
        raise Refusal(f"This is too large. {LESSON_SIZE_LIMIT_MESSAGE}")
    try:
        fields = json.loads(content)
    except json.JSONDecodeError as error:
        raise Refusal(
            f"This is not a lesson file, or it is damaged: it is not JSON at line {error.lineno}, "
            f"column {error.colno}."
        ) from None
    except ValueError, RecursionError:
        raise Refusal("This is not a lesson file, or it was not saved as UTF-8.") from None
    if not isinstance(fields, dict) or fields.get("format") != LESSON_FORMAT:
        raise Refusal(f"This is not a lesson file: its “format” is not “{LESSON_FORMAT}”.")
    if fields.get("version") != LESSON_FORMAT_VERSION:
        raise Refusal(
            f"This lesson has format version {quote_text(str(fields.get('version')))}, and this "
            f"app reads version {LESSON_FORMAT_VERSION}. It may need a newer Descent Lab."
        )
    _check_field_names(fields, "format", "version", "title", "assignment", "steps")
    is_assignment = fields.get("assignment", False)
    if not isinstance(is_assignment, bool):
        raise Refusal("“assignment” must be true or false.")
    steps = []
    for number, step_fields in enumerate(_get_list_field(fields, "steps", MAX_STEP_COUNT), start=1):
        try:
            steps.append(_parse_step(step_fields, topics))
        except Refusal as refusal:
            raise Refusal(f"Step {number} cannot be read. {refusal}") from None
    return Lesson(_get_text_field(fields, "title", MAX_TITLE_LENGTH), tuple(steps), is_assignment)


def _parse_step(fields: dict[str, Any], topics: TopicRegistry) -> LessonStep[Any]:
    _check_field_names(fields, "link", "question", "notes", "goals")
    step = parse_step_url(_get_text_field(fields, "link", MAX_LESSON_BYTES), topics)
    if question := _get_text_field(fields, "question", MAX_QUESTION_LENGTH):
        step = step.with_view_options(ask=question)
    goals = tuple(map(_parse_goal, _get_list_field(fields, "goals", MAX_GOAL_COUNT)))
    return replace(step, notes=_get_text_field(fields, "notes", MAX_NOTES_LENGTH), goals=goals)


def _parse_goal(fields: dict[str, Any]) -> Goal:
    _check_field_names(fields, "of", *GOAL_BOUNDS)
    if (quantity_id := _get_text_field(fields, "of", 100)) not in GOAL_QUANTITIES:
        raise Refusal(f"A goal's “of” must be one of: {', '.join(GOAL_QUANTITIES)}.")
    match [(bound, fields[bound]) for bound in GOAL_BOUNDS if bound in fields]:
        case [(bound, int() | float() as value)] if abs(value) <= MAX_GOAL_VALUE:
            if GOAL_QUANTITIES[quantity_id].is_fraction and not 0 <= value <= 1:
                raise Refusal("A goal's accuracy must be from 0 to 1. Write 95% as 0.95.")
            return Goal(quantity_id, bound, float(value))
    raise Refusal("A goal needs one number, as “at_least” or as “at_most”.")


def _check_field_names(fields: dict[str, Any], *known_names: str) -> None:
    """Raise `Refusal` for a field not in `known_names`, whose value would be silently lost."""
    for name in fields.keys() - set(known_names):
        raise Refusal(f"{name[:40]!r} is not a field. The fields are: {', '.join(known_names)}.")


def _get_text_field(fields: dict[str, Any], name: str, max_length: int) -> str:
    text = fields.get(name, "")
    if not isinstance(text, str) or len(text) > max_length:
        raise Refusal(f"“{name}” must be text of up to {max_length:,} characters.")
    return text.encode(errors="replace").decode()  # JSON allows lone surrogates


def _get_list_field(fields: dict[str, Any], name: str, max_count: int) -> list[dict[str, Any]]:
    items = fields.get(name, [])
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Refusal(f"“{name}” must be a list of objects.")
    if len(items) > max_count:
        raise Refusal(f"There are {len(items):,} {name}, and the limit is {max_count}.")
    return items


#     lesson?at=2&1.rate=0.3&2.hidden=6&steps=<the encoded lesson>&v=1
#
# The encoded lesson has a checksum and follows the changes, so a truncated link is rejected.


LESSON_SLUG, LESSON_EDITOR_SLUG = "lesson", "lesson_editor"  # of pages
ENCODED_LESSON_FIELD = "steps"


@dataclass(frozen=True)
class LessonProgress:
    """A lesson with a student's changes and current step."""

    lesson: Lesson
    links: tuple[Link[Any], ...]  # one per step, with the student's changes
    step_index: int = 0


def require_lesson_steps(lesson: Lesson) -> Lesson:
    """Return `lesson`. Raise `Refusal` if it has no steps."""
    if not lesson.steps:
        raise Refusal("This lesson has no steps.")
    return lesson


def parse_lesson_query(query: Mapping[str, str], topics: TopicRegistry) -> LessonProgress:
    """Parse the `query` of a lesson link. Raise `Refusal` if it has no valid lesson."""
    if ENCODED_LESSON_FIELD not in query:
        raise Refusal(
            "This link holds no lesson. Part of it may have been cut off when it was copied."
        )
    lesson = require_lesson_steps(decode_lesson(query[ENCODED_LESSON_FIELD], topics))
    return apply_step_changes(lesson, query)


def apply_step_changes(lesson: Lesson, query: Mapping[str, str]) -> LessonProgress:
    """Return `lesson` with the `at` and the numbered fields of `query` applied."""
    changes: dict[str, dict[str, str]] = {str(i + 1): {} for i in range(len(lesson.steps))}
    for field, text in query.items():
        number, _, name = field.partition(".")
        if number in changes:
            changes[number][name] = text
    step_links = (
        step.build_link(step_changes)
        for step, step_changes in zip(lesson.steps, changes.values(), strict=True)
    )
    step_index = list(changes).index(query["at"]) if query.get("at") in changes else 0
    return LessonProgress(lesson, tuple(step_links), step_index)


def build_lesson_query(
    lesson: Lesson, step_index: int = 0, queries: Sequence[Mapping[str, str]] = ()
) -> dict[str, str]:
    """Return the query that opens `lesson` at `step_index`, with the steps' current `queries`."""
    position = {"at": str(step_index + 1)} if step_index else {}
    return (
        position
        | list_step_changes(lesson, queries)
        | {ENCODED_LESSON_FIELD: encode_lesson(lesson), "v": LINK_VERSION}
    )


def list_step_changes(lesson: Lesson, queries: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Return the numbered fields in which the steps' `queries` differ from `lesson`."""
    query: dict[str, str] = {}
    for number, (step, step_query) in enumerate(zip(lesson.steps, queries, strict=False), start=1):
        changes = diff_queries({"pin": NO_PIN, **step_query}, {"pin": NO_PIN, **step.query})
        query |= {f"{number}.{name}": text for name, text in changes.items()}
    return query


def build_lesson_url(
    base_url: str, lesson: Lesson, step_index: int = 0, queries: Sequence[Mapping[str, str]] = ()
) -> str:
    """Return the lesson page's URL under `base_url`, with the query of `build_lesson_query`."""
    return build_query_url(
        f"{base_url}/{LESSON_SLUG}", build_lesson_query(lesson, step_index, queries)
    )
