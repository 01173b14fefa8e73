"""Render an experiment, a lesson or a list of lessons as self-contained HTML."""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from data import Refusal
from data.columns import describe_prediction
from pages.advice.service import get_advice
from pages.charts import player
from pages.charts.chart_data import ChartData
from pages.charts.player import DEFAULT_ROTATION, PLAYER_CSS_PATH, PlayerOptions, Rotation
from pages.charts.signals import (
    NARRATION_OUTPUT_ID,
    REDUCED_MOTION_INPUT_ID,
    SeekCommand,
    get_player_state_id,
    override_signals,
)
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.reports.comparison import ComparisonRow, build_comparison_rows
from pages.experiments.reports.metrics import Report
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.tables import Table
from pages.lessons import serialisation
from pages.lessons.model import Lesson, LessonStep
from pages.runtime.scheduler import SCHEDULER
from pages.settings.field import SharedSettings
from pages.settings.sources import USER_SOURCE
from pages.sweeps.caption import describe_current_value
from pages.sweeps.planner import get_sweep_parameter
from pages.sweeps.runner import get_chart_data

from ..converter import get_vega_bundle

HTML_PLAYER_ID = "sheet"  # replaces the page slug in the id of the player's stored state


@dataclass(frozen=True)
class HtmlSection:
    """The values that `page.html` renders for one step."""

    question: str
    url: str  # in the live app
    chart: str  # the Vega-Lite spec, gzipped and in Base64
    quiz_chart: str  # shown until Reveal, if it is a quiz
    notes: str
    goals: list[str]
    data_notes: list[str]
    has_user_data: bool
    # These hold Markdown, in which user-supplied text is escaped.
    captions: list[str]
    finding: str
    report: Report
    differences: list[ComparisonRow]
    explanation: str


def build_html_section[S: SharedSettings](
    step: LessonStep[S],
    chart_request: ChartRequest[S],
    url: str,
    rotation: Rotation = DEFAULT_ROTATION,
) -> HtmlSection:
    """Compute the chart, report and advice of `step`. `url` opens it in the live app."""
    chart_request = replace(chart_request, zoom=1, is_quiz=False)
    request, is_quiz = chart_request.request, step.link.view_options.quiz
    with SCHEDULER.open_subtask(0, 2):
        chart_data = get_chart_data(chart_request)
    with SCHEDULER.open_subtask(1, 2):
        advice = get_advice(request, step.link.view_options)
    quiz_chart_data = get_chart_data(replace(chart_request, is_quiz=True)) if is_quiz else None
    requests = filter(None, (request, chart_request.pinned_request))
    return HtmlSection(
        question=step.question or step.topic.question,
        url=url,
        chart=_encode_chart(chart_data, rotation, is_playable=True),
        quiz_chart=_encode_chart(quiz_chart_data, rotation, is_playable=False)
        if quiz_chart_data
        else "",
        notes=step.notes,
        goals=[goal.text for goal in step.goals],
        data_notes=_get_public_data_notes(request),
        has_user_data=any(run.settings.source == USER_SOURCE for run in requests),
        captions=[
            chart_data.caption,
            describe_current_value(get_sweep_parameter(request), request.settings),
        ]
        if chart_request.is_sweep
        else [],
        finding=advice.text if advice else "",
        report=pipeline.get_report(request),
        differences=build_comparison_rows(chart_request.pinned_request, request)
        if chart_request.pinned_request
        else [],
        explanation=preset.explanation if (preset := step.preset) else "",
    )


def _get_public_data_notes[S: SharedSettings](request: ExperimentRequest[S]) -> list[str]:
    """Return the data set's notes, unless it is a user's table: those quote unused parts of it."""
    data = pipeline.get_dataset(request)
    if request.settings.source != USER_SOURCE:
        return list(data.notes)
    return [describe_prediction(data.feature_names, data.target_name, len(data.all_y))]


def _encode_chart(chart_data: ChartData, rotation: Rotation, is_playable: bool) -> str:
    """Return the player's spec as gzipped JSON in Base64, without controls that need a server.

    `page.js` sets its size.
    """
    seek_command = SeekCommand(0, autoplay=True, is_intro=True, id="opening")
    options = PlayerOptions(
        HTML_PLAYER_ID,
        seek_command,
        is_playable,
        can_change_setting=lambda setting: False,
        rotation=rotation,
    )
    spec = override_signals(player.build_player_spec(chart_data, options), availableHeight=400)
    spec["datasets"] = {
        table_name: table.to_pylist() for table_name, table in spec["datasets"].items()
    }
    content = json.dumps(spec, separators=(",", ":"), allow_nan=False).encode()
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()


CLICKER_SCRIPT_PATH = Path(__file__).with_name("clicker.js")
USER_DATA_NOTICE = "The web page holds your own data: column names, and the points that are drawn."


def build_experiment_html[S: SharedSettings](
    step: LessonStep[S],
    chart_request: ChartRequest[S],
    base_url: str,
    rotation: Rotation = DEFAULT_ROTATION,
) -> str:
    """Return a page for one experiment, which links to the live app at `base_url`.

    A 3D view opens at `rotation`.
    """
    return _render_page(
        Lesson(step.topic.title),
        [build_html_section(step, chart_request, step.build_url(base_url), rotation)],
    )


def build_lesson_html(
    lesson: Lesson,
    base_url: str,
    table: Table | None = None,
) -> str:
    """Return a page with a section per step. Raise `Refusal`, naming the step, if one fails."""
    sections = []
    for index, step in enumerate(lesson.steps):
        url = serialisation.build_lesson_url(base_url, lesson, index)
        try:
            with SCHEDULER.open_subtask(index, len(lesson.steps)):
                sections.append(build_html_section(step, step.build_chart_request(table), url))
        except USER_ERRORS as refusal:
            raise Refusal(f"Step {index + 1}: {refusal}") from None
    return _render_page(lesson, sections)


def build_index_html(lessons: Mapping[str, Lesson], base_url: str) -> str:
    """Return a page that links to each of `lessons`, which are keyed by file name."""
    return (
        _get_template_environment()
        .get_template("index.html")
        .render(lessons=lessons, base_url=base_url)
    )


def _render_page(lesson: Lesson, sections: list[HtmlSection]) -> str:
    template = _get_template_environment().get_template("page.html")
    return template.render(
        lesson=lesson,
        sections=sections,
        vega=get_vega_bundle(),
        player_state_id=get_player_state_id(HTML_PLAYER_ID),
        narration_id=NARRATION_OUTPUT_ID,
        reduced_motion_id=REDUCED_MOTION_INPUT_ID,
    )


@cache
def _get_template_environment() -> Environment:
    """Return the Jinja environment, which escapes every value.

    Its `markdown` filter renders emphasis and code, and never raw HTML, a link or an image.
    """
    markdown = MarkdownIt("zero").enable(["backticks", "emphasis", "escape"])
    environment = Environment(
        loader=FileSystemLoader([Path(__file__).parent, PLAYER_CSS_PATH.parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["markdown"] = lambda text: Markup(markdown.renderInline(text))
    return environment
