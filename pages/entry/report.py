"""`descent-lab report`: one line of JSON for each link. docs/teaching.md lists its keys."""

import argparse
import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from data import Refusal
from pages.advice.service import get_advice
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.reports.scores import compute_final_metrics
from pages.experiments.requests import ExperimentRequest
from pages.experiments.settings_adapter import TopicSettingsState, create_settings_state
from pages.experiments.tables import Table
from pages.experiments.topic import Topic
from pages.experiments.topic_suggestion import suggest_larger_topic
from pages.exports.tables import build_sweep_table
from pages.settings import links
from pages.settings.field import NO_SWEEP, SharedSettings, copy_settings
from pages.sweeps.runner import get_sweep_result
from pages.topics import MAX_CAPACITY_TOPIC, TOPICS

from .arguments import (
    add_table_options,
    apply_table_arguments,
    describe_unknown_fields,
    read_table_argument,
)
from .progress import open_command_task


@dataclass
class ReportRecord:
    """One line of output. It is populated in stages, so an error leaves the earlier fields set."""

    link: str
    loss: float | None = None
    test_loss: float | None = None
    accuracy: float | None = None
    test_accuracy: float | None = None
    finding: str | None = None
    fixed_link: str | None = None
    features: Sequence[str] = ()
    target: str | None = None
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    # These are printed only if they have a value.
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    sweep: list[dict[str, Any]] | None = None


def run_report_command(options: argparse.Namespace) -> None:
    """Print a `ReportRecord` as one line of JSON for each of `options.links`."""
    table: Table | Refusal | None
    try:
        table = read_table_argument(options)
    except Refusal as refusal:
        table = refusal
    try:
        for number, link in enumerate(options.links, start=1):
            with open_command_task(f"Link {number} of {len(options.links)}", is_terminal_only=True):
                fields = asdict(build_report_record(link, table, options.target))
            for optional in ("validation_loss", "validation_accuracy", "sweep"):
                if fields[optional] is None:
                    del fields[optional]
            print(json.dumps(fields), flush=True)
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe
        os._exit(0)  # an ordinary exit would flush again, and fail again


def build_report_record(
    url: str, table: Table | Refusal | None, target: str | None
) -> ReportRecord:
    """Run the experiment at `url` and return its record, with any user error in `error`.

    `table` is a `Refusal` if its file could not be read.
    """
    record = ReportRecord(url)
    try:
        page_url, slug, query = links.split_url(url)
        if slug not in TOPICS:
            raise Refusal(f"The link names no page. The pages are: {', '.join(TOPICS)}.")
        topic = TOPICS[slug]
        state = create_settings_state(topic)
        link = links.resolve_topic_query(topic, query)
        state.replace_settings(link.raw_settings)
        record.link = links.build_query_url(
            page_url,
            link.build_query(topic.schema),
        )
        record.notes += link.notices
        record.notes += describe_unknown_fields(topic, query)
        if isinstance(table, Refusal):
            raise table
        record.notes += apply_table_arguments(state, table, target)
        schema = topic.schema
        if side_effects := schema.describe_side_effects(
            link.settings, state.settings, explicit_names=["source"]
        ):
            record.notes.append(f"Changed to suit the table: {' · '.join(side_effects)}.")
        _populate_record(record, topic, state, page_url, link)
    except USER_ERRORS as refusal:
        record.error = str(refusal)
    return record


def _populate_record[S: SharedSettings](
    record: ReportRecord,
    topic: Topic[S],
    state: TopicSettingsState[S],
    page_url: str,
    link: links.Link[S],
) -> None:
    """Train the experiment in `state`, and set the data, metric and advice fields of `record`."""
    settings = state.settings

    def build_url(raw_settings: S) -> str:
        return links.build_query_url(
            page_url,
            links.build_link_query(
                topic.schema, raw_settings, link.view_options, link.pinned_settings
            ),
        )

    record.link = build_url(state.raw_settings)
    request = ExperimentRequest(topic, settings, state.table)
    if topic_suggestion := suggest_larger_topic(request, MAX_CAPACITY_TOPIC):
        record.notes.append(topic_suggestion)
    if topic.schema.settings["source"].applies(settings):  # a formula has no data
        data = topic.get_effective_dataset(settings, pipeline.get_dataset(request))
        record.features, record.target, record.rows = (
            data.feature_names,
            data.target_name,
            len(data.all_y),
        )
        record.notes += data.notes

    results = pipeline.get_experiment_result(request).run_results
    for name, value in compute_final_metrics(results[0]).items():
        setattr(record, name, value if math.isfinite(value) else None)  # JSON has no NaN or inf
    if len(results) > 1:
        record.notes.append(
            f"The figures are those of {results[0].label}, one of {len(results)} runs."
        )
    advice = get_advice(request, view_options=link.view_options)
    if advice:
        record.finding = advice.finding.name.value
    if advice and advice.run_label:
        record.notes.append(f"The finding is about {advice.run_label}.")
    if advice and advice.fix:
        record.fixed_link = build_url(copy_settings(state.raw_settings, **advice.fix.changes))
    elif advice and advice.attempts_summary:
        record.notes.append(advice.attempts_summary)
    if settings.sweep != NO_SWEEP:
        table = build_sweep_table(get_sweep_result(request)).replace([np.inf, -np.inf], np.nan)
        record.sweep = table.astype(object).where(table.notna(), None).to_dict("records")  # type: ignore[assignment]


def configure_report_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments and the handler of `descent-lab report` to `parser`."""
    parser.description = "Print one line of JSON for each link, with what its page would show."
    parser.add_argument(
        "links", nargs="+", metavar="LINK", help="in double quotes, since it holds &"
    )
    add_table_options(parser)
    parser.set_defaults(handler=run_report_command)
