"""Lay out and draw the interactive network diagram."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Indices
from engine.formatting import format_count, format_number
from engine.inspection import measure_unit_activity
from engine.network import Network
from pages.charts.axes import Axis
from pages.charts.hit_target import HitTarget
from pages.charts.palette import (
    FOREGROUND_COLOUR,
    MUTED_COLOUR,
    NEGATIVE_COLOUR,
    POSITIVE_COLOUR,
    Style,
)
from pages.charts.scene import Corners, MarkText, Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.model import get_layer_id, get_parameter_index, resolve_initial_values
from pages.experiments.results import ExperimentResult, RunResult
from pages.settings.field import BIAS_SOURCE_ID, SharedSettings
from pages.text.escaping import truncate_text

from .scatter import sample_row_indices


@dataclass(frozen=True)
class NetworkLabels:
    """The display names of a network's inputs and outputs."""

    inputs: Sequence[str]
    outputs: Sequence[str]


@dataclass(frozen=True)
class DiagramLayout:
    """Integer positions of the unit boxes, in columns from inputs to outputs. y points up."""

    width: int
    height: int
    box_width: int
    box_height: int
    column_lefts: Indices  # of each column
    box_bottoms: list[Indices]  # of each column's boxes, from the top one down

    @staticmethod
    def from_unit_counts(
        counts: Sequence[int],
        box: tuple[int, int],
        size: tuple[int, int],
        margins: tuple[int, int, int, int],
    ) -> DiagramLayout:
        """Lay out columns of `counts` boxes, each centred vertically.

        `box` and `size` are the (width, height) of one box and of the diagram. `margins` is
        (left, top, right, bottom).
        """
        (box_width, box_height), (width, height) = box, size
        left, top, right, bottom = margins
        lefts = np.linspace(left, width - right - box_width, len(counts)).astype(int)
        available_height = height - top - bottom
        bottoms: list[Indices] = []
        for count in counts:
            pitch = min(available_height // count, 2 * box_height)
            first = (
                height - top - (available_height - pitch * count) // 2 - (pitch + box_height) // 2
            )
            bottoms.append(first - pitch * np.arange(count))
        return DiagramLayout(width, height, box_width, box_height, lefts, bottoms)

    def add_panel(self, scene: Scene, box: Box, title: MarkText, keeps_shape: bool) -> Panel:
        """Add and return a panel in diagram coordinates. `keeps_shape` fixes its aspect ratio."""
        # The blank title keeps room under the panel, for a readout.
        x = Axis(" " if keeps_shape else "", 0, self.width, explicit_ticks=())
        y = Axis("", 0, self.height, explicit_ticks=())
        aspect = self.width / self.height if keeps_shape else 0
        return scene.add_panel(box, title, x, y, aspect=aspect, framed=False)

    def get_corners(self, column: int, row: int) -> Corners:
        """Return the (left, bottom, right, top) of a box."""
        left, bottom = float(self.column_lefts[column]), float(self.box_bottoms[column][row])
        return left, bottom, left + self.box_width, bottom + self.box_height

    def get_centre(self, column: int, row: int) -> tuple[float, float]:
        """Return the (x, y) of a box's centre."""
        left, bottom, right, top = self.get_corners(column, row)
        return (left + right) / 2, (bottom + top) / 2

    def get_edge_endpoints(self, column: int, row: int, from_row: int) -> Corners:
        """Return the endpoints of the edge from `from_row` of the previous column to a box."""
        (x0, y0), (x1, y1) = self.get_centre(column - 1, from_row), self.get_centre(column, row)
        return x0 + self.box_width / 2, y0, x1 - self.box_width / 2, y1

    def build_outline(self, column: int, rows: Iterable[int]) -> tuple[Array, Array]:
        """Return the outlines of the boxes at `rows` as one polyline, with NaN between boxes."""
        points = []
        for row in rows:
            x0, y0, x1, y1 = self.get_corners(column, row)
            points += [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0), (np.nan, np.nan)]
        xs, ys = np.array(points).reshape(-1, 2).T
        return xs, ys


def draw_weight_edges(panel: Panel, edges: Sequence[Corners], strengths: Array) -> None:
    """Draw `edges` styled by `strengths`, an `(edges, frames)` array in [−1, 1]."""
    xs, ys = np.reshape(edges, (-1, 2)).T
    panel.draw_edges(xs, ys, np.arange(len(xs)).reshape(-1, 2), strengths)


def add_sign_legend(scene: Scene) -> None:
    """Add the legend entries for positive and negative weights."""
    scene.add_legend_entry("Positive", Style(POSITIVE_COLOUR, shape="stroke", width=4))
    scene.add_legend_entry(
        "Negative", Style(NEGATIVE_COLOUR, shape="M-1,0H-.2M.2,0H1", hollow=True, width=4)
    )


def get_unit_name(labels: NetworkLabels, network: Network, layer: int, unit: int) -> str:
    """Return the display name of the zero-based `unit` of `layer`. Layer 0 is the inputs."""
    if layer == 0:
        return labels.inputs[unit]
    if layer == len(network.sizes) - 1:
        return labels.outputs[unit]
    return f"unit {unit + 1} of layer {layer}"


@np.errstate(all="ignore")
def select_visible_units(result: RunResult, max_count: int) -> list[Indices]:
    """Return the indices of the units to draw in each layer, starting with the inputs.

    A hidden layer keeps the `max_count` units with most influence at the end of training: the
    standard deviation of the unit's output times the norm of its outgoing weights.
    """
    problem, params = result.model.problem, result.run.params[-1, result.best_seed_index]
    network = problem.network
    values = network.compute_layer_outputs(params, problem.x[:: 1 + problem.n_rows // 2000])
    hidden = []
    for a, (outgoing, _) in zip(values[:-1], network.unpack(params)[1:], strict=True):
        influence = a[0].std(axis=1) * np.linalg.norm(outgoing, axis=0)
        hidden.append(np.sort(np.argsort(-influence, kind="stable")[:max_count]))
    return [np.arange(network.sizes[0]), *hidden, np.arange(network.sizes[-1])]


def format_layer_size(unit_count: int, visible_count: int) -> str:
    """Return a label such as "3 units", or "8 of 30" if only some units are visible."""
    return (
        f"{visible_count} of {unit_count}"
        if visible_count < unit_count
        else format_count(unit_count, "unit")
    )


# A topic fills the boxes, with a map or a curve of what each unit outputs.

UNIT_BOX_CELL_COUNT = 28  # across a unit's box
_ASPECT_RATIO = 1.45
_BUTTON_SIZE_FRACTION = 0.105  # of the diagram's height, which makes 24 pixels on a phone
_MAX_LAYER_UNIT_COUNT, _MAX_HIDDEN_UNIT_COUNT = 8, 48  # visible per layer, and in total
_MAX_DEPTH_FOR_BUTTON_PAIRS = 3
_MAX_GRADIENT_OPERATIONS = 2e7  # rows times parameters, in each frame
_MANUAL_VALUE_STYLE = Style(FOREGROUND_COLOUR, size=60, shape="diamond")
_BIAS_HANDLE_STYLE = Style(MUTED_COLOUR, size=30, shape="square")


class DiagramUnit(NamedTuple):
    """A visible unit, its box, and the focus id that is active while it is hovered."""

    layer: int  # 0 is the inputs
    unit_index: int  # within its layer, from 0
    name: str
    corners: Corners
    focus_id: int


class NetworkDiagram:
    """Draws a network's boxes, edges, labels and buttons. The caller fills the boxes."""

    def __init__[S: SharedSettings](
        self,
        scene: Scene,
        box: Box,
        experiment: ExperimentResult[S],
        params: Array,
        names: NetworkLabels,
    ) -> None:
        """Add the diagram of the main run to `scene` at `box`. `params` has one row per frame."""
        self._settings: SharedSettings = experiment.settings
        self._result, self._params, self._names = experiment.main_result, params, names
        self._network = network = experiment.main_result.model.problem.network
        max_count = min(
            _MAX_LAYER_UNIT_COUNT, _MAX_HIDDEN_UNIT_COUNT // max(1, len(network.hidden))
        )
        self.visible_units = select_visible_units(experiment.main_result, max_count)
        counts = [len(units) for units in self.visible_units]
        rows = max(4, *counts, math.ceil(1.2 * len(counts)))
        # Close columns have no room for two buttons side by side.
        self._stacks_buttons = len(network.hidden) > _MAX_DEPTH_FOR_BUTTON_PAIRS
        top, bottom = 0.8, 3.3 if self._stacks_buttons else 1.1  # in heights of a button
        height = round(
            rows * (UNIT_BOX_CELL_COUNT + 5) / (1 - (top + bottom) * _BUTTON_SIZE_FRACTION)
        )
        size = self._button_size = _BUTTON_SIZE_FRACTION * height
        width = round(_ASPECT_RATIO * height)
        margins = round(0.11 * width), round(top * size), round(0.09 * width), round(bottom * size)
        self.layout = DiagramLayout.from_unit_counts(
            counts, (UNIT_BOX_CELL_COUNT, UNIT_BOX_CELL_COUNT), (width, height), margins
        )

        is_truncated = max(network.hidden, default=0) > max_count
        title = (
            f"The {max_count} most influential units of a wide layer"
            if is_truncated
            else "The network: purple is positive, grey negative"
        )
        self.panel = self.layout.add_panel(scene, box, title, keeps_shape=True)
        self.panel.draw_hint("point_hint", "Point at or tap the network to read or change it")
        self.units = self._add_units()
        self._add_labels()
        self._mark_dead_units()

    def add_targets(self, unit_outputs: Sequence[Array]) -> None:
        """Add the edges, and all hit targets in the order in which the keyboard visits them.

        `unit_outputs` has the `(frames, points)` values that are drawn for each of `self.units`.
        """
        for unit, values in zip(self.units, unit_outputs, strict=True):
            series = _format_values(values.min(axis=1)), _format_values(values.max(axis=1))
            target = HitTarget(unit.name, False, "From {0} to {1}", series, unit.focus_id)
            self.panel.add_hit_target(unit.corners, target)
        self._add_edges()
        self._add_buttons()

    def describe_first_layer(
        self, unit_outputs: Sequence[Array], describe: Callable[[str, Array], str]
    ) -> None:
        """Add `describe(name, final outputs)` of each first hidden unit to the text alternative."""
        self.panel.scene.observations += [
            describe(unit.name, values[-1])
            for unit, values in zip(self.units, unit_outputs, strict=True)
            if unit.layer == 1 and self._network.hidden
        ]

    def _add_units(self) -> list[DiagramUnit]:
        units: list[DiagramUnit] = []
        for layer, indices in enumerate(self.visible_units):
            self.panel.draw_line(
                *self.layout.build_outline(layer, range(len(indices))),
                Style(MUTED_COLOUR, width=1.2),
            )
            for row, index in enumerate(indices.tolist()):
                name = get_unit_name(self._names, self._network, layer, index)
                if 0 < layer < len(self.visible_units) - 1:
                    name = f"Output of {name}"
                corners = self.layout.get_corners(layer, row)
                units.append(DiagramUnit(layer, index, name, corners, len(units) + 1))
        return units

    def _add_edges(self) -> None:
        edges, parameter_indices, targets = [], [], []
        for layer in range(1, len(self.visible_units)):
            layer_id = get_layer_id(self._network, layer)
            for row, unit in enumerate(self.visible_units[layer].tolist()):
                unit_name = get_unit_name(self._names, self._network, layer, unit)
                for from_row, source in enumerate(self.visible_units[layer - 1].tolist()):
                    edges.append(self.layout.get_edge_endpoints(layer, row, from_row))
                    parameter_indices.append(
                        get_parameter_index(self._network, layer, unit + 1, source + 1)
                    )
                    source_id = self._settings.input_ids[source] if layer == 1 else source + 1
                    source_name = get_unit_name(self._names, self._network, layer - 1, source)
                    targets.append(
                        (
                            f"Weight from {source_name} to {unit_name}",
                            f"{layer_id}:{unit + 1}:{source_id}",
                        )
                    )
                left, bottom, _, _ = self.layout.get_corners(layer, row)
                edges.append(
                    (
                        left - 0.2 * UNIT_BOX_CELL_COUNT,
                        bottom + 1,
                        left,
                        bottom + 0.15 * UNIT_BOX_CELL_COUNT,
                    )
                )
                parameter_indices.append(
                    get_parameter_index(self._network, layer, unit + 1, BIAS_SOURCE_ID)
                )
                targets.append((f"Bias of {unit_name}", f"{layer_id}:{unit + 1}:{BIAS_SOURCE_ID}"))

        values, (gradients, readout_template) = (
            self._params[:, parameter_indices].T,
            self._compute_gradients(parameter_indices),
        )
        reference_values = values[
            :, 0 if self._result.run.diverged[self._result.best_seed_index] else -1
        ]
        draw_weight_edges(
            self.panel, edges, values / max(1.0, float(np.abs(reference_values).max()))
        )
        is_bias = ~self._network.is_weight[parameter_indices]
        handles = np.array(edges)[is_bias]
        self.panel.draw_dots(handles[:, 0], handles[:, 1], _BIAS_HANDLE_STYLE)
        largest = int(np.nan_to_num(np.abs(values[:, -1])).argmax())
        self.panel.scene.observations.append(
            f"Units in each layer, from the inputs: {', '.join(map(str, self._network.sizes))}. "
            f"The largest parameter that is drawn is {format_number(values[largest, -1])}: "
            f"{targets[largest][0]}."
        )
        self._mark_manual_values(np.array(edges), parameter_indices)
        for i in np.argsort(is_bias, kind="stable"):  # a bias is small, so it goes on top
            name, parameter_id = targets[i]
            series = _format_values(values[i]), _format_values(gradients[i])
            target = HitTarget(
                name,
                True,
                readout_template,
                series,
                action=f"value:{parameter_id}",
                required_setting="initialisation",
            )
            self.panel.add_hit_target(edges[i], target)

    def _mark_manual_values(self, edges: Array, parameter_indices: list[int]) -> None:
        """Mark the edges whose initial values the user has set."""
        manual_indices = [
            get_parameter_index(self._network, value.layer, value.unit, value.source)
            for value in resolve_initial_values(self._settings, self._network)
        ]
        x0, y0, x1, y1 = edges[np.isin(parameter_indices, manual_indices)].T
        if len(x0):
            self.panel.draw_dots((x0 + x1) / 2, (y0 + y1) / 2, _MANUAL_VALUE_STYLE)
            self.panel.scene.add_legend_entry("Set by hand", _MANUAL_VALUE_STYLE)

    def _compute_gradients(self, parameter_indices: list[int]) -> tuple[Array, str]:
        """Return the `(parameters, frames)` gradients and their readout template.

        A large training set is subsampled, and the template then states the sample size.
        """
        objective, rows, template = self._result.model.objective, None, "{0}, with gradient {1}"
        max_row_count = max(100, int(_MAX_GRADIENT_OPERATIONS / objective.n_params))
        if objective.n_rows > max_row_count:
            rows = sample_row_indices(objective.n_rows, max_row_count)
            template = f"{{0}}, with gradient {{1}} on {max_row_count:,} of the points"
        gradients = [
            objective.loss_and_gradient(row[None], rows)[1][0, parameter_indices]
            for row in self._params
        ]
        return np.transpose(gradients), template

    def _add_labels(self) -> None:
        diagram, panel, half_box = self.layout, self.panel, UNIT_BOX_CELL_COUNT / 2
        for row, name in enumerate(self._names.inputs):
            x, y = diagram.get_centre(0, row)
            panel.draw_text(x - half_box, y, truncate_text(name, 6), align="right", dx=-4, font=15)
        for row, name in enumerate(self._names.outputs):
            x, y = diagram.get_centre(-1, row)
            panel.draw_text(x + half_box, y, truncate_text(name, 5), align="left", dx=4, font=15)
        for layer, units in enumerate(self._network.hidden, start=1):
            caption = format_layer_size(units, len(self.visible_units[layer]))
            if len(self.visible_units) > 7:
                caption = str(units)
            x, y = diagram.get_centre(layer, 0)[0], diagram.height - self._button_size / 2
            panel.draw_text(x, y, caption, colour=MUTED_COLOUR)

    def _add_buttons(self) -> None:
        """Add the buttons below the units. They are visible while the pointer is on the diagram."""
        diagram, size = self.layout, self._button_size

        def add_button(x: float, row: int, name: str, action: str, label: str) -> None:
            half_width, bottom = size * (1.15 if len(label) > 1 else 0.5), 1.08 * size * row
            self.panel.add_hit_target(
                (x - half_width, bottom, x + half_width, bottom + size),
                HitTarget(name, action=action, required_setting="hidden_sizes", button_label=label),
            )

        x_offset, minus_row, plus_row = (0, 1, 2) if self._stacks_buttons else (0.52 * size, 0, 0)
        for layer in range(1, len(self._network.hidden) + 1):
            x, _ = diagram.get_centre(layer, 0)
            name, action = f"Remove a unit from layer {layer}", f"units:{layer}:-1"
            add_button(x - x_offset, minus_row, name, action, "−")
            name, action = f"Add a unit to layer {layer}", f"units:{layer}:1"
            add_button(x + x_offset, plus_row, name, action, "+")
        add_button(1.15 * size, 0, "Remove the last hidden layer", "layers:-1", "− layer")
        add_button(diagram.width - 1.15 * size, 0, "Add a hidden layer", "layers:1", "+ layer")

    def _mark_dead_units(self) -> None:
        problem = self._result.model.problem
        if problem.n_rows * problem.n_params > _MAX_GRADIENT_OPERATIONS / 2:
            return  # detection needs a pass over the whole training set per frame
        for layer, activity in enumerate(
            measure_unit_activity(self._network, self._params, problem.x), start=1
        ):
            for row, dead in enumerate(activity.dead.T[self.visible_units[layer]]):
                if dead.any():
                    labels = ["dead" if is_dead else "" for is_dead in dead]
                    self.panel.draw_text(*self.layout.get_centre(layer, row), labels, font=12)
            if dead_count := int(activity.dead[-1].sum()):
                self.panel.scene.observations.append(f"Dead units in layer {layer}: {dead_count}.")

    def compute_unit_outputs(self, inputs: Array) -> list[Array]:
        """Return a `(frames, points)` array of outputs on `inputs` for each of `self.units`."""
        frames = []
        for row in self._params:  # one at a time, as a wide network has many more units
            layers = [
                inputs.T,
                *(outputs[0] for outputs in self._network.compute_layer_outputs(row, inputs)),
            ]
            frames.append(
                np.concatenate(
                    [a[units] for a, units in zip(layers, self.visible_units, strict=True)]
                )
            )
        return list(np.swapaxes(frames, 0, 1))


def _format_values(values: Array) -> list[str]:
    return [format_number(value) for value in values.tolist()]
