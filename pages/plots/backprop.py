"""Draw backpropagation on the network diagram, stage by stage."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from engine.activations import ACTIVATIONS
from engine.arrays import Array, Indices
from engine.formatting import format_number
from engine.losses import softmax
from engine.network import Network
from engine.problem import Problem
from pages.charts.palette import FOREGROUND_COLOUR, MUTED_COLOUR, TEAL, TEXT_ONLY_STYLE, Style
from pages.charts.scene import FULL_BOX, Panel, Playback, Scene
from pages.experiments.backpropagation import BackpropTrace, compute_backprop_trace
from pages.experiments.model import get_parameter_index
from pages.experiments.results import ExperimentResult
from pages.settings.field import SharedSettings
from pages.text.escaping import truncate_text
from pages.text.precision import find_affine_digits, find_operand_digits

from .networks import (
    DiagramLayout,
    NetworkLabels,
    add_sign_legend,
    draw_weight_edges,
    format_layer_size,
    get_unit_name,
    select_visible_units,
)

_MAX_TERM_COUNT = 5
_PENALTY_TERMS = {"L1": "L1 regularisation, λ·sign(w)", "L2": "L2 regularisation, λ·w"}


@dataclass(frozen=True)
class BackpropStage:
    """One frame of the backpropagation view: its text, and the state of the diagram."""

    heading: str
    formula: str
    calculation_lines: list[str]
    value_column_count: int  # columns that show their values, counted from the inputs
    delta_column_count: int = 0  # columns that show their δ, counted from the outputs
    column_index: int = 0  # of the unit whose calculation is shown
    unit_index: int = 0
    highlighted_layer: int = 0  # whose incoming edges are highlighted; 0 for none
    has_updated_weights: bool = False


def build_backprop_stages(
    problem: Problem, trace: BackpropTrace, labels: NetworkLabels, units: Sequence[int]
) -> list[BackpropStage]:
    """Return the stages of the forward pass, the backward pass and the weight update.

    `units` has, for each column, the index of the unit whose calculation is shown.
    """
    builder = _StageBuilder(problem, trace, labels, units)
    layers = range(1, len(trace.layers) + 1)
    return [
        builder.build_inputs_stage(),
        *map(builder.build_forward_stage, layers),
        builder.build_loss_stage(),
        builder.build_output_delta_stage(),
        *map(builder.build_backward_stage, reversed(layers[:-1])),
        builder.build_weight_gradient_stage(),
        builder.build_update_stage(),
    ]


def _format_operand(value: float, digits: int = 3) -> str:
    """Format `value`, in parentheses if it is negative."""
    return f"({format_number(value, digits)})" if value < 0 else format_number(value, digits)


def _format_sum_of_products(firsts: Array, seconds: Array, bias: float | None = None) -> list[str]:
    """Return a line for each term, with enough digits for the lines to give the sum by hand.

    If there are many terms, the smallest are summed in one line.
    """
    products = firsts.astype(float) * seconds
    largest = np.sort(np.argsort(-np.abs(products), kind="stable")[:_MAX_TERM_COUNT])
    if len(products) == _MAX_TERM_COUNT + 1:
        largest = np.arange(len(products))
    rest = np.delete(products, largest)
    digits = find_affine_digits(firsts[largest], seconds[largest], rest.sum(), bias or 0)
    lines = [
        f"{_format_operand(firsts[i], digits)} × {_format_operand(seconds[i], digits)}"
        for i in largest
    ]
    if len(rest):
        lines.append(f"{_format_operand(rest.sum(), digits)} from {len(rest)} smaller terms")
    if bias is not None:
        lines.append(f"{_format_operand(bias, digits)}, the bias")
    return [lines[0], *(f"+ {line}" for line in lines[1:])]


def _format_difference(minuend: float, subtrahend: float) -> str:
    digits = find_operand_digits(operator.sub, minuend, subtrahend)
    return f"{format_number(minuend, digits)} − {_format_operand(subtrahend, digits)}"


@dataclass(frozen=True)
class _StageBuilder:
    """Builds each `BackpropStage` from a trace."""

    problem: Problem
    trace: BackpropTrace
    labels: NetworkLabels
    units: Sequence[int]

    @property
    def _output_layer_number(self) -> int:
        return len(self.trace.layers)

    def _get_selected_unit_name(self, layer: int) -> str:
        return get_unit_name(self.labels, self.problem.network, layer, self.units[layer])

    def _create_backward_stage(
        self, heading: str, formula: str, lines: list[str], layer: int, highlighted_layer: int
    ) -> BackpropStage:
        columns = self._output_layer_number + 1
        return BackpropStage(
            heading,
            formula,
            lines,
            columns,
            columns - layer,
            layer,
            self.units[layer],
            highlighted_layer,
        )

    def build_inputs_stage(self) -> BackpropStage:
        trace, y = self.trace, self.problem.y[self.trace.row_index]
        pairs = zip(self.labels.inputs, trace.layers[0].inputs, strict=True)
        lines = [f"{name} = {format_number(value)}" for name, value in pairs]
        if self.problem.criterion.is_classification:
            lines.append(f"Its class is {self.labels.outputs[y]}.")
        else:
            lines.append(f"Its target is y = {format_number(y)}.")
        example_label = (
            f"Example {trace.example_number:,} of {trace.batch_size:,}, in step {trace.step:,}"
        )
        return BackpropStage("The inputs", example_label, lines, value_column_count=1)

    def build_forward_stage(self, layer: int) -> BackpropStage:
        layer_trace, unit = self.trace.layers[layer - 1], self.units[layer]
        terms = _format_sum_of_products(
            layer_trace.w[unit], layer_trace.inputs, layer_trace.b[unit]
        )
        lines = [
            f"For {self._get_selected_unit_name(layer)}:",
            *terms,
            f"z = {format_number(layer_trace.z[unit])}",
        ]
        heading, formula = "Forward, to the output", "z = Σ w·a + b"
        if layer < self._output_layer_number:
            activation = ACTIVATIONS[self.problem.network.activation].label
            heading, formula = (
                f"Forward, to layer {layer}",
                f"z = Σ w·a + b, then a = {activation}(z)",
            )
            z, a = format_number(layer_trace.z[unit]), format_number(layer_trace.a[unit])
            lines.append(f"a = {activation}({z}) = {a}")
        return BackpropStage(
            heading, formula, lines, layer + 1, 0, layer, unit, highlighted_layer=layer
        )

    def build_loss_stage(self) -> BackpropStage:
        z, y, loss = (
            self.trace.layers[-1].z,
            self.problem.y[self.trace.row_index],
            format_number(self.trace.loss),
        )
        formula, lines = "L = (z − y)²", [f"L = ({_format_difference(z[0], y)})²", f"= {loss}"]
        if self.problem.criterion.is_classification:
            formula, p = "p = softmax(z), then L = −ln p", softmax(z)
            digits = find_operand_digits(math.log, p[y]) if p[y] > 0 else 3
            pairs = zip(self.labels.outputs, p, strict=True)
            lines = [f"p({name}) = {format_number(value, digits)}" for name, value in pairs]
            minus_log = f"−ln p({self.labels.outputs[y]})"
            if weight := self._format_class_weight():
                formula = "p = softmax(z), then L = −c·ln p"
                lines.append(f"c = {weight}, the weight of the class")
                minus_log = f"{minus_log} × {weight}"
            lines.append(f"L = {minus_log} = {loss}")
        return BackpropStage(
            "The loss",
            formula,
            lines,
            self._output_layer_number + 1,
            0,
            self._output_layer_number,
            self.units[-1],
        )

    def _format_class_weight(self) -> str:
        """Return the formatted weight of the example's class, or "" if classes are unweighted."""
        weights = self.problem.class_weights
        return (
            "" if weights is None else format_number(weights[self.problem.y[self.trace.row_index]])
        )

    def build_output_delta_stage(self) -> BackpropStage:
        layer_trace, unit, y = (
            self.trace.layers[-1],
            self.units[-1],
            self.problem.y[self.trace.row_index],
        )
        delta = format_number(layer_trace.delta[unit])
        formula = "δ = ∂L/∂z = 2(z − y)"
        lines = [f"δ = 2({_format_difference(layer_trace.z[0], y)})", f"= {delta}"]
        if self.problem.criterion.is_classification:
            formula = "δ = ∂L/∂z = p − y"
            residual = _format_difference(softmax(layer_trace.z)[unit], int(unit == y))
            if weight := self._format_class_weight():
                formula, residual = "δ = ∂L/∂z = c(p − y)", f"{weight}({residual})"
            lines = [
                "y is 1 for the true class, else 0.",
                f"For {self._get_selected_unit_name(self._output_layer_number)}:",
                f"δ = {residual}",
                f"= {delta}",
            ]
        return self._create_backward_stage(
            "Back, from the loss", formula, lines, self._output_layer_number, highlighted_layer=0
        )

    def build_backward_stage(self, layer: int) -> BackpropStage:
        (layer_trace, following), unit = self.trace.layers[layer - 1 : layer + 1], self.units[layer]
        total, slope = (
            _format_operand(layer_trace.a_gradient[unit]),
            _format_operand(layer_trace.slope[unit]),
        )
        lines = [
            f"For {self._get_selected_unit_name(layer)}:",
            *_format_sum_of_products(following.w[:, unit], following.delta),
            f"= {total}, and f′(z) = {slope}",
            f"δ = {total} × {slope} = {format_number(layer_trace.delta[unit])}",
        ]
        formula = "δ = (Σ w·δ of the next layer) × f′(z)"
        return self._create_backward_stage(
            f"Back, to layer {layer}", formula, lines, layer, highlighted_layer=layer + 1
        )

    def build_weight_gradient_stage(self) -> BackpropStage:
        layer_trace, unit = self.trace.layers[0], self.units[1]
        delta = _format_operand(layer_trace.delta[unit])
        terms = zip(
            self.labels.inputs, layer_trace.inputs, layer_trace.w_gradient[unit], strict=True
        )
        lines = [f"For {self._get_selected_unit_name(1)}:"]
        lines += [
            f"From {name}: {delta} × {_format_operand(a)} = {format_number(g)}"
            for name, a, g in terms
        ]
        lines.append(f"Its bias: {format_number(layer_trace.delta[unit])}")
        formula = "∂L/∂w = δ × the weight's input"
        return self._create_backward_stage(
            "Each weight's gradient", formula, lines, 1, highlighted_layer=1
        )

    def build_update_stage(self) -> BackpropStage:
        trace, source = self.trace, self.units[0]
        i = get_parameter_index(self.problem.network, 1, self.units[1] + 1, source + 1)
        example_gradient = format_number(trace.layers[0].w_gradient[self.units[1], source])
        lines = [
            f"From {self._get_selected_unit_name(0)} to {self._get_selected_unit_name(1)}:",
            f"This example's gradient: {example_gradient}",
        ]
        lines += self._describe_step_gradient(i)
        before, after = float(trace.params_before[i]), float(trace.params_after[i])
        digits = find_operand_digits(operator.sub, after, before)  # enough to show the change
        if trace.update_terms:
            d, eta = (trace.update_terms[name][i] for name in ("d", "η"))
            formula = "w ← w − η·d"
            step_digits = find_affine_digits([-eta], [d], before)
            digits = max(digits, step_digits)
            product = f"{format_number(eta, step_digits)} × {_format_operand(d, step_digits)}"
            lines += [
                f"The optimizer's direction d: {format_number(d)}",
                f"w = {format_number(before, digits)} − {product}",
                f"= {format_number(after, digits)}",
            ]
        else:
            formula = "The search chooses the step."
            lines.append(
                f"w goes from {format_number(before, digits)} to {format_number(after, digits)}."
            )
        return replace(
            self._create_backward_stage("The weights move", formula, lines, 1, highlighted_layer=0),
            has_updated_weights=True,
        )

    def _describe_step_gradient(self, index: int) -> list[str]:
        """Return the lines that add up the step's gradient g for parameter `index`."""
        trace = self.trace
        batch_gradient = float(trace.batch_gradient[index])
        penalties = {name: float(g[index]) for name, g in trace.penalty_gradients.items()}
        digits = find_affine_digits([], [], batch_gradient, *penalties.values())
        template = (
            "Mean over the batch of {count:,}: {gradient}"
            if self.problem.criterion.is_averaged
            else "Sum over the batch of {count:,}: {gradient}"
        )
        lines = [
            template.format(count=trace.batch_size, gradient=format_number(batch_gradient, digits))
        ]
        lines += [
            f"+ {_PENALTY_TERMS[name]}: {format_number(g, digits)}" for name, g in penalties.items()
        ]
        total = batch_gradient + sum(penalties.values())
        return [*lines, f"The step's gradient g: {format_number(total)}"]


_MAX_UNIT_COUNT, _TEXT_LINE_COUNT = 6, 12
_DESCRIPTION = "One example's way through the network and back, stage by stage, with its numbers."


@np.errstate(all="ignore")
def build_backprop_scene[S: SharedSettings](
    experiment: ExperimentResult[S], labels: NetworkLabels, example_number: int
) -> Scene:
    """Return the scene that traces example `example_number` through one step of the main run.

    If the run stopped before the selected step, the scene has only a message.
    """
    trace = compute_backprop_trace(experiment, example_number)
    if trace is None:
        scene = Scene(_DESCRIPTION, sweep_context=experiment.sweep_context)
        last_step = int(
            experiment.main_result.run.stop_steps[experiment.main_result.best_seed_index]
        )
        scene.add_panel(FULL_BOX, "", framed=False)
        scene.add_legend_entry(f"The run stopped at step {last_step:,}. Choose an earlier step.")
        return scene

    problem = experiment.main_result.model.problem
    visible_units = select_visible_units(experiment.main_result, _MAX_UNIT_COUNT)
    stages = build_backprop_stages(
        problem, trace, labels, _select_explained_units(trace, visible_units)
    )
    if len(experiment.main_result.run.steps) == 1:  # a quiz whose answer is still hidden
        stages = stages[:1]
    playback = Playback("backpropagation", tuple(range(len(stages))), has_explanations=True)
    scene = Scene(_DESCRIPTION, playback, sweep_context=experiment.sweep_context)
    scene.add_legend_entry([f"Stage {i} of {len(stages)}" for i in range(1, len(stages) + 1)])
    scene.add_legend_entry(
        f"Step {trace.step:,}, example {trace.example_number:,} of {trace.batch_size:,}",
        TEXT_ONLY_STYLE,
    )
    scene.observations.append(
        f"It shows example {trace.example_number:,} of step {trace.step:,}. "
        "Step forward to hear each stage."
    )
    scene.narrations.append(
        [
            f"Stage {number} of {len(stages)}: {stage.heading}. {stage.formula}. "
            + " ".join(stage.calculation_lines)
            for number, stage in enumerate(stages, start=1)
        ]
    )
    add_sign_legend(scene)
    if experiment.settings.standardise:
        scene.add_legend_entry("In standardised units", TEXT_ONLY_STYLE)
    if experiment.settings.dropout:
        scene.add_legend_entry(
            "The example is shown without dropout; the update has it", TEXT_ONLY_STYLE
        )
    if experiment.settings.comparison_runs or experiment.main_result.config.run_count > 1:
        scene.add_legend_entry(f"The bold fit of {experiment.main_result.label}", TEXT_ONLY_STYLE)

    _draw_diagram(scene, problem.network, trace, stages, visible_units, labels)
    panel = scene.add_panel((0.63, 0, 1, 1), [stage.heading for stage in stages], framed=False)
    panel.draw_label(
        0,
        0.94,
        [stage.formula for stage in stages],
        colour=TEAL,
        align="left",
        font=18,
        bold=True,
    )
    for line in range(max(len(stage.calculation_lines) for stage in stages)):
        texts = [
            stage.calculation_lines[line] if line < len(stage.calculation_lines) else ""
            for stage in stages
        ]
        panel.draw_label(0, 0.94 - (line + 1.3) / _TEXT_LINE_COUNT, texts, align="left", font=18)
    return scene


def _select_explained_units(trace: BackpropTrace, visible_units: list[Indices]) -> list[int]:
    """Return each column's visible unit with the largest |δ|, or for inputs the largest |x|.

    This avoids dead units, whose calculations are all zeros.
    """
    column_values = [trace.layers[0].inputs, *(layer.delta for layer in trace.layers)]
    return [
        int(units[np.abs(values[units]).argmax()])
        for values, units in zip(column_values, visible_units, strict=True)
    ]


def _draw_diagram(
    scene: Scene,
    network: Network,
    trace: BackpropTrace,
    stages: list[BackpropStage],
    visible_units: list[Indices],
    labels: NetworkLabels,
) -> None:
    columns, rows = len(visible_units), max(4, *map(len, visible_units))
    box = min(150, 620 // columns), min(190, 840 // rows)
    diagram = DiagramLayout.from_unit_counts(
        [len(units) for units in visible_units], box, (1000, 1000), (85, 0, 75, 60)
    )
    panel = diagram.add_panel(
        scene, (0, 0, 0.62, 1), "Each unit's value, and below it its δ", keeps_shape=False
    )
    font = 18 if columns <= 4 and rows <= 4 else 14 if columns <= 6 else 10
    values = [trace.layers[0].inputs, *(layer.a for layer in trace.layers)]
    for column, units in enumerate(visible_units):
        panel.draw_line(
            *diagram.build_outline(column, range(len(units))), Style(MUTED_COLOUR, width=1.2)
        )
        for row, unit in enumerate(units):
            x, y = diagram.get_centre(column, row)
            value = format_number(values[column][unit])
            panel.draw_text(
                x,
                y,
                [value if column < stage.value_column_count else "" for stage in stages],
                dy=-0.55 * font,
                font=font,
            )
            if column > 0:
                delta = format_number(trace.layers[column - 1].delta[unit], 2)
                texts = [
                    delta if column >= columns - stage.delta_column_count else ""
                    for stage in stages
                ]
                panel.draw_text(x, y, texts, colour=TEAL, dy=0.6 * font, font=font, bold=True)
        if column > 0:
            _draw_incoming_edges(panel, diagram, network, trace, stages, visible_units, column)

    xs, ys = [], []
    for stage in stages:  # outline in bold the unit whose calculation is shown
        outlined_rows = (
            np.flatnonzero(visible_units[stage.column_index] == stage.unit_index).tolist()
            if stage.column_index
            else []
        )
        outline_x, outline_y = diagram.build_outline(stage.column_index, outlined_rows)
        xs.append(outline_x)
        ys.append(outline_y)
    panel.draw_line(xs, ys, Style(FOREGROUND_COLOUR, width=3.5))
    for row, name in enumerate(labels.inputs):
        panel.draw_text(
            diagram.column_lefts[0],
            diagram.get_centre(0, row)[1],
            truncate_text(name, 6),
            align="right",
            dx=-4,
        )
    for row, name in enumerate(labels.outputs):
        _, _, right, _ = diagram.get_corners(-1, row)
        panel.draw_text(
            right, diagram.get_centre(-1, row)[1], truncate_text(name, 5), align="left", dx=4
        )
    for column, width in enumerate(network.hidden, start=1):
        panel.draw_text(
            diagram.get_centre(column, 0)[0],
            25,
            format_layer_size(width, len(visible_units[column])),
            colour=MUTED_COLOUR,
        )
    # The loss appears after the forward pass, which has one stage per column.
    loss = [f"L = {format_number(trace.loss)}" if i >= columns else "" for i in range(len(stages))]
    panel.draw_text(diagram.get_centre(-1, 0)[0], 25, loss, bold=True, font=16)


def _draw_incoming_edges(
    panel: Panel,
    diagram: DiagramLayout,
    network: Network,
    trace: BackpropTrace,
    stages: list[BackpropStage],
    visible_units: list[Indices],
    layer: int,
) -> None:
    """Draw the edges into `layer`: at full strength in stages that use them, otherwise faint."""
    pairs = list(product(range(len(visible_units[layer])), range(len(visible_units[layer - 1]))))
    parameter_indices = network.layer_indices[layer - 1][
        np.ix_(visible_units[layer], visible_units[layer - 1])
    ].ravel()
    max_weight = max(1.0, float(np.abs(trace.params_before).max()))
    strengths = []
    for stage in stages:
        weights = (trace.params_after if stage.has_updated_weights else trace.params_before)[
            parameter_indices
        ] / max_weight
        is_highlighted = stage.has_updated_weights or stage.highlighted_layer == layer
        strengths.append(
            np.sign(weights) * (0.25 + 0.75 * np.abs(weights) if is_highlighted else 0.06)
        )
    draw_weight_edges(
        panel, [diagram.get_edge_endpoints(layer, *pair) for pair in pairs], np.transpose(strengths)
    )
