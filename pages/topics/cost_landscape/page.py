"""This topic's Streamlit page: its tabs and click handlers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from engine.formatting import format_number
from engine.objective import EditedGradient, unwrap_objective
from pages.experiments.results import ExperimentResult
from pages.settings.common import COORDINATE_FIELD
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState

from .settings import (
    LINE_LOSSES,
    OUTLIER_X_FIELD,
    OUTLIER_Y_FIELD,
    Settings,
    get_surface_formula,
    is_regression_surface,
)
from .topic import TOPIC


class _LossFormulas(NamedTuple):
    """A loss of the residuals e and its derivative by W, in LaTeX, with a sentence in Markdown."""

    loss: str
    gradient: str
    explanation: str


_LOSS_FORMULAS = {
    "mse": _LossFormulas(
        r"\operatorname{mean}(e^2)",
        r"2 \operatorname{mean}(e\,x)",
        "With **squared error**, each point adds to the gradient in proportion to its residual e.",
    ),
    "mae": _LossFormulas(
        r"\operatorname{mean}(|e|)",
        r"\operatorname{mean}(\operatorname{sign}(e)\,x)",
        "With **absolute error**, only the sign of each residual e affects the gradient.",
    ),
    "huber": _LossFormulas(
        r"\operatorname{mean}\begin{cases} e^2/2 & |e| \le \delta \\ "
        r"\delta\,(|e| - \delta/2) & |e| > \delta \end{cases}",
        r"\operatorname{mean}(\operatorname{clip}(e, -\delta, \delta)\,x)",
        "With the **Huber loss**, a residual e larger than δ affects the gradient as δ would.",
    ),
}


def render_maths_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the loss formula and, for squared error, its learning rate limits."""
    settings = experiment.settings
    if not is_regression_surface(settings):
        st.markdown("The loss is this formula. Its gradient comes from the chain rule.")
        st.code(get_surface_formula(settings), language=None, wrap_lines=True)
        return
    st.latex("e = W x + b - y" if settings.surface == "line_bias" else "e = W x - y")
    for name in LINE_LOSSES if settings.view == "losses" else [settings.loss]:
        formulas = _LOSS_FORMULAS[name]
        st.markdown(formulas.explanation)
        st.latex(
            rf"\text{{loss}} = {formulas.loss} \qquad "
            rf"\frac{{\partial\,\text{{loss}}}}{{\partial W}} = {formulas.gradient}"
        )
    if settings.loss != "mse" or settings.view == "losses":
        return
    quadratic = experiment.main_result.model.quadratic
    curvature, max_stable_rate = quadratic.max_curvature, quadratic.max_stable_rate
    st.markdown(
        f"The steepest curvature is λ = {format_number(curvature, 5)}. A step of gradient "
        "descent at learning rate η multiplies the distance to the minimum, in that direction, by "
        f"1 − ηλ. So learning rate 1/λ = {format_number(max_stable_rate / 2, 4)} gets there in one "
        f"step, and any above 2/λ = {format_number(max_stable_rate, 4)} diverges."
    )


@np.errstate(all="ignore")
def render_table_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the main run's loss, parameters and gradient at each recorded step."""
    settings, main_result = experiment.settings, experiment.main_result
    params, objective = main_result.run.params[:, 0], main_result.model.objective
    names = main_result.model.parameter_names
    columns = {
        "Step": main_result.run.steps,
        "Loss": main_result.losses[:, 0],
        **dict(zip(names, main_result.model.unscale_params(params).T, strict=True)),
    }
    if settings.surface == "line" and settings.loss == "mse":
        x, y = main_result.model.problem.x[:, 0], main_result.model.problem.y
        columns["2·mean((W·x − y)·x)"] = [2 * np.mean((w * x - y) * x) for w in params[:, 0]]
    objectives = {"Computed": unwrap_objective(objective)}
    if isinstance(objective, EditedGradient):
        objectives["Edited"] = objective
    for label, source in objectives.items():
        gradients = np.concatenate([source.loss_and_gradient(p[None])[1] for p in params])
        columns |= {
            f"{label} ∂/∂{name}": gradient
            for name, gradient in zip(names, gradients.T, strict=True)
        }
    cells = pd.DataFrame(
        {name: [format_number(value, 7) for value in values] for name, values in columns.items()}
    )
    st.dataframe(cells, hide_index=True, alt="The loss, parameters and gradient at each step")
    if len(experiment.run_results) > 1:
        st.caption(f"This table is of the main run, {main_result.label}.")
    if settings.standardise:
        st.caption("The parameters are in your units; the gradients are in standardised ones.")


def handle_click(state: PageState[Settings], x: float, y: float) -> None:
    """Move the outlier or the initial point to (`x`, `y`). A one-parameter surface ignores `y`."""
    if state.settings.view == "losses":
        state.change_settings(
            outlier_x=OUTLIER_X_FIELD.clamp_value(round(x, 1)),
            outlier_y=OUTLIER_Y_FIELD.clamp_value(round(y, 1)),
        )
        return
    x, y = np.clip([x, y], COORDINATE_FIELD.low, COORDINATE_FIELD.high).tolist()
    point = {"x0": x} if state.settings.surface == "line" else {"x0": x, "y0": y}
    state.change_settings(random_start=False, **point)


def accepts_clicks(state: PageState[Settings]) -> bool:
    """Return whether the first panel has an editable point: the outlier, or the initial point."""
    settings = state.settings
    if settings.view == "losses":
        return settings.has_outlier and state.is_editable("outlier_x", "outlier_y")
    setting_names = ["x0"] if settings.surface == "line" else ["x0", "y0"]
    return settings.view != "3d" and not settings.scan and state.is_editable(*setting_names)


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("maths", "Maths", render_maths_tab),
        Tab("table", "Table", render_table_tab),
    ),
    on_click=handle_click,
    accepts_clicks=accepts_clicks,
)
