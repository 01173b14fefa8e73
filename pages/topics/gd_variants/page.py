"""This topic's Streamlit page: its tabs and click handlers."""

import streamlit as st

from engine.formatting import format_number, format_subscript
from pages.experiments.results import ExperimentResult
from pages.settings.common import LEARNING_RATE_FIELD, uses_lesson_data
from pages.text.escaping import escape_markdown
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState
from pages.ui.widgets import display

from .plots import LOSS_LABEL
from .settings import Settings
from .topic import TOPIC


def render_exact_solution_tab(
    state: PageState[Settings], experiment: ExperimentResult[Settings]
) -> None:
    """Render the least-squares coefficients and loss beside those of each run."""
    model, names = (
        experiment.main_result.model,
        ["intercept", *map(escape_markdown, experiment.data.feature_names)],
    )
    quadratic = model.quadratic
    solutions = {
        "Least squares": (
            model.compute_coefficients(quadratic.minimum),
            quadratic.min_loss * model.loss_unit,
        )
    }
    for result in experiment.run_results:
        solutions[result.label] = (
            model.compute_coefficients(result.run.final_params[0]),
            result.losses[-1, 0],
        )
    columns = {
        "": [*(f"θ{format_subscript(i)}: {name}" for i, name in enumerate(names)), LOSS_LABEL]
    }
    columns |= {
        label: [format_number(value, 7) for value in (*thetas, loss)]
        for label, (thetas, loss) in solutions.items()
    }
    display.render_table(columns, "The exact least-squares answer beside each run's")
    if uses_lesson_data(experiment.settings):
        st.caption(
            "The points are a generated stand-in for those of a course assignment. Its X and y "
            "files can be uploaded under Data."
        )


def render_maths_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the gradient formula, the curvatures and the learning rate limit."""
    quadratic, is_summed = (
        experiment.main_result.model.quadratic,
        experiment.settings.gradient_reduction == "summed",
    )
    factor = "2" if is_summed else r"\frac{2}{|B|}"
    st.latex(
        rf"g = {factor} \sum_{{i \in B}} (\theta \cdot x_i - y_i)\,x_i \qquad "
        r"\text{gradient descent: } \theta \leftarrow \theta - \eta\,g"
    )
    curvatures = ", ".join(format_number(value, 4) for value in quadratic.curvatures[:6])
    if quadratic.n_params > 6:
        curvatures += " …"
    loss_name = "summed squared error" if is_summed else "mean squared error"
    st.markdown(
        f"B is the batch, and each x starts with a 1, for θ₀. The {loss_name} is a bowl with "
        f"curvatures λ = {curvatures}. After k steps of batch gradient descent, the loss above the "
        "least is"
    )
    st.latex(r"\sum_i c_i\,(1 - \eta \lambda_i)^{2k}")
    st.markdown(
        f"The steepest λ limits its learning rate to 2/λ = "
        f"{format_number(quadratic.max_stable_rate, 4)}, and "
        "the flattest sets its speed. Their ratio, the condition number, is "
        f"{format_number(quadratic.condition_number)}."
    )


# The settings that all runs of the momentum map share.
_MOMENTUM_MAP_SETTINGS = {
    "optimizer": "momentum",
    "batch_size": 0,
    "schedule": "constant",
    "warmup_steps": 0,
    "learning_rate_changes": (),
}


def handle_click(state: PageState[Settings], learning_rate: float, momentum: float) -> None:
    """Set the main run to the momentum map's run at (`learning_rate`, `momentum`)."""
    state.change_settings(
        learning_rate=LEARNING_RATE_FIELD.clamp_value(learning_rate),
        momentum=min(round(momentum, 2), 0.99),
        **_MOMENTUM_MAP_SETTINGS,
    )


def accepts_clicks(state: PageState[Settings]) -> bool:
    """Return whether the map is shown, and every setting that a click changes is editable."""
    settings = state.settings
    changed_names = [
        name for name, value in _MOMENTUM_MAP_SETTINGS.items() if getattr(settings, name) != value
    ]
    return settings.view == "map" and state.is_editable("learning_rate", "momentum", *changed_names)


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("exact", "Exact answer", render_exact_solution_tab),
        Tab("maths", "Maths", render_maths_tab),
    ),
    on_click=handle_click,
    accepts_clicks=accepts_clicks,
)
