"""Stored lessons parse unchanged, and the error for an invalid one names its cause."""

import base64
import json
import random
import tracemalloc
import zlib
from contextlib import suppress
from dataclasses import replace

import pytest

from data import Refusal
from pages.experiments import pipeline
from pages.lessons import serialisation
from pages.lessons.goals import Goal
from pages.settings import links
from pages.settings.links import ViewOptions
from pages.topics import TOPICS
from tests.support.lessons import (
    SAMPLE_ASSIGNMENT,
    SAMPLE_LECTURE,
    STORED_LESSON_DIRECTORY,
    build_sample_lesson_url,
    compute_line_loss,
)

ASSIGNMENT_JSON = (STORED_LESSON_DIRECTORY / "assignment.json").read_text(encoding="utf-8")


def parse_lesson_url(url):
    return serialisation.parse_lesson_query(links.split_url(url)[2], TOPICS)


def test_stored_files_parse():
    first, second = SAMPLE_LECTURE.steps
    assert (SAMPLE_LECTURE.title, SAMPLE_LECTURE.is_assignment) == (
        "Две скорости & <b>one</b> ravine",
        False,
    )
    assert first.link.view_options == ViewOptions(
        ("learning_rate",), True, True, "Which is lower: 50% or *more*?"
    )
    assert first.notes == "First line.\nSecond line: 为什么"
    runs = first.build_chart_request().request, first.build_chart_request().pinned_request
    assert [
        pipeline.get_experiment_result(run).main_result.losses[-1, 0] for run in runs
    ] == pytest.approx([compute_line_loss(0.05, 3), compute_line_loss(0.01, 4)])
    settings = second.link.settings
    assert (settings.view, settings.sweep, settings.sweep_range, second.link.pinned_settings) == (
        "3d",
        "rate",
        (0.01, 0.09),
        None,
    )
    assert SAMPLE_ASSIGNMENT.is_assignment
    assert SAMPLE_ASSIGNMENT.steps[1].goals == (
        Goal("test_accuracy", "at_least", 0.95),
        Goal("units", "at_most", 6),
    )


def test_stored_links_parse():
    lecture, submission = map(
        parse_lesson_url, (STORED_LESSON_DIRECTORY / "links.txt").read_text().split()
    )
    assert (lecture.lesson, lecture.step_index, lecture.links[0].pinned_settings) == (
        SAMPLE_LECTURE,
        1,
        None,
    )
    assert submission.lesson == SAMPLE_ASSIGNMENT
    line, ring = (link.settings for link in submission.links)
    assert line.learning_rate == 0.107
    assert (ring.hidden_sizes, ring.activation, ring.shape) == ((4,), "tanh", "circles")


def test_docs_example_parses():
    manual = (STORED_LESSON_DIRECTORY.parents[3] / "docs" / "lessons.md").read_text(
        encoding="utf-8"
    )
    example = manual.split("```json")[1].split("```")[0]
    assert (
        serialisation.parse_lesson(example.encode(), TOPICS).steps[0].goals
        == SAMPLE_ASSIGNMENT.steps[1].goals
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_parse_accepts_notepad_encodings(encoding):
    text = serialisation.serialise_lesson(SAMPLE_LECTURE).decode().replace("\n", "\r\n")
    assert serialisation.parse_lesson(text.encode(encoding), TOPICS) == SAMPLE_LECTURE


def test_corrupt_link_never_parses_as_other_lesson():
    url, rng = build_sample_lesson_url(SAMPLE_ASSIGNMENT, {"1.rate": "0.1"}), random.Random(0)
    start, end = url.index("steps=") + 6, url.index("&v=")
    for index in rng.sample(range(start, end - 1), 100):
        replacement = "B" if url[index] == "A" else "A"
        with pytest.raises(Refusal, match="damaged"):
            parse_lesson_url(url[:index])
        with suppress(Refusal):  # a few bits do not matter
            assert (
                parse_lesson_url(url[:index] + replacement + url[index + 1 :]).lesson
                == SAMPLE_ASSIGNMENT
            )
    with pytest.raises(Refusal, match="holds no lesson"):
        parse_lesson_url(url[: start - 8])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version “2”"),
        ('"descent-lab lesson"', '"notebook"', "not a lesson file"),
        ('"assignment": true,', '"assignment": true', "line 6"),
        ('"assignment": true', '"assignment": "yes"', "true or false"),
        ('"notes": ""', '"note": ""', "Step 2.*'note' is not a field"),
        ('"notes": ""', f'"notes": "{"x" * 2001}"', "Step 2.*up to 2,000"),
        ('"notes": ""', '"notes": 7', "must be text"),
        ("classifier_2d?", "classifier?", "names no page"),
        ("shape=circles", "shape=squares", "“squares”"),
        ('"at_least": 0.95', '"at_least": 95', "Write 95% as 0.95"),
        ('"at_least": 0.95', '"at_least": NaN', "needs one number"),
        ('"at_most": 6', '"at_most": 6, "at_least": 1', "needs one number"),
        ('"of": "units"', '"of": "neurons"', "must be one of"),
        ('"goals": [{"of": "loss"', '"goals": [3, {"of": "loss"', "list of objects"),
    ],
    ids=lambda text: text[:24],
)
def test_invalid_file_error_names_cause(old, new, cause):
    assert old in ASSIGNMENT_JSON
    with pytest.raises(Refusal, match=cause):
        serialisation.parse_lesson(ASSIGNMENT_JSON.replace(old, new).encode(), TOPICS)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\x89PNG\r\n\xff", b"[" * 400_000, b"9" * 9000], ids=len
)
def test_non_lesson_file_is_rejected(content):
    with pytest.raises(Refusal, match="not a lesson file"):
        serialisation.parse_lesson(content, TOPICS)


def test_oversized_lesson_is_rejected():
    fields = json.loads(ASSIGNMENT_JSON)
    with pytest.raises(Refusal, match="42 steps, and the limit is 40"):
        serialisation.parse_lesson(
            json.dumps(fields | {"steps": fields["steps"] * 21}).encode(), TOPICS
        )
    with pytest.raises(Refusal, match="500 kB"):
        serialisation.parse_lesson(ASSIGNMENT_JSON.encode() + b" " * 500_000, TOPICS)
    rng = random.Random(0)
    steps = [replace(SAMPLE_LECTURE.steps[0], notes=rng.randbytes(1000).hex()) for _ in range(40)]
    with pytest.raises(Refusal, match="too large for a link"):
        serialisation.parse_lesson(
            serialisation.serialise_lesson(replace(SAMPLE_LECTURE, steps=tuple(steps))), TOPICS
        )


def test_decompression_memory_is_bounded():
    encoded = base64.urlsafe_b64encode(zlib.compress(b" " * 29_000_000, 9)).decode()
    tracemalloc.start()
    with pytest.raises(Refusal, match="500 kB"):
        serialisation.decode_lesson(encoded, TOPICS)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3e6
