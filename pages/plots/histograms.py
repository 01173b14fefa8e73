"""Plot histograms of each hidden layer's activations and gradients during training."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from engine.arrays import Array, Indices
from engine.formatting import format_number
from engine.inspection import compute_hidden_values
from pages.charts.axes import Axis
from pages.charts.palette import TEXT_ONLY_STYLE
from pages.charts.scene import Scene
from pages.experiments.results import RunResult

from .curves import assign_run_styles
from .descriptions import list_values
from .scatter import sample_row_indices
from .timeline import Timeline

_BIN_COUNT, _MAX_LAYER_COUNT = 24, 5
_MAX_ROW_COUNT, _MAX_VALUE_COUNT = 200, 20_000  # values are units × rows, per frame and network
_MAX_DECADE_COUNT = 12


@np.errstate(all="ignore")
def draw_histograms(
    scene: Scene,
    left: float,
    timeline: Timeline,
    results: Sequence[RunResult],
    seed_indices: Sequence[int],
) -> None:
    """Add a column of two histograms per hidden layer, to the right of the chart fraction `left`.

    Each of `results` is drawn as one outline, using its run at the matching `seed_indices` item.
    """
    depth = max(len(result.model.problem.network.hidden) for result in results)
    if depth == 0:
        scene.add_panel((left, 0, 1, 1), "There is no hidden layer", framed=False)
        return
    layers = np.unique(
        np.linspace(0, depth - 1, min(depth, _MAX_LAYER_COUNT)).round().astype(int)
    ).tolist()
    if len(layers) < depth:
        scene.add_legend_entry(f"{len(layers)} of {depth} layers", TEXT_ONLY_STYLE)
    unit_count = max(sum(result.model.problem.network.hidden) for result in results)
    rows = sample_row_indices(
        results[0].model.problem.n_rows,
        max(10, min(_MAX_ROW_COUNT, _MAX_VALUE_COUNT // unit_count)),
    )
    scene.add_legend_entry(
        f"Histograms: all units, on {len(rows)} training points", TEXT_ONLY_STYLE
    )

    samplers = [
        partial(_compute_layer_values, result, seed_index, rows, layers)
        for result, seed_index in zip(results, seed_indices, strict=True)
    ]
    axes = _build_shared_axes(
        [
            sample(record)
            for sample, result in zip(samplers, results, strict=True)
            for record in _select_axis_records(result)
        ]
    )
    width = (1 - left) / len(layers)
    panels = {}
    for column, layer in enumerate(layers):
        for row, axis in enumerate(axes):
            box = left + column * width, row / 2, left + (column + 1) * width, (row + 1) / 2
            panels[layer, row] = scene.add_panel(
                box, f"Layer {layer + 1}", axis, Axis("", 0, 1.05, explicit_ticks=()), grid=False
            )

    if scene.is_layout_pass:
        return
    for sample, result, style in zip(samplers, results, assign_run_styles(results), strict=True):
        heights: dict[tuple[int, int], list[Array]] = defaultdict(list)
        records, frames = timeline.find_distinct_records(result)
        for record in records.tolist():
            for key, values in sample(record).items():
                heights[key].append(_compute_bin_heights(panels[key].x, values))
        scene.observations += _describe_histograms(result.label, sample(int(records[-1])))
        for key, record_heights in heights.items():
            outline = np.pad(np.array(record_heights)[frames].repeat(2, axis=1), ((0, 0), (1, 1)))
            panels[key].draw_line(
                _compute_bin_edges(panels[key].x).repeat(2), outline, style.copy_with(width=1.8)
            )


def _describe_histograms(label: str, values: dict[tuple[int, int], Array]) -> list[str]:
    """Return sentences with the median size of each layer's activations, and of its gradients."""
    titles = f"Median size of the activations of {label}", f"Median size of ∂L/∂z of {label}"
    layers = sorted({layer for layer, _ in values})
    return [
        list_values(
            title,
            [f"layer {layer + 1}" for layer in layers],
            [format_number(np.median(np.abs(values[layer, row])), 2) for layer in layers],
        )
        for row, title in enumerate(titles)
        if layers
    ]


def _select_axis_records(result: RunResult) -> tuple[int, ...]:
    """Return the records that set the axes: the first, and the last unless a run diverged."""
    return (0,) if result.run.diverged.any() else (0, -1)


def _compute_layer_values(
    result: RunResult, seed_index: int, rows: Indices, layers: list[int], record: int
) -> dict[tuple[int, int], Array]:
    """Return the activations at key (layer, 0) and the gradient magnitudes at key (layer, 1)."""
    problem = result.model.problem
    sample = problem.replace_data(problem.x[rows], problem.y[rows])
    values = {}
    for layer, (a, delta) in enumerate(
        compute_hidden_values(sample, result.run.params[record, seed_index])
    ):
        if layer in layers:
            values[layer, 0], values[layer, 1] = a[0], np.abs(delta[0])
    return values


def _build_shared_axes(samples: list[dict[tuple[int, int], Array]]) -> tuple[Axis, Axis]:
    """Return the activation and gradient axes that all layers share. Outliers are excluded."""
    activations, magnitudes = (
        [
            values
            for sample in samples
            for (_, sample_row), values in sample.items()
            if sample_row == row
        ]
        for row in (0, 1)
    )
    ranges = [np.quantile(values, [0.02, 0.98]) for values in activations]
    positive = [
        kept for values in magnitudes if len(kept := values[(values > 0) & np.isfinite(values)])
    ]
    lows, highs = np.transpose(
        [np.quantile(values, [0.05, 0.99]) for values in positive] or [np.array([0.1, 1])]
    ).astype(float)
    low = max(lows.min(), highs.max() / 10**_MAX_DECADE_COUNT)
    return Axis.from_values("Activation", ranges), Axis(
        "Size of ∂L/∂z", low / 5, highs.max() * 5, is_log=True
    )


def _compute_bin_edges(axis: Axis) -> Array:
    if axis.is_log:
        return np.geomspace(axis.low, axis.high, _BIN_COUNT + 1)
    return np.linspace(axis.low, axis.high, _BIN_COUNT + 1)


def _compute_bin_heights(axis: Axis, values: Array) -> Array:
    """Return bin counts scaled to a maximum of 1. Values outside `axis` count in the end bins."""
    positions = axis.normalise_values(values[~np.isnan(values)])
    counts = np.bincount(
        np.clip(positions * _BIN_COUNT, 0, _BIN_COUNT - 1).astype(int), minlength=_BIN_COUNT
    )
    return counts / counts.max(initial=1)
