"""Draw a sweep: the topic's scene at each value, beside a panel of final losses."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.arrays import Array
from engine.formatting import format_number
from pages.charts.axes import Axis
from pages.charts.palette import (
    BEST_MARKER_STYLE,
    DIVERGENCE_STYLE,
    FOREGROUND_COLOUR,
    GUIDE_STYLE,
    MUTED_COLOUR,
    RED,
    Style,
)
from pages.charts.scene import Panel, Playback, Scene, SweptSetting
from pages.charts.sweep_context import Box, SweepFrameContext
from pages.charts.sweep_merging import merge_sweep_scenes
from pages.experiments.results import ExperimentResult
from pages.settings.field import SharedSettings
from pages.settings.field_types import NumberField

from .caption import build_sweep_caption
from .results import TEST_LOSS_KEY, VALIDATION_LOSS_KEY, SweepEntry, SweepResult, SweepSummary
from .values import is_logarithmic_range

_DIVERGED_STYLE = DIVERGENCE_STYLE.copy_with(colour=RED, size=60, width=2)
_BOX_OUTLINE = "M-.8,-.8H.8V.8H-.8Z"
_UNSTABLE_STYLE = _DIVERGED_STYLE.copy_with(
    shape=DIVERGENCE_STYLE.shape + _BOX_OUTLINE, size=170, width=1.3
)
_CURSOR_STYLE = Style(FOREGROUND_COLOUR, width=9, opacity=0.16)
_MAX_EVALUATION_LOSS_RATIO = 10  # of the lowest evaluation loss to the bottom of the axis
_ZERO_GAP_FRACTION = 0.14  # between zero's position and the other values, relative to their range
# The region in which a marker would touch the cutoff label, as fractions of the smallest panel.
_CUTOFF_LABEL_WIDTH, _CUTOFF_LABEL_HEIGHT = 0.7, 0.17


class SweepScale(NamedTuple):
    """The x axis of the sweep panel, and the position of each value on it."""

    axis: Axis
    positions: Array  # of the values. Zero is placed past one end on a log axis, or if it is "all".

    @staticmethod
    def from_values(label: str, field_type: NumberField, values: list[float]) -> SweepScale:
        """Return a linear or logarithmic scale for `values`. A displaced 0 gets its own tick."""
        nonzero_values = [value for value in values if value] or values
        low, high = min(nonzero_values), max(nonzero_values)
        is_log = is_logarithmic_range(field_type, low, high)
        if not (is_log or (0 in values and field_type.zero_is_largest and low)):
            axis = Axis.from_values(label, values)
            return SweepScale(
                Axis(label, axis.low, axis.high, has_integer_ticks=field_type.is_integer),
                np.array(values, float),
            )
        if is_log:
            gap, padding = (high / low) ** _ZERO_GAP_FRACTION, (high / low) ** 0.05
            zero_position = high * gap if field_type.zero_is_largest else low / gap
            positions = np.array([value or zero_position for value in values], float)
            axis = Axis(
                f"{label} (log scale)",
                positions.min() / padding,
                positions.max() * padding,
                is_log=True,
            )
        else:
            zero_position = high + max(1, _ZERO_GAP_FRACTION * (high - low))
            positions = np.array([value or zero_position for value in values], float)
            padded_axis = Axis.from_values(label, positions)
            axis = Axis(
                label, padded_axis.low, padded_axis.high, has_integer_ticks=field_type.is_integer
            )
        if 0 not in values:
            return SweepScale(axis, positions)
        regular_ticks = [
            (value, text)
            for value, text in axis.compute_ticks(4)
            if abs(axis.normalise_values(value) - axis.normalise_values(zero_position)) > 0.16
            and low <= value <= high
        ]
        ticks = (*regular_ticks, (zero_position, field_type.format_value(0)))
        return SweepScale(
            Axis(axis.title, axis.low, axis.high, is_log, explicit_ticks=ticks), positions
        )


def draw_sweep_panel[S: SharedSettings](
    scene: Scene, box: Box, sweep: SweepResult[S], summary: SweepSummary, scale: SweepScale
) -> None:
    """Add the panel of final loss by value, marking the best, unstable and diverged values."""
    stable = [entry for entry in summary.entries if not entry.has_diverged]
    plotted_keys = {metric.key for metric in summary.plotted_metrics}
    losses = [
        metric.value for entry in stable for metric in entry.metrics if metric.key in plotted_keys
    ]
    losses = losses or [entry.initial_loss for entry in summary.entries]
    quantity = "Loss per point" if summary.is_per_point else "Loss"
    y = Axis.from_magnitudes(
        quantity, np.maximum(sorted(losses, reverse=True), _compute_loss_floor(summary))
    )
    metric_label = summary.plotted_metrics[0].label if len(summary.plotted_metrics) == 1 else "loss"
    title = f"Median final {metric_label}" if summary.has_medians else f"Final {metric_label}"
    panel = scene.add_panel(box, title, scale.axis, y)
    panel.draw_line(scale.positions[:, None], [y.low, y.high], _CURSOR_STYLE)
    if sweep.stability_limit is not None:
        panel.draw_line(sweep.stability_limit.value, [y.low, y.high], GUIDE_STYLE)
        scene.add_legend_entry(
            "Theory's limit", GUIDE_STYLE.copy_with(shape="M0,-1V1", hollow=True)
        )
    _draw_losses(panel, summary, scale.positions, is_joined=sweep.parameter.field_type.is_ordered)
    if diverged := summary.diverged_frames:
        panel.draw_dots(scale.positions[diverged], y.high, _DIVERGED_STYLE)
        scene.add_legend_entry("Diverged", _DIVERGED_STYLE)
    unstable_points = [
        (scale.positions[entry.frame_index], _get_plotted_loss(entry, summary))
        for entry in summary.unstable_entries
    ]
    if unstable_points:
        positions, final_losses = np.transpose(unstable_points)
        panel.draw_dots(positions, final_losses.clip(y.low, y.high), _UNSTABLE_STYLE)
        scene.add_legend_entry("Unstable in theory", _UNSTABLE_STYLE)
    best_points = [
        (scale.positions[entry.frame_index], summary.get_score(entry) or 0)
        for entry in summary.best_entries
    ]
    if best_points:
        positions, scores = np.transpose(best_points)
        size = 200 if len(best_points) == 1 else 130  # tied values are often adjacent
        panel.draw_dots(positions, scores, BEST_MARKER_STYLE.copy_with(size=size))
        scene.add_legend_entry(
            "Lowest stable" if summary.has_lower_unstable_score else "Lowest", BEST_MARKER_STYLE
        )
    if y.is_log and min(losses) < y.low:
        _draw_cutoff_label(panel, [*unstable_points, *best_points])
    marked = [entry for entry in summary.entries if entry.is_swept or not entry.has_diverged]
    heights = [
        y.high if entry.has_diverged else _get_plotted_loss(entry, summary) for entry in marked
    ]
    tooltips = [_format_tooltip(entry, sweep, summary) for entry in marked]
    panel.add_tooltips(
        [scale.positions[entry.frame_index] for entry in marked], heights, tooltips, False
    )


def _draw_cutoff_label(panel: Panel, marker_points: list[tuple[float, float]]) -> None:
    """Label the y axis as truncated, in the bottom corner that has fewer of `marker_points`.

    The label is raised enough to clear the markers that lie on the bottom edge.
    """
    x, y = np.reshape(marker_points, (-1, 2)).T
    v = panel.y.normalise_values(y)
    u = panel.x.normalise_values(x)[(v > 0) & (v < _CUTOFF_LABEL_HEIGHT)]
    is_right = np.sum(u > 1 - _CUTOFF_LABEL_WIDTH) < np.sum(u < _CUTOFF_LABEL_WIDTH)
    corner, align, dx = (1, "right", -8) if is_right else (0, "left", 8)
    panel.draw_halo_label(
        corner, 0, "cut off below here", colour=MUTED_COLOUR, align=align, dx=dx, dy=-15, font=12
    )


def _compute_loss_floor(summary: SweepSummary) -> float:
    """Return the loss axis's lower bound, so a tiny training loss cannot flatten the others."""
    evaluation_losses = (
        entry.get_metric_value(key)
        for entry in summary.entries
        for key in (VALIDATION_LOSS_KEY, TEST_LOSS_KEY)
    )
    return min(
        (loss / _MAX_EVALUATION_LOSS_RATIO for loss in evaluation_losses if loss and loss > 0),
        default=-np.inf,
    )


def _draw_losses(panel: Panel, summary: SweepSummary, positions: Array, is_joined: bool) -> None:
    """Draw each plotted metric. Several runs differ in colour, with evaluation losses dashed."""
    by_run: dict[Style | None, list[SweepEntry]] = defaultdict(list)
    for entry in summary.entries:
        by_run[entry.style if summary.has_multiple_runs else None].append(entry)

    for run_style, entries in by_run.items():
        for index, metric in enumerate(summary.plotted_metrics):
            style = (
                run_style.copy_with(dashed=index > 0, hollow=index > 0)
                if run_style
                else metric.style
            )
            heights = np.full(len(positions), np.nan)
            for entry in entries:
                loss = entry.get_metric_value(metric.key)
                heights[entry.frame_index] = np.nan if entry.has_diverged or loss is None else loss
            if is_joined:
                panel.draw_line(positions, heights, style.copy_with(width=1.8))
            panel.draw_dots(
                positions,
                heights,
                style.copy_with(size=34 if len(positions) < 40 else 12, width=1.3),
            )
    for index, metric in enumerate(
        summary.plotted_metrics if len(summary.plotted_metrics) > 1 else ()
    ):
        if not summary.has_multiple_runs and panel.scene.has_legend_entry(metric.style):
            continue
        legend_style = (
            Style(MUTED_COLOUR, width=1.5, hollow=index > 0)
            if summary.has_multiple_runs
            else metric.style
        )
        panel.scene.add_legend_entry(metric.label.capitalize(), legend_style)


def _get_plotted_loss(entry: SweepEntry, summary: SweepSummary) -> float:
    """Return the value of the last plotted metric that `entry` has."""
    values = (entry.get_metric_value(metric.key) for metric in reversed(summary.plotted_metrics))
    return next(value for value in values if value is not None)


def _format_tooltip[S: SharedSettings](
    entry: SweepEntry, sweep: SweepResult[S], summary: SweepSummary
) -> str:
    parts = [f"{sweep.parameter.label} = {summary.value_labels[entry.frame_index]}"]
    if summary.has_multiple_runs:
        parts.append(entry.label)
    if entry.has_diverged:
        return " · ".join([*parts, "diverged"])
    values = (
        (metric.label, entry.get_metric_value(metric.key)) for metric in summary.plotted_metrics
    )
    parts += [f"{label} {format_number(value, 4)}" for label, value in values if value is not None]
    if entry.is_past_limit:
        parts.append("unstable in theory")
    return " · ".join(parts)


_TOPIC_WIDTH_FRACTION = 0.7  # of the chart, for the topic's panels
_DESCRIBED_VALUE_COUNT = 12  # in the text alternative; the slider reads out every value


def build_sweep_scene[S: SharedSettings](
    sweep: SweepResult[S],
    pinned: ExperimentResult[S] | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> Scene:
    """Return a scene with one frame per value of `sweep`, the sweep panel and a caption.

    `checkpoint` is called before each frame is drawn, and may raise to cancel.
    """

    def build_frame_scene(frame: int, context: SweepFrameContext) -> Scene:
        checkpoint()
        return sweep.topic.build_scene(
            replace(sweep.experiment_results[frame], sweep_context=context), pinned
        )

    summary, parameter = SweepSummary.from_sweep(sweep), sweep.parameter
    scale = SweepScale.from_values(parameter.label, parameter.field_type, sweep.values)
    # Values at which every run diverges must not set the scale for the others.
    stable_frames = sorted(
        {entry.frame_index for entry in summary.swept_entries if not entry.has_diverged}
    )
    frames = range(len(sweep.values))
    scene = merge_sweep_scenes(
        build_frame_scene,
        stable_frames or frames,
        _build_playback(sweep, scale),
        _TOPIC_WIDTH_FRACTION,
    )
    labels = [f"{parameter.label} = {label}" for label in summary.value_labels]
    scene.add_legend_entry(labels)
    scene.narrations.insert(0, [f"{label}." for label in labels])
    scene.marks.insert(0, scene.marks.pop())  # make it the first legend entry
    draw_sweep_panel(scene, (_TOPIC_WIDTH_FRACTION, 0, 1, 1), sweep, summary, scale)
    scene.description += f" Beside that, the final loss at each value of {parameter.label}."
    shown = np.linspace(0, len(frames) - 1, _DESCRIBED_VALUE_COUNT).round()
    scene.observations += [
        f"{_format_tooltip(entry, sweep, summary)}."
        for entry in summary.swept_entries
        if entry.frame_index in shown
    ]
    scene.caption = build_sweep_caption(sweep, summary)
    return scene


def _build_playback[S: SharedSettings](sweep: SweepResult[S], scale: SweepScale) -> Playback:
    name, values = sweep.experiment_results[0].settings.sweep, sweep.values
    current_frame = int(np.abs(np.subtract(values, sweep.current_value)).argmin())
    return Playback(
        # The player keeps its position until one of these changes.
        progress_unit=f"{name} {sweep.current_value} {values[0]} {values[-1]}",
        frame_positions=tuple(scale.axis.normalise_values(scale.positions).tolist()),
        swept_setting=SweptSetting(name, tuple(values), current_frame),
    )
