"""Draw this topic's scenes from its results."""

import numpy as np

from engine.arrays import Array
from engine.losses import softmax
from pages.charts.axes import Axis
from pages.charts.palette import (
    FOREGROUND_COLOUR,
    GUIDE_STYLE,
    MUTED_COLOUR,
    NEGATIVE_COLOUR,
    PINNED_STYLE,
    POSITIVE_COLOUR,
    TEXT_ONLY_STYLE,
    Style,
    get_series_style,
)
from pages.charts.raster import build_alpha_palette, compute_palette_indices, encode_indexed_png
from pages.charts.scene import NO_TARGET, Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult
from pages.plots import classification
from pages.plots.backprop import build_backprop_scene
from pages.plots.classification import build_grid_points, format_frame_accuracies
from pages.plots.curves import build_split_curves, draw_curves_panel
from pages.plots.descriptions import describe_unit_map
from pages.plots.histograms import draw_histograms
from pages.plots.networks import UNIT_BOX_CELL_COUNT, NetworkDiagram, NetworkLabels
from pages.plots.scatter import add_sample_size_legend, sample_row_indices
from pages.plots.timeline import Timeline

from .settings import INPUT_FEATURES, MAX_CLASS_COUNT, Settings
from .training import append_added_points

_UNIT_MAP_PALETTE = build_alpha_palette(
    [
        *(get_series_style(i).colour for i in range(MAX_CLASS_COUNT)),
        NEGATIVE_COLOUR,
        POSITIVE_COLOUR,
    ],
    max_opacity=0.8,
)
_NEGATIVE_COLOUR_INDEX = MAX_CLASS_COUNT  # the positive colour has the next index


def get_network_labels(experiment: ExperimentResult[Settings]) -> NetworkLabels:
    """Return the network's input labels (the features) and output labels (the classes)."""
    return NetworkLabels(
        [INPUT_FEATURES[name].label for name in experiment.settings.features],
        experiment.data.class_names,
    )


@np.errstate(all="ignore")
def draw_network(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    params: Array,
    detail_panel: Panel,
) -> None:
    """Draw the network with a map of each unit's output. Hovering shows it in `detail_panel`."""
    if scene.is_layout_pass:
        return
    diagram = NetworkDiagram(scene, box, experiment, params, get_network_labels(experiment))
    outputs = diagram.compute_unit_outputs(
        experiment.main_result.model.transform_inputs(_compute_cell_centres(detail_panel))
    )
    class_count = len(experiment.data.class_names)
    probabilities = np.moveaxis(softmax(np.stack(outputs[-class_count:], axis=-1)), -1, 0)
    diagram.add_targets([*outputs[:-class_count], *probabilities])
    diagram.describe_first_layer(outputs, describe_unit_map)

    frames = np.zeros((len(params), diagram.layout.height, diagram.layout.width), np.uint8)
    for unit, values in zip(diagram.units, outputs, strict=True):
        title = unit.name
        if unit.layer == len(diagram.visible_units) - 1:
            palette_indices, title = (
                compute_palette_indices(unit.unit_index, probabilities[unit.unit_index]),
                f"Probability of {unit.name}",
            )
        else:  # scaled to ±1 in each frame
            magnitudes = np.abs(values)
            palette_indices = compute_palette_indices(
                _NEGATIVE_COLOUR_INDEX + (values > 0),
                magnitudes / magnitudes.max(axis=1, keepdims=True),
            )
        left, bottom, right, top = map(int, unit.corners)
        # Pad with the edge cells; otherwise the enlarged map fades at its edges.
        padded = np.pad(
            palette_indices.reshape(-1, UNIT_BOX_CELL_COUNT, UNIT_BOX_CELL_COUNT),
            ((0, 0), (1, 1), (1, 1)),
            "edge",
        )
        frames[:, bottom - 1 : top + 1, left - 1 : right + 1] = padded
        with scene.restrict_to_focus(unit.focus_id):
            detail_panel.draw_title(title)
    diagram.panel.draw_image(
        [encode_indexed_png(frame, _UNIT_MAP_PALETTE) for frame in frames], is_zoomable=True
    )


def _compute_cell_centres(panel: Panel) -> Array:
    """Return the centres of a unit map's cells, so that the enlarged map aligns with `panel`."""
    x, y = panel.x, panel.y
    half_x, half_y = (
        (x.high - x.low) / UNIT_BOX_CELL_COUNT / 2,
        (y.high - y.low) / UNIT_BOX_CELL_COUNT / 2,
    )
    return build_grid_points(
        Axis("", x.low + half_x, x.high - half_x),
        Axis("", y.low + half_y, y.high - half_y),
        UNIT_BOX_CELL_COUNT,
    )


PROBE_STYLE = Style(FOREGROUND_COLOUR, shape="M-1,0H1M0,-1V1", hollow=True, size=420, width=3)
ADDED_POINT_STYLE = Style(FOREGROUND_COLOUR, shape="square", hollow=True, size=330, width=1.6)
_MESH_LINE_COUNT, _MESH_POINT_COUNT = 9, 25
_MAX_RING_COUNT = 250  # more would hide the points, and slow the player
_DESCRIPTIONS = {
    "regions": "The decision regions under the points, beside the loss by epoch.",
    "network": "The network, with a map in each unit, beside the decision regions and the loss.",
    "histograms": "The decision regions, the loss, and histograms of each hidden layer.",
    "bend": "The decision regions, the points as the last hidden layer sees them, and the loss.",
}
# The boxes of the decision regions panel and of the loss panel.
_BOXES_BY_VIEW: dict[str, tuple[Box, Box]] = {
    "regions": ((0, 0, 0.56, 1), (0.56, 0, 1, 1)),
    "network": ((0.39, 0, 0.71, 1), (0.71, 0, 1, 1)),
    "histograms": ((0, 0, 0.3, 0.55), (0, 0.55, 0.3, 1)),
    "bend": ((0, 0, 0.37, 1), (0.74, 0, 1, 1)),
}


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the scene of the selected view, with `pinned` drawn for comparison."""
    settings, main_result = experiment.settings, experiment.main_result
    if settings.view == "backprop":
        return build_backprop_scene(
            experiment, get_network_labels(experiment), experiment.settings.backprop_example
        )
    timeline = Timeline.from_results([main_result], "epochs", experiment.sweep_context)
    params = timeline.get_frame_params(main_result)
    scene = timeline.create_scene(_DESCRIPTIONS[settings.view], experiment.run_results)

    regions_box, loss_box = _BOXES_BY_VIEW[settings.view]
    panel = _draw_regions_panel(scene, regions_box, experiment, params, pinned)
    if settings.view == "network":
        draw_network(scene, (0, 0, 0.39, 1), experiment, params, panel)
    elif settings.view == "histograms":
        draw_histograms(scene, 0.3, timeline, [main_result], [0])
    elif settings.view == "bend":
        _draw_hidden_space_panel(scene, (0.37, 0, 0.74, 1), experiment, params, panel)

    title = "Weighted cross-entropy" if settings.class_weights else "Cross-entropy"
    curves = build_split_curves(main_result, pinned, "epochs")
    draw_curves_panel(scene, loss_box, title, "Loss", timeline, curves, labelling="ends")
    return scene


@np.errstate(all="ignore")
def _draw_regions_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    params: Array,
    pinned: ExperimentResult[Settings] | None,
) -> Panel:
    """Draw the decision regions for each frame of `params` under the points; return the panel."""
    settings, model, data = experiment.settings, experiment.main_result.model, experiment.data
    x, y = classification.build_feature_axes(append_added_points(settings, data))
    title = format_frame_accuracies(experiment.main_result, params)
    if settings.view == "histograms":  # the panel is too narrow for the accuracies
        scene.add_legend_entry(title, TEXT_ONLY_STYLE)
        title = ["Regions"] * len(title)
    panel = scene.add_panel(
        box, "", x, y, aspect=classification.compute_aspect_ratio(x, y), grid=False
    )
    if scene.is_layout_pass:
        return panel
    x, y = panel.x, panel.y
    with scene.restrict_to_focus(NO_TARGET):  # a hovered unit's map replaces the regions
        panel.draw_title(title)
        classification.draw_decision_regions(
            panel,
            classification.compute_frame_logit_maps(model, params, panel),
            data.class_names,
            settings.show_hard_regions,
        )
    if pinned and _get_data_key(pinned) == _get_data_key(experiment):
        (logits,) = classification.compute_logit_maps(
            pinned.main_result.model, pinned.main_result.run.final_params, x, y, 100
        )
        panel.draw_line(*classification.compute_decision_boundary(logits, x, y), PINNED_STYLE)
        scene.add_legend_entry(
            "Pinned decision boundary", GUIDE_STYLE.copy_with(colour=PINNED_STYLE.colour)
        )

    points, classes, is_unseen = _select_drawn_points(experiment)
    classification.draw_class_points(panel, points, classes, is_unseen)
    classification.add_class_legend(scene, data)
    if settings.show_mistakes:
        is_misclassified = model.predict(params, points).argmax(axis=-1) != classes
        ringed_points = [points[mask][:_MAX_RING_COUNT] for mask in is_misclassified]
        ring_style = (
            classification.MISCLASSIFIED_STYLE.copy_with(size=480)
            if len(points) < 20
            else classification.MISCLASSIFIED_STYLE
        )
        with scene.restrict_to_focus(NO_TARGET):
            panel.draw_dots(
                [frame_points[:, 0] for frame_points in ringed_points],
                [frame_points[:, 1] for frame_points in ringed_points],
                ring_style,
            )
        is_truncated = is_misclassified.sum(axis=1).max() > _MAX_RING_COUNT
        label = f"Wrong (at most {_MAX_RING_COUNT} are marked)" if is_truncated else "Wrong"
        scene.add_legend_entry([label if row.any() else "" for row in is_misclassified], ring_style)
    if added_points := [
        point for point in settings.added_points if point.label < len(data.class_names)
    ]:
        panel.draw_dots(
            [point.x1 for point in added_points],
            [point.x2 for point in added_points],
            ADDED_POINT_STYLE,
        )
        scene.add_legend_entry("Added by you", ADDED_POINT_STYLE)
    if len(settings.probe_point) == 2:
        panel.draw_dots(*settings.probe_point, PROBE_STYLE)
        scene.add_legend_entry("Chosen point", PROBE_STYLE)
    add_sample_size_legend(scene, data)
    return panel


@np.errstate(all="ignore")
def _draw_hidden_space_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    params: Array,
    input_panel: Panel,
) -> None:
    """Draw the points and a square mesh in the space of the last hidden layer's two units.

    The untransformed mesh is drawn in `input_panel`.
    """
    model = experiment.main_result.model
    network = model.problem.network

    def compute_hidden_outputs(points: Array) -> Array:
        inputs = model.transform_inputs(points)
        return np.array([network.compute_layer_outputs(row, inputs)[-2][0].T for row in params])

    line_positions = np.append(np.linspace(0, 1, _MESH_POINT_COUNT), np.nan)
    u, v = (
        grid.ravel() for grid in np.meshgrid(line_positions, np.linspace(0, 1, _MESH_LINE_COUNT))
    )
    low = np.array([input_panel.x.low, input_panel.y.low])
    mesh = low + np.column_stack([np.append(u, v), np.append(v, u)]) * (
        [input_panel.x.high, input_panel.y.high] - low
    )
    mesh_style = Style(MUTED_COLOUR, width=0.9, opacity=0.6)
    input_panel.draw_line(mesh[:, 0], mesh[:, 1], mesh_style)

    points, classes, is_unseen = _select_drawn_points(experiment)
    rows = sample_row_indices(len(points), 300)
    if len(rows) < len(points):
        scene.add_legend_entry(f"Middle panel: {len(rows)} points drawn", TEXT_ONLY_STYLE)
    hidden_points = compute_hidden_outputs(points[rows])
    range_points = hidden_points[:1] if experiment.main_result.run.diverged[0] else hidden_points
    x, y = (Axis.from_values(f"Unit {i + 1}", range_points[..., i], 0.08) for i in (0, 1))
    panel = scene.add_panel(box, "The plane, as the last layer sees it", x, y, grid=False)
    w, b = network.unpack(params)[-1]
    grid_size = classification.FRAME_GRID_SIZE
    logits = w @ classification.build_grid_points(panel.x, panel.y, grid_size).T + b[..., None]
    classification.draw_decision_regions(
        panel,
        list(np.nan_to_num(logits).reshape(len(params), -1, grid_size, grid_size)),
        experiment.data.class_names,
        experiment.settings.show_hard_regions,
    )
    hidden_mesh = compute_hidden_outputs(np.nan_to_num(mesh))
    hidden_mesh[:, np.isnan(mesh).any(axis=1)] = np.nan
    panel.draw_line(hidden_mesh[..., 0], hidden_mesh[..., 1], mesh_style)
    classification.draw_class_points(panel, hidden_points, classes[rows], is_unseen[rows])


def _select_drawn_points(
    experiment: ExperimentResult[Settings],
) -> tuple[Array, np.ndarray, np.ndarray]:
    """Return the coordinates, classes and held-out mask of the points to draw, added ones too."""
    data = append_added_points(experiment.settings, experiment.data)
    return classification.select_visible_points(
        data, added_count=len(data.y) - len(experiment.data.y)
    )


def _get_data_key(experiment: ExperimentResult[Settings]) -> tuple[object, ...]:
    """Return a key that is equal for experiments whose decision boundaries are comparable."""
    return experiment.settings.shape, experiment.data.feature_names, experiment.data.class_names
