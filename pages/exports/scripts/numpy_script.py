"""Generate NumPy scripts for surfaces and linear models."""

import ast

import numpy as np

from data.dataset import Dataset
from engine import formula
from engine.objective import EditedGradient, unwrap_objective
from engine.optimizers import FixedRate, Optimizer, Scan, Search
from engine.problem import Problem
from engine.surfaces import Surface
from pages.experiments.results import RunResult
from pages.experiments.run_config import RunConfig

from .builder import (
    ScriptBuilder,
    add_schedule,
    add_search_loop,
    add_training_loop,
    build_gradient_edit_code,
    build_scaling_code,
    build_update_code,
    create_script_builder,
    embed_arrays,
    format_array_literal,
    format_block,
    join_lines,
)

MAX_EXACT_INTEGER = 1e15
# By loss name: the body of `loss(theta)`, and the derivative of each point's loss by its error.
_SQUARED_ERROR_CODE = "return np.mean((x @ theta - y) ** 2)", "2 * errors"
_LINEAR_LOSS_CODE = {
    "mse": _SQUARED_ERROR_CODE,
    "sse": _SQUARED_ERROR_CODE,  # the displayed loss is always the mean
    "mae": ("return np.mean(np.abs(x @ theta - y))", "np.sign(errors)"),
    "huber": (
        join_lines(
            "sizes = np.abs(x @ theta - y)",
            "return np.mean(np.where(sizes <= DELTA, sizes**2 / 2, DELTA * (sizes - DELTA / 2)))",
        ),
        "np.clip(errors, -DELTA, DELTA)",
    ),
}


def format_numpy_expression(tree: ast.expr) -> str:
    """Return the parsed formula `tree` as NumPy code."""
    return ast.unparse(_convert_to_numpy(tree))


def _convert_to_numpy(node: ast.expr) -> ast.expr:
    if (number := _fold_unsafe_constant(node)) is not None:
        magnitude = ast.Constant(abs(number))
        return ast.UnaryOp(ast.USub(), magnitude) if number < 0 else magnitude
    match node:
        case ast.Name(id=name) if name in formula.FORMULA_CONSTANTS:
            return ast.Name(f"np.{name}")
        case ast.Call(func=ast.Name(id=name)):
            function = ast.Name(f"np.{formula.FUNCTIONS[name].apply.__name__}")
            return ast.Call(function, [_convert_to_numpy(argument) for argument in node.args], [])
        case ast.UnaryOp():
            return ast.UnaryOp(node.op, _convert_to_numpy(node.operand))
        case ast.BinOp():
            return ast.BinOp(_convert_to_numpy(node.left), node.op, _convert_to_numpy(node.right))
    return node


@np.errstate(all="ignore")
def _fold_unsafe_constant(node: ast.expr) -> float | None:
    """Return the value of a constant that Python and NumPy evaluate differently, or None.

    Examples are 1/0, 9^9^9 and (−8)^0.5.
    """
    if any(isinstance(part, ast.Name) and part.id in ("x", "y") for part in ast.walk(node)):
        return None
    value = float(formula.build_formula_function(node)(None, None))
    is_power = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)
    return value if is_power or not abs(value) < MAX_EXACT_INTEGER else None


def build_numpy_script(data: Dataset, run_result: RunResult, start_seed: int | None = None) -> str:
    """Return a NumPy script that reproduces `run_result`.

    With a `start_seed`, the script draws its initial parameters from N(0, 1), as the run did.
    """
    objective, optimizer = unwrap_objective(run_result.model.objective), run_result.config.optimizer
    if isinstance(objective, Surface):
        script = create_script_builder("Finding the bottom of a surface", run_result)
        _add_surface_code(script, objective, optimizer)
    else:
        script = create_script_builder("Fitting a linear model", run_result)
        _add_linear_model_code(script, data, run_result.config)

    initial_params = run_result.run.params[0, 0]
    if start_seed is not None:
        script.add_block(
            f"theta = np.random.default_rng({start_seed}).normal(size={len(initial_params)})"
        )
    elif initial_params.any():
        script.add_block(f"theta = {format_array_literal(initial_params)}")
    else:
        script.add_block(f"theta = np.zeros({len(initial_params)})")

    if isinstance(optimizer, FixedRate):
        _add_fixed_rate_loop(script, run_result, optimizer)
    elif isinstance(optimizer, Search):
        _add_search_optimizer_code(script, run_result, optimizer)
    elif isinstance(optimizer, Scan):
        script.constants.append(f"SPACING = {optimizer.spacing}")
        add_training_loop(
            script, run_result, "theta = np.round(theta + SPACING, 12)", loss="loss(theta)"
        )
    theta = (
        _add_unit_conversion(script, run_result)
        if run_result.model.x_scale.is_standardising
        else "theta"
    )
    script.add_block(f'print("theta:", {theta})', 'print("final loss:", loss(theta))')
    return script.build_source()


def _add_unit_conversion(script: ScriptBuilder, run_result: RunResult) -> str:
    """Add code that converts theta to the data's units, and return the expression for it."""
    comment = "# Convert theta from standardised units to those of the data."
    if not run_result.model.problem.network.bias:
        script.add_block(comment, "slopes = theta / x_spread")
        return "slopes"
    script.add_block(
        comment, "slopes = theta[:-1] / x_spread", "intercept = theta[-1] - slopes @ x_mean"
    )
    return "np.append(slopes, intercept)"


def _has_summed_loss(config: RunConfig) -> bool:
    objective = unwrap_objective(config.model.objective)
    return isinstance(objective, Problem) and not objective.criterion.is_averaged


def _add_surface_code(script: ScriptBuilder, surface: Surface, optimizer: Optimizer) -> None:
    value, by_x, by_y = map(format_numpy_expression, surface.trees)
    script.helper_definitions.append(
        format_block("def loss(theta):", "x, y = theta", f"return {value}")
    )
    if optimizer.uses_gradient:
        script.helper_definitions.append(
            format_block(
                "def gradient(theta):",
                "x, y = theta",
                f"by_x = {by_x}",
                f"by_y = {by_y}",
                "return np.array([by_x, by_y])",
            )
        )


def _add_linear_model_code(script: ScriptBuilder, data: Dataset, config: RunConfig) -> None:
    embed_arrays(script, data, x=data.x, y=data.y)
    if config.model.x_scale.is_standardising:
        script.add_block(
            build_scaling_code("x", data.x, config.model.x_scale),
            "x = (x - x_mean) / x_spread  # so theta is in standardised units",
        )
    if config.model.problem.network.bias:
        script.add_block(
            "# A column of ones makes the intercept the last entry of theta.",
            "x = np.column_stack([x, np.ones(len(x))])",
        )
    problem = config.model.problem
    if problem.loss_name == "huber":
        script.constants.append(f"DELTA = {problem.huber_delta}")
    loss_code, derivative = _LINEAR_LOSS_CODE[problem.loss_name]
    script.add_block(format_block("def loss(theta):", loss_code))
    if not config.optimizer.uses_gradient:
        return
    header, x, y = "def gradient(theta):", "x", "y"
    if config.batches:
        header, x, y = "def gradient(theta, rows):", "x[rows]", "y[rows]"
    return_code = f"return {derivative} @ {x} / len(errors)"
    if _has_summed_loss(config):
        return_code = f"return {derivative} @ {x}  # summed, not averaged: a common mistake"
    script.add_block(format_block(header, f"errors = {x} @ theta - {y}", return_code))


def _add_fixed_rate_loop(
    script: ScriptBuilder, run_result: RunResult, optimizer: FixedRate
) -> None:
    objective = run_result.model.objective
    script.constants.append(f"RATE = {optimizer.learning_rate!s}")
    add_schedule(script, optimizer)
    add_training_loop(
        script,
        run_result,
        "g = gradient(theta, rows)" if run_result.config.batches else "g = gradient(theta)",
        isinstance(objective, EditedGradient) and build_gradient_edit_code(script, objective),
        build_update_code(script, optimizer),
        loss="loss(theta)",
    )


def _add_search_optimizer_code(
    script: ScriptBuilder, run_result: RunResult, optimizer: Search
) -> None:
    loss = "float(loss(theta))"
    if _has_summed_loss(run_result.config):
        loss += " * len(y)  # the search works on the sum, not the mean"
    return_code = "return value, gradient(theta)" if optimizer.uses_gradient else "return value"
    add_search_loop(
        script,
        run_result,
        optimizer,
        join_lines(f"value = {loss}", return_code),
        loss="loss(theta)",
    )
