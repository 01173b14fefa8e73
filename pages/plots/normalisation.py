"""Plot batch normalisation in training mode beside evaluation mode."""

import numpy as np

from engine.arrays import Array, Indices
from engine.formatting import format_number
from engine.inspection import compute_training_mode_losses
from engine.normalisation import EPSILON
from pages.charts.axes import Axis
from pages.charts.palette import FOREGROUND_COLOUR, TEAL, Style
from pages.charts.scene import Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import RunResult

from .curves import Curve, draw_curves_panel
from .timeline import Timeline

_TRAINING_STYLE, _EVALUATION_STYLE = Style(TEAL, shape="square"), Style(FOREGROUND_COLOUR)
_MAX_ROW_COUNT = 256  # unless a single batch has more
_MAX_NORMALISED_MAGNITUDE = 3.0  # of the ẑ axis


def split_into_batches(result: RunResult) -> Indices:
    """Return `(batches, batch size)` distinct training rows, in a fixed random order."""
    rows = np.random.default_rng(0).permutation(result.model.problem.n_rows)
    batch_size = result.config.batch_size
    batch_count = max(1, min(len(rows), _MAX_ROW_COUNT) // batch_size)
    return rows[: batch_count * batch_size].reshape(batch_count, batch_size)


def compute_mode_losses(result: RunResult) -> tuple[Array, Array]:
    """Return each record's loss on the same rows, in training mode and in evaluation mode."""
    problem, params = result.model.problem, result.run.params[:, 0]
    batches = split_into_batches(result)
    training_losses = [
        compute_training_mode_losses(problem.replace_data(problem.x[rows], problem.y[rows]), params)
        for rows in batches
    ]
    sample = problem.replace_data(problem.x[batches.ravel()], problem.y[batches.ravel()])
    return np.mean(training_losses, axis=0), sample.loss(params)


def normalise_first_unit(result: RunResult) -> tuple[Array, Array, Array]:
    """Return the first unit's z, and its ẑ in training mode and in evaluation mode.

    Each is `(records, points)`, for the points of `split_into_batches`.
    """
    problem, params = result.model.problem, result.run.params[:, 0].astype(float)
    w, b = problem.network.unpack(params)[0]
    z = np.einsum("ri,bpi->rbp", w[:, 0], problem.x[split_into_batches(result)]) + b[:, :1, None]
    running_mean, running_variance = (
        params[:, problem.network.parameter_names.index(name), None, None]
        for name in ("mean1[1]", "variance1[1]")
    )
    training = (z - z.mean(-1, keepdims=True)) / np.sqrt(z.var(-1, keepdims=True) + EPSILON)
    evaluation = (z - running_mean) / np.sqrt(running_variance + EPSILON)
    shape = len(params), -1
    return z.reshape(shape), training.reshape(shape), evaluation.reshape(shape)


@np.errstate(all="ignore")
def draw_modes(scene: Scene, left: float, timeline: Timeline, result: RunResult) -> None:
    """Draw the loss and the first unit of `result` in both modes, to the right of `left`."""
    training_losses, evaluation_losses = compute_mode_losses(result)
    curves = [
        Curve.from_result(result, training_losses, _TRAINING_STYLE, "steps", "Training mode"),
        Curve.from_result(result, evaluation_losses, _EVALUATION_STYLE, "steps", "Evaluation mode"),
    ]
    middle = (1 + left) / 2
    _draw_unit_panel(scene, (middle, 0, 1, 1), timeline, result)
    draw_curves_panel(scene, (left, 0, middle, 1), "Loss in each mode", "Loss", timeline, curves)


def _draw_unit_panel(scene: Scene, box: Box, timeline: Timeline, result: RunResult) -> None:
    """Draw ẑ against z: a dot for each point in training mode, and a line for evaluation mode."""
    records = timeline.find_result_records(result)
    z, training, evaluation = (
        values[records, :_MAX_ROW_COUNT] for values in normalise_first_unit(result)
    )
    panel = scene.add_panel(
        box,
        "One unit of layer 1",
        Axis.from_values("z, before normalisation", z[:1] if result.run.diverged.any() else z),
        Axis("ẑ, after normalisation", -_MAX_NORMALISED_MAGNITUDE, _MAX_NORMALISED_MAGNITUDE),
    )
    ends = np.column_stack([z.argmin(axis=1), z.argmax(axis=1)])
    panel.draw_dots(z, training, _TRAINING_STYLE.copy_with(size=22, opacity=0.7))
    line = np.take_along_axis(z, ends, 1), np.take_along_axis(evaluation, ends, 1)
    panel.draw_line(*line, _EVALUATION_STYLE)
    panel.draw_dots(*line, _EVALUATION_STYLE)
    low, high = (format_number(value, 2) for value in (training[-1].min(), training[-1].max()))
    difference = format_number(np.abs(training[-1] - evaluation[-1]).mean(), 2)
    scene.observations.append(
        f"In training mode, the first unit's normalised value ranges from {low} to {high}. On "
        f"average, it differs by {difference} from its value in evaluation mode."
    )
