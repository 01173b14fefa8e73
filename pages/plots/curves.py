"""Plot losses and other quantities against training progress."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Literal

import numpy as np

from data.dataset import DataSplit, choose_evaluation_split
from engine.arrays import Array, Mask
from engine.divergence import is_at_least_half
from engine.formatting import format_number
from pages.charts.axes import MAX_AXIS_MAGNITUDE, Axis
from pages.charts.palette import (
    BROWN,
    DIVERGENCE_STYLE,
    FOREGROUND_COLOUR,
    GUIDE_STYLE,
    MUTED_COLOUR,
    PINNED_STYLE,
    PINNED_TEST_STYLE,
    RED,
    TEAL,
    Style,
    assign_family_styles,
)
from pages.charts.polylines import clip_polyline
from pages.charts.scene import Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult, RunResult
from pages.settings.field import SharedSettings

from .descriptions import describe_trend
from .timeline import Timeline

SPLIT_STYLES = {
    DataSplit.TRAINING: Style(FOREGROUND_COLOUR, shape="diamond"),
    DataSplit.VALIDATION: Style(TEAL, shape="square"),
    DataSplit.TEST: Style(BROWN, shape="square", dashed=True, width=2),
}
EARLY_STOP_STYLE = Style(RED, width=2, dashed=True)
_PINNED_MARKER_COUNT = 9
_MAX_DECADE_COUNT = 12  # of a logarithmic axis
_END_LABEL_GAP = 0.075  # between two labels, as a fraction of the chart's height

# Where curves are named. A run that is also drawn in another panel needs the legend.
type Labelling = Literal["legend", "ends", "none"]


@dataclass(frozen=True)
class Curve:
    """One quantity at each record of a run, or of several runs with different seeds."""

    label: str
    style: Style
    x: Array
    values: Array  # (records, runs); several runs are drawn as their median, in a band
    diverging_mask: Mask  # the runs that must not set the scale for the others
    divergence_note: str = ""  # the annotation at the point of divergence
    rate_change_positions: tuple[float, ...] = ()  # where along x the learning rate was changed
    discarded_tail: Curve | None = None  # the records that early stopping rolled back

    @staticmethod
    def from_result(
        result: RunResult, values: Array, style: Style, progress_unit: str, label: str = ""
    ) -> Curve:
        """Return the curve of `values`, which has a row for each record of `result`."""
        run = result.run
        note = ""
        if is_at_least_half(run.diverged):
            is_single_run = len(run.stop_steps) == 1
            note = f"diverged at step {run.stop_steps[0]:,}" if is_single_run else "diverged"
        table = np.reshape(values, (len(run.steps), -1))
        x = result.compute_progress(progress_unit)
        rate_changes = tuple(x[np.isin(run.steps, result.config.rate_change_steps)].tolist())
        return Curve(
            label or result.label, style, x, table, result.diverging_mask, note, rate_changes
        )

    @staticmethod
    def from_split_losses(
        result: RunResult, split: DataSplit, style: Style, progress_unit: str, label: str = ""
    ) -> Curve:
        """Return the loss curve on `split`, with the tail that early stopping discarded, if any."""
        curve = Curve.from_result(
            result, result.losses_by_split[split], style, progress_unit, label
        )
        full_result = result.before_rollback
        if not (
            full_result and result.config.run_count == 1 and split in full_result.losses_by_split
        ):
            return curve
        is_discarded = full_result.compute_progress(progress_unit) > curve.x[-1]
        x = np.append(curve.x[-1], full_result.compute_progress(progress_unit)[is_discarded])
        values = np.vstack([curve.values[-1], full_result.losses_by_split[split][is_discarded]])
        return replace(curve, discarded_tail=replace(curve, x=x, values=values))

    def format_record_label(self, timeline: Timeline, record: int) -> str:
        """Return the curve's label and its progress at index `record`, for a tooltip."""
        return f"{self.label} · {timeline.format_position(self.x[record])}"

    def compute_quantiles(self) -> Array:
        """Return the 10th, 50th and 90th percentiles over runs, with shape `(3, records)`."""
        if self.values.shape[1] == 1:
            return np.tile(self.values.T, (3, 1))
        bounded = np.nan_to_num(self.values, nan=MAX_AXIS_MAGNITUDE).clip(
            -MAX_AXIS_MAGNITUDE, MAX_AXIS_MAGNITUDE
        )
        return np.asarray(np.percentile(bounded, [10, 50, 90], axis=1))


def assign_run_styles(results: Sequence[RunResult]) -> list[Style]:
    """Return a style for each of `results`, coloured by its optimizer or activation."""
    return assign_family_styles(result.config.style_family for result in results)


def build_loss_curves(results: Sequence[RunResult], progress_unit: str) -> list[Curve]:
    """Return the loss curve of each of `results` on its evaluation split."""
    pairs = zip(results, assign_run_styles(results), strict=True)
    return [
        Curve.from_split_losses(result, result.evaluation_split, style, progress_unit)
        for result, style in pairs
    ]


def build_pinned_curves[S: SharedSettings](
    pinned: ExperimentResult[S] | None, progress_unit: str, current_result: RunResult
) -> list[Curve]:
    """Return each pinned run's loss, on the evaluation split shared with `current_result`."""
    if pinned is None:
        return []
    split = choose_evaluation_split(
        pinned.main_result.losses_by_split.keys() & current_result.losses_by_split.keys()
    )
    is_only_loss = not (current_result.has_evaluation_set or pinned.main_result.has_evaluation_set)
    curves = []
    for result, style in zip(pinned.run_results, assign_pinned_styles(pinned), strict=True):
        name = result.label if len(pinned.run_results) > 1 else ""
        quantity = "" if is_only_loss else f"{split} loss"
        curves.append(
            _build_pinned_curve(
                result, result.losses_by_split[split], style, progress_unit, name, quantity
            )
        )
    return curves


def build_split_curves[S: SharedSettings](
    result: RunResult, pinned: ExperimentResult[S] | None, progress_unit: str
) -> list[Curve]:
    """Return the training and evaluation loss curves of `result`, followed by those of `pinned`."""
    curves = [
        Curve.from_split_losses(
            result, split, SPLIT_STYLES[split], progress_unit, f"{split.capitalize()} loss"
        )
        for split in dict.fromkeys((DataSplit.TRAINING, result.evaluation_split))
    ]
    pinned_curves = build_pinned_curves(pinned, progress_unit, result)
    if pinned and len(pinned_curves) == 1:
        main = pinned.main_result
        if len(main.losses_by_split.keys() & result.losses_by_split.keys()) > 1:
            training = _build_pinned_curve(
                main, main.losses, PINNED_STYLE, progress_unit, "", "training loss"
            )
            pinned_curves = [training, replace(pinned_curves[0], style=PINNED_TEST_STYLE)]
    return curves + pinned_curves


def assign_pinned_styles[S: SharedSettings](pinned: ExperimentResult[S]) -> list[Style]:
    """Return a dashed style for each run of `pinned`. Several runs keep their own colours."""
    if len(pinned.run_results) == 1:
        return [PINNED_STYLE]
    return [
        PINNED_STYLE.copy_with(colour=style.colour, shape=style.shape)
        for style in assign_run_styles(pinned.run_results)
    ]


def draw_pinned_fit(panel: Panel, x: Array, y: Array, style: Style, run_name: str = "") -> None:
    """Draw a pinned run's fit, with markers that tell it from the dashed true curve."""
    marker_style = style.copy_with(size=60, width=1.5)
    panel.draw_line(x, y, style)
    indices = np.linspace(0, len(x) - 1, _PINNED_MARKER_COUNT).round().astype(int)
    panel.draw_dots(x[indices], y[indices], marker_style)
    panel.scene.add_legend_entry(
        f"Pinned fit ({run_name})" if run_name else "Pinned fit", marker_style
    )


def _build_pinned_curve(
    result: RunResult, values: Array, style: Style, progress_unit: str, name: str, quantity: str
) -> Curve:
    """Return the median of `values` over runs, labelled as pinned."""
    details = [name, quantity, "median" if result.config.run_count > 1 else ""]
    label = f"Pinned ({', '.join(filter(None, details))})" if any(details) else "Pinned"
    curve = Curve.from_result(result, values, style, progress_unit, label)
    median, diverging = (
        curve.compute_quantiles()[1][:, None],
        np.array([is_at_least_half(curve.diverging_mask)]),
    )
    note = curve.divergence_note and "pinned run diverged"
    return replace(curve, values=median, diverging_mask=diverging, divergence_note=note)


def collect_axis_values(curves: Sequence[Curve]) -> Array:
    """Return the values that the y axis must cover: initial values, and all of each stable run.

    If every run diverges, all values are returned.
    """
    stable = [
        replace(curve, values=curve.values[:, ~curve.diverging_mask]).compute_quantiles()
        for curve in curves
        if not curve.diverging_mask.all()
    ]
    others = [
        curve.compute_quantiles()[:, :1] if stable else curve.compute_quantiles()
        for curve in curves
    ]
    quantiles = [*others, *stable]
    return np.concatenate([values.ravel() for values in quantiles])


@np.errstate(all="ignore")
def compute_loss_axis_decades(results: Sequence[RunResult]) -> int:
    """Return how many decades the loss axis needs to reach just below the evaluation loss.

    Without this limit, a training loss near zero would flatten the evaluation curve.
    """
    if not results[0].has_evaluation_set:
        return _MAX_DECADE_COUNT
    reduction_factor = max(
        np.median(result.losses[0]) / np.median(result.evaluation_losses, axis=1).min()
        for result in results
    )
    return int(np.clip(np.nan_to_num(np.log10(reduction_factor)) + 2, 3, _MAX_DECADE_COUNT))


def draw_curves_panel(
    scene: Scene,
    box: Box,
    title: str,
    quantity: str | Axis,
    timeline: Timeline,
    curves: Sequence[Curve],
    *,
    level: tuple[float, str] | None = None,
    allows_log_axis: bool = True,
    max_decade_count: int = _MAX_DECADE_COUNT,
    labelling: Labelling = "legend",
) -> Panel:
    """Add a panel that plots `curves` against `timeline`, and return it.

    `quantity` is the y axis, or its title. `level` is the value and label of a horizontal line.
    `allows_log_axis` allows a logarithmic axis of up to `max_decade_count` decades.
    """
    discarded_tails = [curve.discarded_tail for curve in curves if curve.discarded_tail]
    axis_values = collect_axis_values([*curves, *discarded_tails])
    if (
        level
        and timeline.has_started
        and (not allows_log_axis or level[0] > 1e-9 * np.nanmax(axis_values, initial=0))
    ):
        axis_values = np.append(axis_values, level[0])
    else:
        level = None
    if isinstance(quantity, Axis):
        y = quantity
    else:
        y = (
            Axis.from_magnitudes(quantity, axis_values, max_decade_count)
            if allows_log_axis
            else Axis.from_values(quantity, axis_values)
        )
    x = timeline.build_axis(max(curve.x[-1] for curve in (*curves, *discarded_tails)))
    panel = scene.add_panel(box, title, x, y)
    if scene.is_layout_pass:
        return panel
    x, y = panel.x, panel.y
    if level:
        panel.draw_line([x.low, x.high], level[0], GUIDE_STYLE)
        if level[1]:
            scene.add_legend_entry(level[1], GUIDE_STYLE)
    if y.is_log and (axis_values < y.low).any():
        panel.draw_halo_label(
            0, 0, "cut off below here", colour=MUTED_COLOUR, align="left", dx=8, dy=-11, font=12
        )
    for position in curves[0].rate_change_positions:
        panel.draw_line(position, [y.low, y.high], GUIDE_STYLE)
    if labelling != "none" and curves[0].rate_change_positions:
        scene.add_legend_entry(
            "New learning rate", GUIDE_STYLE.copy_with(shape="M0,-1V1", hollow=True)
        )
    if discarded_tails:
        _draw_early_stops(panel, discarded_tails, is_labelled=labelling != "none")
    # The main run goes on top.
    for curve in reversed(curves):
        _draw_curve(panel, timeline, curve)
    if labelling == "ends" and not scene.sweep_context:  # a sweep's last panel shares the legend
        _draw_end_labels(panel, curves)
    for curve in curves:
        _add_curve_texts(panel, timeline, curve, labelling)
    return panel


def _add_curve_texts(panel: Panel, timeline: Timeline, curve: Curve, labelling: Labelling) -> None:
    """Add the description of `curve`, its narration, and any legend entry."""
    scene, tail = panel.scene, curve.discarded_tail
    x, median = curve.x, curve.compute_quantiles()[1]
    subject = curve.label if labelling == "ends" else f"{panel.y.quantity} of {curve.label}"
    values = [format_number(value) for value in median[timeline.find_record_indices(x)]]
    prefix = (
        f"{curve.label}:" if scene.sweep_context else f"{curve.label}: {panel.y.quantity.lower()}"
    )
    readouts = [f"{prefix} {value}" for value in values]
    if (seed_count := curve.values.shape[1]) > 1:
        subject += f", as the median of {seed_count} runs,"
    if labelling != "none":
        scene.narrations.append([f"{subject} is {value}." for value in values])
        if scene.sweep_context:
            scene.add_legend_entry(readouts, curve.style)
        elif labelling == "legend":  # the final value is in the sentence below the chart
            scene.add_legend_entry([*readouts[:-1], curve.label], curve.style)
    if tail:
        x, median = np.append(x, tail.x), np.append(median, tail.values[:, 0])
    scene.observations.append(
        f"{subject} starts at {format_number(median[0])}, and diverges."
        if curve.divergence_note
        else describe_trend(subject, median, lambda i: timeline.format_position(x[i]).lower())
    )
    if seed_count > 1 and not curve.divergence_note:
        low, high = map(format_number, (curve.values[-1].min(), curve.values[-1].max()))
        scene.observations.append(f"Those runs end between {low} and {high}.")


def _draw_end_labels(panel: Panel, curves: Sequence[Curve]) -> None:
    """Draw each curve's label beside its end, moving labels apart where they would overlap."""
    gap, labels = _END_LABEL_GAP / (panel.box[3] - panel.box[1]), []
    for curve in (curve.discarded_tail or curve for curve in curves):
        us = panel.x.normalise_values(curve.x).clip(0, 1)
        vs = np.nan_to_num(panel.y.normalise_values(curve.compute_quantiles()[1]), nan=1).clip(0, 1)
        # The label extends to the left, so it goes below a curve that is still falling.
        is_falling = np.interp(us[-1] - 0.3, us, vs) > vs[-1] + gap / 2
        labels.append((vs[-1] + gap * (-0.4 if is_falling else 0.6), float(us[-1]), curve))
    labels.sort(key=itemgetter(0), reverse=True)
    v = 1 + gap / 2
    for rank, (preferred_v, u, curve) in enumerate(labels):
        v = max(min(preferred_v, v - gap), (len(labels) - rank - 0.6) * gap)  # room for the rest
        align, dx = ("right", -12) if u > 0.5 else ("left", 12)
        panel.draw_halo_label(u, v, curve.label, curve.style.colour, align=align, dx=dx)


def _draw_early_stops(panel: Panel, discarded_tails: Sequence[Curve], is_labelled: bool) -> None:
    stops = sorted({float(curve.x[0]) for curve in discarded_tails})
    for curve in discarded_tails:
        panel.draw_line(curve.x, curve.values[:, 0], curve.style.copy_with(width=1.8, opacity=0.55))
    for stop in stops:
        panel.draw_line(stop, [panel.y.low, panel.y.high], EARLY_STOP_STYLE)
    if is_labelled:
        u = float(panel.x.normalise_values(stops[0]))
        align, dx = ("right", -6) if u > 0.5 else ("left", 6)
        panel.draw_halo_label(u, 0.5 if u > 0.5 else 0.96, "Early stop", RED, align=align, dx=dx)


def _draw_curve(panel: Panel, timeline: Timeline, curve: Curve) -> None:
    low, median, high = curve.compute_quantiles()
    reversal_count = np.count_nonzero(np.diff(median[1:] > median[:-1]))
    # The spikes of a noisy curve would merge at the default line width.
    style = curve.style.copy_with(width=1.3) if reversal_count > 150 else curve.style
    if curve.values.shape[1] > 1:
        panel.draw_band(curve.x, low, high, style)
    if curve.x[-1] > timeline.frame_positions[-1]:  # a pinned run may be the longer one
        panel.draw_line(curve.x, median, style)
    else:
        panel.draw_trail(curve.x, median, timeline.find_first_frames(curve.x), style)
    record_indices = timeline.find_record_indices(curve.x)
    panel.draw_dots(
        curve.x[record_indices, None],
        median[record_indices, None],
        style.copy_with(size=110, width=2),
    )
    panel.add_tooltips(
        curve.x,
        median,
        lambda i: f"{curve.format_record_label(timeline, i)} · {format_number(median[i], 5)}",
    )
    if curve.divergence_note:
        mark_divergence(panel, curve.x, median, style, curve.divergence_note)


def mark_divergence(panel: Panel, x: Array, y: Array, style: Style, label: str) -> None:
    """Draw a cross and `label` at the last point of the line (`x`, `y`) that is inside `panel`."""
    us, vs, _ = clip_polyline(panel.x.normalise_values(x), panel.y.normalise_values(y))
    visible_indices = np.flatnonzero(~np.isnan(us + vs))
    if not len(visible_indices) or panel.height_function:
        return
    u, v = (
        float(us[visible_indices[-1]]),
        min(float(vs[visible_indices[-1]]), 0.98),
    )  # clear of the title
    panel.draw_marker(u, v, DIVERGENCE_STYLE.copy_with(colour=style.colour))
    panel.draw_annotation(u, v, label, style.colour)
