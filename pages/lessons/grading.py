"""Compute answer keys, parse submissions, and grade them by training each run again."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from data import Refusal
from data.errors import quote_text
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.reports.metrics import Report
from pages.experiments.requests import ExperimentRequest
from pages.experiments.settings_adapter import create_settings_state
from pages.experiments.tables import Table
from pages.runtime.scheduler import SCHEDULER
from pages.settings import links
from pages.settings.field import PipelineStage, SharedSettings
from pages.settings.links import Link

from . import serialisation
from .goals import GOAL_QUANTITIES, measure_goal_quantities, measure_with_rounding_errors
from .model import Lesson, LessonStep
from .serialisation import TopicRegistry, serialise_lesson


class AnswerKey(NamedTuple):
    """The expected results of every step, on one student's data."""

    student_number: int
    queries: list[dict[str, str]]  # of each step, on this student's data
    reports: list[Report]


def compute_answer_key(lesson: Lesson, student_number: int, table: Table | None) -> AnswerKey:
    """Train each step, with `student_number` as its data seed if it accepts one.

    Raise `Refusal`, naming the step, if one cannot be run.
    """
    queries, reports = [], []
    for index, step in enumerate(lesson.steps):
        seed_query = {"data_seed": str(student_number)} if step.accepts_data_seed else {}
        request = ExperimentRequest(step.topic, step.build_link(seed_query).settings, table)
        try:
            with SCHEDULER.open_subtask(index, len(lesson.steps)):
                reports.append(pipeline.get_report(request))
        except USER_ERRORS as refusal:
            raise Refusal(f"Step {index + 1}: {refusal}") from None
        queries.append(step.query | seed_query)
    return AnswerKey(student_number, queries, reports)


MAX_STUDENT_COUNT = 300
# A link ends at its version field, or else at whitespace, so trailing punctuation is excluded.
_LINK_PATTERN = re.compile(
    r"(?<![\w/])(?:https?://)?(?:[\w.:~+-]{1,99}/){0,9}\w+\?(?:\S*?&v=\d+|[^\s\"<>]+)"
)
# Mail clients wrap a link, percent-encoded, in a redirect URL.
_WRAPPED_LINK_PATTERN = re.compile(
    r"https?://[^\s?]{1,200}\?\S{0,200}?=(http[^\s&]+%3F[^\s&]+)[^\s\"<>]*", re.IGNORECASE
)
_HEADING_PATTERN = re.compile(r"\b(link|url)s?\b", re.IGNORECASE)


class Submission(NamedTuple):
    """A student's name and submitted URL. Either may be empty."""

    student_name: str
    url: str


def parse_submissions(text: str) -> list[Submission]:
    """Parse pasted `text`, in which a name is before or after its link, or on the line above.

    Raise `Refusal` if there are more than `MAX_STUDENT_COUNT` submissions.
    """
    submissions: list[Submission] = []
    for line in text.replace("&amp;", "&").splitlines():
        line = _WRAPPED_LINK_PATTERN.sub(lambda match: unquote(match[1]), line)
        name, urls = _extract_name(_LINK_PATTERN.sub("\t", line)), _LINK_PATTERN.findall(line)
        if urls and not name and submissions and not submissions[-1].url:
            name = submissions.pop().student_name
        if urls:
            submissions += [Submission(name, url) for url in urls]
        elif name and (submissions or not _HEADING_PATTERN.search(name)):
            submissions.append(Submission(name, ""))
    if len(submissions) > MAX_STUDENT_COUNT:
        raise Refusal(
            f"There are {len(submissions):,} students. Mark up to {MAX_STUDENT_COUNT} at a time."
        )
    return submissions


def _extract_name(cells: str) -> str:
    parts = (" ".join(cell.strip(' :"<>[]-–').split()) for cell in re.split(r"[\t,;|]", cells))
    return ", ".join(part for part in parts if any(map(str.isalnum, part)))


@dataclass
class Grade:
    """The result of grading one submission. `flags` are messages for the teacher."""

    submission: Submission
    measurements: dict[int, dict[str, float]] = field(default_factory=dict)  # by the step's index
    passed_steps: set[int] = field(default_factory=set)
    data_seeds: set[int] = field(default_factory=set)
    flags: list[str] = field(default_factory=list)


class _SubmittedStep(NamedTuple):
    step: LessonStep[Any]  # as the student's link defines it
    link: Link[Any]  # with the student's changes


@dataclass
class _StepGrade:
    violations: list[str]  # any of these forfeits the mark
    warnings: list[str] = field(default_factory=list)
    measured: dict[str, float] = field(default_factory=dict)


def grade_submission(
    lesson: Lesson,
    submission: Submission,
    topics: TopicRegistry,
    table: Table | None,
) -> Grade:
    """Grade `submission` against `lesson`. An invalid link is reported in `Grade.flags`."""
    result = Grade(submission)
    try:
        submitted_lesson = _parse_submission_url(submission.url, lesson, topics)
    except Refusal as refusal:
        result.flags.append(str(refusal))
        return result
    if serialise_lesson(submitted_lesson.lesson) != serialise_lesson(lesson):
        result.flags.append("This link holds another version of the assignment.")
    for index, (step, submitted) in enumerate(
        zip(lesson.steps, _pair_steps(lesson, submitted_lesson), strict=True)
    ):
        if submitted is None:
            result.flags.append(f"Step {index + 1}: It is not in this link.")
            continue
        if step.accepts_data_seed:
            result.data_seeds.add(submitted.link.settings.data_seed)
        step_grade = _grade_step(step, submitted, table)
        result.flags += [
            f"Step {index + 1}: {flag}" for flag in step_grade.violations + step_grade.warnings
        ]
        if step_grade.measured:
            result.measurements[index] = step_grade.measured
        if step.goals and not step_grade.violations and _meets_goals(step, step_grade.measured):
            result.passed_steps.add(index)
    return result


def _grade_step(
    step: LessonStep[Any],
    submitted: _SubmittedStep,
    table: Table | None,
) -> _StepGrade:
    """Grade `submitted` on the fixed settings and the goals of the teacher's `step`.

    The copy of the step in a link may be an older version or a forgery. It decides only whether a
    difference is attributed to the student, and never which run is graded.
    """
    link = submitted.link
    grade = _StepGrade(violations=list(link.notices))
    try:
        differing = find_changed_locked_settings(step, link, table)
        edited = find_changed_locked_settings(submitted.step, link, table) if differing else []
        if changed_by_student := [label for label in differing if label in edited]:
            grade.violations.append(describe_locked_changes(changed_by_student))
        request = submitted_request = ExperimentRequest(step.topic, link.settings, table)
        if outdated := [label for label in differing if label not in edited]:
            request = ExperimentRequest(
                step.topic, _apply_offered_settings(step, link, table), table
            )
            grade.warnings.append(
                "The version in this link differs from yours in these settings: "
                f"{', '.join(map(quote_text, outdated))}. The step is marked with your values."
            )
        if not step.goals:
            return grade
        grade.measured = measure_goal_quantities(request)
        if grade.violations:
            return grade
        perturbed = measure_with_rounding_errors(request)
        grade.warnings += [
            "This run is sensitive to rounding, so another computer may show another result. "
            f"{GOAL_QUANTITIES[goal.quantity_id].label} is "
            f"{goal.format_measured_value(grade.measured)} here, and "
            f"{goal.format_measured_value(perturbed)} with different rounding."
            for goal in step.goals
            if goal.is_unstable(grade.measured, perturbed)
        ]
        if (
            outdated
            and not _meets_goals(step, grade.measured)
            and _meets_goals(step, measure_goal_quantities(submitted_request))
        ):
            grade.warnings.append(
                "The goal is met with the values in this link. If you handed out that version, "
                "open it in Lessons and mark again."
            )
    except USER_ERRORS as refusal:
        grade.violations.append(str(refusal))
    return grade


def _meets_goals(step: LessonStep[Any], measured: dict[str, float]) -> bool:
    return all(goal.is_met_by(measured) for goal in step.goals)


def _parse_submission_url(
    url: str, lesson: Lesson, topics: TopicRegistry
) -> serialisation.LessonProgress:
    """Parse `url`. Raise `Refusal` if it is empty, damaged or not a link to `lesson`."""
    if not url:
        raise Refusal("There is no link.")
    _, slug, query = links.split_url(url)
    if slug != serialisation.LESSON_SLUG:
        raise Refusal("This is not an assignment's link. Ask for the one under “Hand in”.")
    submitted_lesson = serialisation.parse_lesson_query(query, topics)
    if not any(_pair_steps(lesson, submitted_lesson)):
        raise Refusal("This link is for another assignment.")
    return submitted_lesson


def _pair_steps(
    lesson: Lesson, submission: serialisation.LessonProgress
) -> list[_SubmittedStep | None]:
    """Find the submitted step for each step of `lesson`, which may since have been edited."""
    unpaired = list(map(_SubmittedStep, submission.lesson.steps, submission.links, strict=True))
    pairs: list[_SubmittedStep | None] = [None] * len(lesson.steps)
    # From the strongest evidence to the weakest. An empty key matches nothing.
    key_functions: list[Callable[[LessonStep[Any]], object]] = [
        lambda step: (step.link.settings, step.question),
        lambda step: step.link.view_options.ask,
        lambda step: step.link.settings,
        lambda step: step.notes,
        lambda step: step.goals,
        lambda step: (step.question,),
    ]
    for get_key in key_functions:
        for index, step in enumerate(lesson.steps):
            if pairs[index] or not (key := get_key(step)):
                continue
            for candidate_index, (candidate, _) in enumerate(unpaired):
                if candidate.topic is step.topic and get_key(candidate) == key:
                    pairs[index] = unpaired.pop(candidate_index)
                    break
    return pairs


def find_changed_locked_settings[S: SharedSettings](
    step: LessonStep[S], link: Link[S], table: Table | None = None
) -> list[str]:
    """Return the labels of the settings in `link` that the controls of `step` cannot produce."""
    expected = _apply_offered_settings(step, link, table)
    return [
        setting.label
        for name, setting in step.topic.schema.iter_applicable_settings(link.settings)
        if setting.stage <= PipelineStage.TRAINING
        and getattr(link.settings, name) != getattr(expected, name)
    ]


def _apply_offered_settings[S: SharedSettings](
    step: LessonStep[S], link: Link[S], table: Table | None
) -> S:
    """Return the settings of `step`, with the values from `link` for those that it offers."""
    if (offered := step.link.view_options.controls) is None:
        return link.settings
    # Replay the changes, because one setting can change others, as a surface changes the start.
    state = create_settings_state(step.topic)
    state.replace_settings(step.link.raw_settings)
    state.table = table
    state.apply_changes(
        {name: getattr(link.raw_settings, name) for name in _iter_editable_settings(step, offered)}
    )
    return state.settings


def describe_locked_changes(labels: list[str]) -> str:
    """Return the message that lists `labels` as locked settings that were changed."""
    return f"Settings that the teacher fixed were changed: {', '.join(map(quote_text, labels))}."


def _iter_editable_settings(step: LessonStep[Any], offered: tuple[str, ...]) -> Iterator[str]:
    """Yield the names of the `offered` settings, and of those that are set together with one."""
    for name, setting in step.topic.schema.settings.items():
        if name in offered or set(setting.set_with) & set(offered):
            yield name
