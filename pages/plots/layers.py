"""Plot the size of each layer's gradient and activations against the layer's number."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.formatting import format_count, format_number
from engine.inspection import compute_gradient_rms, compute_hidden_values
from engine.problem import Problem
from pages.charts.axes import Axis
from pages.charts.palette import GUIDE_STYLE, TEXT_ONLY_STYLE
from pages.charts.scene import Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import RunResult

from .curves import assign_run_styles
from .scatter import sample_row_indices
from .timeline import Timeline

_MAX_DECADE_COUNT = 50  # thirty sigmoid layers shrink a gradient by about 25 decades
_MAX_BATCHED_PARAM_COUNT = 10_000
# This subsample estimates the layer statistics in about a tenth of the time.
_MAX_ROW_COUNT, _MAX_SEED_COUNT = 200, 5


def draw_layer_statistics(
    scene: Scene, left: float, timeline: Timeline, results: Sequence[RunResult]
) -> None:
    """Draw the gradient RMS and the activation spread by layer, from `left` to the right edge."""
    run_count, row_count = results[0].config.run_count, results[0].model.problem.n_rows
    seed_count = min(run_count, _MAX_SEED_COUNT)
    rows = sample_row_indices(row_count, _MAX_ROW_COUNT)
    gradients, spreads = [], []
    for result in results:
        problem = result.model.problem
        # In float32, a vanishing spread would be lost in rounding error.
        sample = problem.replace_data(problem.x[rows].astype(float), problem.y[rows])
        records, frames = timeline.find_distinct_records(result)
        record_gradients, record_spreads = zip(
            *(
                _compute_layer_statistics(sample, result.run.params[record, :seed_count])
                for record in records
            ),
            strict=True,
        )
        gradients.append(np.array(record_gradients)[frames])
        spreads.append(np.array(record_spreads)[frames])
    scene.add_legend_entry("Faint: at the start", GUIDE_STYLE)
    if run_count > 1 and (seed_count < run_count or len(rows) < row_count):
        sample_label = (
            f"Layers: median of {format_count(seed_count, 'seed')}, on {len(rows)} training points"
        )
        scene.add_legend_entry(sample_label, TEXT_ONLY_STYLE)
    elif len(rows) < row_count:
        scene.add_legend_entry(f"Layers: on {len(rows)} training points", TEXT_ONLY_STYLE)
    middle = (1 + left) / 2
    _draw_layer_panel(
        scene, (left, 0, middle, 1), "Gradient size", "Root mean square", results, gradients
    )
    _draw_layer_panel(
        scene, (middle, 0, 1, 1), "Spread of activations", "Standard deviation", results, spreads
    )


@np.errstate(all="ignore")
def _compute_layer_statistics(problem: Problem, params: Array) -> tuple[Array, Array]:
    """Return each layer's gradient RMS and output standard deviation, as medians over seeds."""
    # A gradient stores every layer's outputs, so process a large network one seed at a time.
    groups = params[:, None] if problem.n_params > _MAX_BATCHED_PARAM_COUNT else params[None]
    gradients = np.vstack([compute_gradient_rms(problem, group) for group in groups])
    spreads = np.hstack(
        [
            np.reshape(
                [a.std(axis=-1).mean(axis=-1) for a, _ in compute_hidden_values(problem, group)],
                (-1, len(group)),
            )
            for group in groups
        ]
    )
    return np.median(gradients, axis=0), np.median(spreads, axis=1)


def _draw_layer_panel(
    scene: Scene,
    box: Box,
    title: str,
    quantity: str,
    results: Sequence[RunResult],
    tables: list[Array],
) -> None:
    """Draw `quantity` against the layer number. `tables` has a `(frames, layers)` array per run."""
    x = Axis(
        "Layer, from the input",
        0.5,
        max(1, *(table.shape[1] for table in tables)) + 0.5,
        has_integer_ticks=True,
    )
    pairs = list(zip(results, tables, strict=True))
    # For a diverged run, only the first frame contributes to the axis range.
    range_values = [table[:1] if result.run.diverged.any() else table for result, table in pairs]
    values = np.concatenate([table.ravel() for table in range_values])
    y = Axis.from_magnitudes(quantity, values, _MAX_DECADE_COUNT)
    panel = scene.add_panel(box, title, x, y)
    for (result, table), style in zip(pairs, assign_run_styles(results), strict=True):
        layers = np.arange(1, table.shape[1] + 1)
        panel.draw_line(layers, table[0], style.copy_with(width=1.2, dashed=True, opacity=0.6))
        panel.draw_line(layers, table, style)
        panel.draw_dots(layers, table, style)
        tooltips = [
            f"{result.label} · layer {layer} ends at {format_number(value)}"
            for layer, value in enumerate(table[-1], 1)
        ]
        panel.add_tooltips(layers, table[-1], tooltips)
        if len(layers):
            first, last = (
                [format_number(value, 2) for value in table[[0, -1], layer]] for layer in (0, -1)
            )
            scene.observations.append(
                f"{title} of {result.label}: at the start, {first[0]} in the first layer and "
                f"{last[0]} in the last; at the end, {first[1]} and {last[1]}."
            )
