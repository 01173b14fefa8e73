"""Draw the trained classifier at every decision threshold. Each frame is one threshold."""

import numpy as np

from engine.arrays import Array
from engine.formatting import format_number
from engine.losses import sigmoid
from engine.metrics import ThresholdCounts
from pages.charts.axes import Axis
from pages.charts.palette import GUIDE_STYLE, RED, TEAL, TEXT_ONLY_STYLE, Style, get_series_style
from pages.charts.scene import Playback, Scene, SliderSetting
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult
from pages.plots import classification
from pages.plots.scatter import MAX_DRAWN_POINT_COUNT, sample_row_indices
from pages.text.escaping import truncate_text

from . import model_panels
from .evaluation import RATIO_LABELS, ScoredPoints, compute_log_odds, format_ratio
from .settings import Settings

_DESCRIPTION = (
    "The decision boundary at a threshold, beside its confusion matrix and its point on the ROC "
    "and precision-recall curves."
)
_CURVE_STYLE, _THRESHOLD_STYLE = Style(TEAL), Style(RED, size=150)
_OUTCOME_NAMES = ("true negative", "false positive"), ("false negative", "true positive")
_RATIO_TICKS = (0, "0"), (0.5, "0.5"), (1, "1")


def _build_playback(experiment: ExperimentResult[Settings]) -> Playback:
    """Return a frame for each hundredth. A quiz or a sweep has only the current threshold."""
    threshold = experiment.settings.threshold
    if experiment.sweep_context or len(experiment.main_result.run.steps) == 1:
        return Playback("threshold", (threshold,))
    thresholds = np.arange(1, 100) / 100
    frame = int(np.abs(thresholds - threshold).argmin())
    thresholds[frame] = threshold
    slider = SliderSetting("threshold", frame)
    return Playback(
        "threshold", tuple(thresholds.tolist()), slider_label="Threshold", slider_setting=slider
    )


@np.errstate(all="ignore")
def draw_threshold_scene(experiment: ExperimentResult[Settings]) -> Scene:
    """Return the scene of a binary classifier's outcomes on the evaluation split."""
    scene = Scene(_DESCRIPTION, _build_playback(experiment), sweep_context=experiment.sweep_context)
    thresholds = np.array(scene.playback.frame_positions)
    points = ScoredPoints.from_experiment(experiment)
    counts, curve = points.count_outcomes(thresholds), points.curve

    _add_readouts(scene, counts)
    _draw_boundary_panel(scene, (0, 0, 0.32, 1), experiment, points, thresholds)
    classification.draw_confusion_panel(
        scene, (0.32, 0, 0.56, 1), experiment.data, counts.confusion_matrices
    )
    for (true_class, predicted_class), name in np.ndenumerate(_OUTCOME_NAMES):
        scene.panels[-1].draw_text(predicted_class, 1 - true_class, str(name), dy=20, font=11)
    _draw_curve_panel(
        scene,
        (0.56, 0, 0.78, 1),
        f"ROC: AUC {_format_area(points.roc_auc)}",
        ("False positive rate", "Recall"),
        np.c_[curve.false_positive_rate, curve.recall],
        np.c_[counts.false_positive_rate, counts.recall],
        chance_line=(0, 1),
    )
    # Each precision holds back to the previous recall, so the area is the average precision.
    steps = np.c_[np.repeat(curve.recall, 2)[1:-1], np.repeat(curve.precision[1:], 2)]
    _draw_curve_panel(
        scene,
        (0.78, 0, 1, 1),
        f"PR: AUC {_format_area(points.average_precision)}",
        ("Recall", "Precision"),
        steps,
        np.c_[counts.recall, counts.precision],
        chance_line=(points.labels.mean(),) * 2,
    )
    scene.add_legend_entry("Guessing", GUIDE_STYLE)
    return scene


def _format_area(area: float) -> str:
    return "n/a" if np.isnan(area) else f"{area:.2f}"


def _add_readouts(scene: Scene, counts: ThresholdCounts) -> None:
    """Add the threshold and its ratios to the legend, the narration and the description."""
    heading = [f"Threshold {format_number(value)}" for value in scene.playback.frame_positions]
    readouts = [
        [f"{label} {format_ratio(ratio)}" for ratio in getattr(counts, name)]
        for name, label in RATIO_LABELS.items()
    ]
    scene.add_legend_entry(heading)
    for texts in readouts:
        scene.add_legend_entry(texts, TEXT_ONLY_STYLE)
    narration = [f"{'. '.join(texts)}." for texts in zip(heading, *readouts, strict=True)]
    scene.narrations.append(narration)
    scene.observations.append(narration[scene.playback.idle_frame])


def _draw_boundary_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    points: ScoredPoints,
    thresholds: Array,
) -> None:
    """Draw `points` and each threshold's boundary. Beyond two features, x is the logit."""
    data, result = experiment.data, experiment.main_result
    coefficients = result.model.compute_coefficients(result.run.final_params)
    rows, logits = sample_row_indices(len(points.labels)), compute_log_odds(thresholds)
    labels, is_hollow = points.labels[rows], np.zeros(len(rows), bool)
    title = f"{data.evaluation_split.capitalize()} points"
    if len(points.labels) > MAX_DRAWN_POINT_COUNT:
        title = f"{len(rows):,} of {len(points.labels):,} {data.evaluation_split} points"
    if len(data.feature_names) == 2:
        panel = model_panels.add_feature_panel(scene, box, title, data)
        classification.draw_class_points(panel, points.x[rows], labels, is_hollow)
        panel.draw_line(
            *model_panels.compute_logit_lines(panel, coefficients, logits), _THRESHOLD_STYLE
        )
        u, v = np.where(coefficients[0, 1:] > 0, 0.97, 0.03)  # the corner with the highest logit
        label = f"Towards {truncate_text(data.class_names[1], 10)}"
        panel.draw_halo_label(u, v, label, RED, align="right" if u > 0.5 else "left", font=12)
    else:
        name, x, (bias, weight) = (
            (data.feature_names[0], points.x[:, 0], coefficients[0])
            if len(data.feature_names) == 1
            else ("Logit z = w·x + b", points.logits, (0, 1))
        )
        panel = model_panels.add_probability_panel(
            scene, box, title, data, Axis.from_values(name, x)
        )
        model_panels.draw_labels(panel, x[rows], labels, is_hollow)
        grid, boundaries = model_panels.sample_axis(panel.x), ((logits - bias) / weight)[:, None]
        panel.draw_line(grid, sigmoid(bias + weight * grid), _CURVE_STYLE)
        panel.draw_line(boundaries, [panel.y.low, panel.y.high], _THRESHOLD_STYLE)
        panel.draw_dots(boundaries, thresholds[:, None], _THRESHOLD_STYLE)
    for index, role in enumerate(("negative", "positive")):
        name = truncate_text(data.class_names[index], 16)
        scene.add_legend_entry(f"{name} ({role})", get_series_style(index))


def _draw_curve_panel(
    scene: Scene,
    box: Box,
    title: str,
    axis_titles: tuple[str, str],
    curve: Array,
    frame_points: Array,
    chance_line: tuple[float, ...],
) -> None:
    """Draw the `(n, 2)` `curve`, with a marker at each frame's row of `frame_points`.

    `chance_line` holds the heights at x = 0 and x = 1 for a classifier that guesses.
    """
    x, y = (Axis(name, -0.04, 1.04, explicit_ticks=_RATIO_TICKS) for name in axis_titles)
    panel = scene.add_panel(box, title, x, y, aspect=1)
    panel.draw_line([0, 1], list(chance_line), GUIDE_STYLE)
    panel.draw_line(curve[:, 0], curve[:, 1], _CURVE_STYLE)
    panel.draw_dots(frame_points[:, :1], frame_points[:, 1:], _THRESHOLD_STYLE)
    scene.observations.append(f"{title}.")
