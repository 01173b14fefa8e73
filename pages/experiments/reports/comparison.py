"""Comparison of a pinned experiment with the current one: differing settings, and metrics."""

from pages.settings.field import PipelineStage, SharedSettings
from pages.text.escaping import escape_markdown, truncate_text

from .. import pipeline
from ..requests import ExperimentRequest
from .metrics import Metric, Report, RunMetrics

ComparisonRow = tuple[str, str, str]  # label, pinned value, current value


def build_comparison_rows[S: SharedSettings](
    pinned: ExperimentRequest[S], current: ExperimentRequest[S]
) -> list[ComparisonRow]:
    """Return Markdown rows of the differing settings and the metrics, or [] if none differs."""
    rows = [
        (
            label,
            escape_markdown(truncate_text(pinned_text, 80)),
            escape_markdown(truncate_text(current_text, 80)),
        )
        for label, pinned_text, current_text in compare_settings(pinned, current)
    ]
    if not rows:
        return []
    reports = pipeline.get_report(pinned), pipeline.get_report(current)
    return rows + [
        (f"**{label}**", pinned_text, current_text)
        for label, pinned_text, current_text in compare_metrics(*reports)
    ]


def compare_settings[S: SharedSettings](
    pinned: ExperimentRequest[S], current: ExperimentRequest[S]
) -> list[ComparisonRow]:
    """Return a row for each data or training setting that differs, and for a different table."""
    settings = current.topic.schema.settings
    names = [
        name
        for name, setting in settings.items()
        if setting.stage <= PipelineStage.TRAINING
        and getattr(pinned.settings, name) != getattr(current.settings, name)
    ]
    rows = [
        (settings[name].label, _format_setting(pinned, name), _format_setting(current, name))
        for name in names
    ]
    if pinned.table_token != current.table_token and "source" not in names:
        rows.append((settings["source"].label, "An earlier table", "Your own"))
    return rows


def _format_setting[S: SharedSettings](request: ExperimentRequest[S], name: str) -> str:
    setting = request.topic.schema.settings[name]
    if not setting.applies(request.settings):
        return "—"
    if name == "columns":  # stored as indices, but shown as names
        data = pipeline.get_dataset(request)
        return f"{data.target_name} from {', '.join(data.feature_names)}"
    return setting.field_type.format_value(getattr(request.settings, name))


def compare_metrics(pinned: Report, current: Report) -> list[ComparisonRow]:
    """Return rows for the comparable metrics: all of a single run's, or one per run of several."""
    shared_rows = _match_metrics(pinned.shared_metrics, current.shared_metrics)
    if not (pinned.has_run_names or current.has_run_names):
        return _match_metrics(pinned.runs[0].metrics, current.runs[0].metrics) + shared_rows
    rows = []
    for pinned_run, current_run in _pair_runs(pinned.runs, current.runs):
        if pinned_run and current_run:
            for label, pinned_text, current_text in _match_metrics(
                pinned_run.metrics, current_run.metrics
            )[:1]:
                if pinned_run.name == current_run.name:
                    rows.append((f"{label}: {current_run.name}", pinned_text, current_text))
                else:
                    rows.append(
                        (
                            label,
                            f"{pinned_text} ({pinned_run.name})",
                            f"{current_text} ({current_run.name})",
                        )
                    )
        elif current_run:
            metric = current_run.metrics[0].with_run_name(current_run.name)
            rows.append((metric.label, "Not run", metric.text))
        elif pinned_run:
            metric = pinned_run.metrics[0].with_run_name(pinned_run.name)
            rows.append((metric.label, metric.text, "Not run"))
    return rows + shared_rows


def _match_metrics(pinned: tuple[Metric, ...], current: tuple[Metric, ...]) -> list[ComparisonRow]:
    """Return a row for each pair of metrics with the same key."""
    # Prefer the more specific of two labels: "Training loss" rather than "Loss".
    return [
        (
            pinned_metric.label if current_metric.is_only_loss else current_metric.label,
            pinned_metric.text,
            current_metric.text,
        )
        for current_metric in current
        for pinned_metric in pinned
        if pinned_metric.key == current_metric.key
    ]


def _pair_runs(
    pinned: tuple[RunMetrics, ...], current: tuple[RunMetrics, ...]
) -> list[tuple[RunMetrics | None, RunMetrics | None]]:
    """Pair pinned and current runs by name, then style family, then order. Pad with None."""
    unpaired, partners = list(pinned), {}
    for get_key in (lambda run: run.name, lambda run: run.style_family, lambda run: None):
        for current_run in current:
            matches = [
                pinned_run for pinned_run in unpaired if get_key(pinned_run) == get_key(current_run)
            ]
            if matches and current_run not in partners:
                partners[current_run] = matches[0]
                unpaired.remove(matches[0])
    return [
        *((partners.get(current_run), current_run) for current_run in current),
        *((pinned_run, None) for pinned_run in unpaired),
    ]
