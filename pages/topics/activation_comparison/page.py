"""This topic's Streamlit page and its tabs."""

import streamlit as st

from engine.activations import ACTIVATIONS
from engine.formatting import format_number
from engine.inspection import count_inactive_units
from pages.experiments.reports import sentences
from pages.experiments.results import ExperimentResult
from pages.text.escaping import escape_markdown
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState
from pages.ui.widgets import display

from .plots import draw_activations_scene, draw_train_test_scene
from .report import (
    compute_late_fluctuation,
    compute_loss_percentiles,
    find_median_seed_index,
    fit_least_squares_plane,
)
from .settings import Settings
from .topic import TOPIC


def render_table_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render each network's loss percentiles, fluctuation and inactive unit counts."""
    rows = []
    for result in experiment.run_results:
        problem = result.model.problem
        inactive_counts = count_inactive_units(problem.network, result.run.final_params, problem.x)
        unit_count = sum(problem.network.hidden)
        count_cells = (
            f"{format_number(count.mean(), 2)} of {unit_count}" if count.any() else "0"
            for count in inactive_counts
        )
        losses = (
            *compute_loss_percentiles(result),
            compute_late_fluctuation(result),
            sentences.compute_median_loss(result.losses[-1]),
        )
        rows.append(
            (
                result.label,
                *map(format_number, losses),
                *count_cells,
                str(result.run.diverged.sum()),
            )
        )
    headings = (
        "Network",
        f"{experiment.main_result.evaluation_split.capitalize()} loss: 10%",
        "median",
        "90%",
        "Fluctuation",
        "Median training loss",
        "Dead units",
        "Saturated",
        "Diverged",
    )
    display.render_table_from_rows(headings, rows, "Each network's results over the seeds")
    st.caption(
        "Fluctuation is the typical jump between the later points of a curve, less its trend. Unit "
        "counts are means over the seeds; a unit is dead if it is off at every training point."
    )


def render_train_test_tab(
    state: PageState[Settings], experiment: ExperimentResult[Settings]
) -> None:
    """Render the training loss curves beside the evaluation loss curves."""
    display.render_scene(draw_train_test_scene(experiment), height=340)


def render_functions_tab(
    state: PageState[Settings], experiment: ExperimentResult[Settings]
) -> None:
    """Render the plot and the formula of each selected activation."""
    activation_names = experiment.settings.activations
    display.render_scene(draw_activations_scene(activation_names))
    st.latex(
        r" \qquad ".join(
            rf"\text{{{ACTIVATIONS[name].label}: }} {ACTIVATIONS[name].formula}"
            for name in activation_names
        )
    )


def render_linear_map_tab(
    state: PageState[Settings], experiment: ExperimentResult[Settings]
) -> None:
    """Render each linear network's coefficients beside the least-squares solution."""
    st.markdown("Layers with no activation multiply out to a single one:")
    st.latex(r"W_2 (W_1 x + b_1) + b_2 = (W_2 W_1)\,x + (W_2 b_1 + b_2)")
    exact_coefficients, loss = fit_least_squares_plane(experiment.main_result)
    columns = {
        "": [
            "Intercept",
            *(f"Slope of {escape_markdown(name)}" for name in experiment.data.feature_names),
            f"{experiment.main_result.evaluation_split.capitalize()} loss",
        ],
        "Least squares": [format_number(value, 7) for value in (*exact_coefficients, loss)],
    }
    for result in experiment.run_results:
        if result.model.problem.network.is_linear:
            seed_index = find_median_seed_index(result)
            values = (
                *result.model.compute_coefficients(result.run.final_params[seed_index]),
                result.evaluation_losses[-1, seed_index],
            )
            columns[f"{result.label}, median seed"] = [format_number(value, 7) for value in values]
    display.render_table(columns, "The plane that each linear network computes")


def has_linear_network(state: PageState[Settings]) -> bool:
    """Return whether any network has no activation or no hidden layer."""
    settings = state.settings
    shapes = settings.hidden_sizes, *settings.other_hidden_sizes
    return "linear" in settings.activations or () in shapes


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("table", "Table", render_table_tab),
        Tab("train_and_test", "Train and test", render_train_test_tab),
        Tab("functions", "Functions", render_functions_tab),
        Tab("linear_map", "Linear map", render_linear_map_tab, has_linear_network),
    ),
)
