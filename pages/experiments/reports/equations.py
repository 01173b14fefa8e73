"""An optimizer's update equations in LaTeX, with the values of one step substituted."""

import re
from string import Template

import numpy as np
from numpy.typing import ArrayLike

from engine.formatting import format_number
from engine.optimizers import Optimizer, Step


class _FormulaTemplate(Template):
    idpattern, flags = r"\w+", re.NOFLAG  # so that a name may be a Greek letter


def _format_latex_number(value: float) -> str:
    if not np.isfinite(value):
        return rf"\text{{{format_number(value)}}}"
    mantissa, _, exponent = f"{value:.6g}".partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def _build_substitutions(
    optimizer: Optimizer, before: Step, after: Step, parameter_index: int
) -> dict[str, str]:
    """Return the LaTeX value of each name in the formula, for one step of one parameter."""

    def format_element(value: ArrayLike) -> str:
        return _format_latex_number(np.broadcast_to(value, after.params.shape)[0, parameter_index])

    previous_terms = {**before.terms, "θ": before.params}
    substitutions = {"step": str(after.number)}
    for name, value in {**optimizer.options, **after.terms, "θ": after.params}.items():
        if not isinstance(value, str):
            substitutions[name] = format_element(value)
            substitutions[f"{name}_before"] = format_element(previous_terms.get(name, 0.0))
    return substitutions


def format_update_equations(
    optimizer: Optimizer, before: Step, after: Step, parameter_index: int
) -> str:
    """Return the LaTeX equations that update one parameter from step `before` to step `after`."""
    substitutions = _build_substitutions(optimizer, before, after, parameter_index)
    templates = [_FormulaTemplate(line) for line in optimizer.formula]
    # A failed search has no terms, so the lines that need them are omitted.
    complete_lines = [
        line for line in templates if set(line.get_identifiers()) <= substitutions.keys()
    ]
    if len(complete_lines) < len(templates):
        complete_lines.append(_FormulaTemplate(r"$θ_before \rightarrow $θ"))
    lines = r" \\ ".join(line.substitute(substitutions) for line in complete_lines)
    return rf"\begin{{gathered}}{lines}\end{{gathered}}"


def format_optimizer_note(optimizer: Optimizer, step: Step) -> str:
    """Return the optimizer's remark, with the terms of `step` substituted."""
    return _FormulaTemplate(optimizer.remark).substitute(step.terms)
