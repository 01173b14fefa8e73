"""This topic's Streamlit page: its tabs and click handlers."""

import math
from functools import partial

import numpy as np
import streamlit as st

from engine.formatting import format_count, format_number, format_percent
from engine.losses import softmax
from pages.experiments import pipeline
from pages.experiments.results import ExperimentResult
from pages.plots import classification
from pages.settings.common import COORDINATE_FIELD
from pages.text.escaping import escape_markdown
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.data_facts import DataFacts
from pages.ui.state.page_state import PageState
from pages.ui.tabs import confusion
from pages.ui.widgets import display, inputs

from .plots import get_network_labels
from .settings import MAX_ADDED_POINT_COUNT, AddedPoint, Settings
from .topic import TOPIC
from .training import append_added_points, get_logged_epochs


@np.errstate(all="ignore")
def render_log_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the loss and the accuracy on each split, at the logged epochs."""
    main_result = experiment.main_result
    epochs = main_result.compute_progress("epochs")
    is_logged = np.isin(epochs, [*get_logged_epochs(experiment.settings), epochs[-1]])
    columns = {"Epoch": [format_number(epoch, 6) for epoch in epochs[is_logged]]}
    for part, problem in main_result.model.problems.items():
        losses, accuracies = (
            main_result.losses_by_split[part],
            problem.accuracy(main_result.run.params[is_logged, 0]),
        )
        columns[f"{part.capitalize()} loss"] = [
            format_number(loss, 4) for loss in losses[is_logged, 0]
        ]
        columns[f"{part.capitalize()} accuracy"] = list(map(format_percent, accuracies))
    display.render_table(columns, "The loss and accuracy as training goes on")


def render_classify_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render inputs for the probe point, and its logit and probability for each class."""
    data = experiment.data
    point = experiment.settings.probe_point
    if len(point) != 2:
        point = tuple(float(f"{value:.3g}") for value in np.median(data.x, axis=0))

    def set_probe_coordinate(axis: int, value: float) -> None:
        current_point = (
            state.settings.probe_point if len(state.settings.probe_point) == 2 else point
        )
        state.change_settings(
            probe_point=(*current_point[:axis], value, *current_point[axis + 1 :])
        )

    for axis, column in enumerate(st.columns(4)[:2]):
        with column:
            label = escape_markdown(data.feature_names[axis])
            inputs.render_number_input(
                state,
                f"probe.{axis}",
                label,
                COORDINATE_FIELD,
                point[axis],
                partial(set_probe_coordinate, axis),
            )
    with np.errstate(all="ignore"):
        logits = experiment.main_result.model.predict(
            experiment.main_result.run.final_params, np.array([point])
        )[0, 0]
        probabilities = softmax(np.nan_to_num(logits))
    columns = {
        "Class": [escape_markdown(name) for name in data.class_names],
        "Logit z": [format_number(z, 4) for z in logits],
        "Probability: softmax(z)": [format_percent(probability) for probability in probabilities],
    }
    display.render_table(columns, "The probability of each class at the chosen point")


CLICK_ACTION_KEY = "click_action"  # its value is the class index to add, or an action below
CLASSIFY_ACTION, REMOVE_ACTION = "classify", "remove"
_MAX_CLICK_DISTANCE_FRACTION = 0.06  # from the point to remove, relative to the axis spans


def accepts_clicks(state: PageState[Settings]) -> bool:
    """Return whether the view handles clicks. Locks do not apply, since probing changes no run."""
    return state.settings.view != "backprop"


def render_click_controls(state: PageState[Settings], facts: DataFacts) -> None:
    """Render the click action selector, and a button that removes all added points."""
    if facts.class_names is None:
        return  # the page already shows the data error
    actions: dict[int | str, str] = {
        CLASSIFY_ACTION: "Classifies the point",
        **{i: f"Adds a point of {name}" for i, name in enumerate(facts.class_names)},
        REMOVE_ACTION: "Removes an added point",
    }
    help_text = "An added point joins the training data, and the network trains again."
    if accepts_clicks(state):
        inputs.render_ui_state_selectbox(
            state, CLICK_ACTION_KEY, "A click", actions, help=help_text
        )
    if added_count := len(state.settings.added_points):
        button_arguments = state.controls.bind_button(
            "remove_added", lambda: state.change_settings(added_points=())
        )
        st.button(f"Remove {format_count(added_count, 'added point')}", **button_arguments)


def handle_click(state: PageState[Settings], x1: float, x2: float) -> None:
    """Apply the selected click action at (`x1`, `x2`): classify, remove or add a point."""
    action, added_points = (
        state.controls.get_ui_state(CLICK_ACTION_KEY, CLASSIFY_ACTION),
        state.settings.added_points,
    )
    if action == CLASSIFY_ACTION:
        state.change_settings(probe_point=(x1, x2))
    elif action == REMOVE_ACTION:
        _remove_nearest_point(state, x1, x2)
    elif len(added_points) < MAX_ADDED_POINT_COUNT:
        state.change_settings(added_points=(*added_points, AddedPoint(x1, x2, action)))
    else:
        state.messages.toast = f"Up to {MAX_ADDED_POINT_COUNT} points can be added."


def _remove_nearest_point(state: PageState[Settings], x1: float, x2: float) -> None:
    """Remove the added point nearest to (`x1`, `x2`), or show a message if none is in range."""
    added_points = state.settings.added_points
    x, y = classification.build_feature_axes(
        append_added_points(state.settings, pipeline.get_dataset(state.request))
    )
    distances = [
        math.hypot((point.x1 - x1) / (x.high - x.low), (point.x2 - x2) / (y.high - y.low))
        for point in added_points
    ]
    if min(distances, default=1) > _MAX_CLICK_DISTANCE_FRACTION:
        state.messages.toast = "Click a point that you added. Each has a square around it."
        return
    nearest_index = distances.index(min(distances))
    state.change_settings(
        added_points=added_points[:nearest_index] + added_points[nearest_index + 1 :]
    )


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("log", "Log", render_log_tab),
        Tab("confusion", "Confusion", confusion.render_confusion_tab),
        Tab("classify", "Classify a point", render_classify_tab),
    ),
    on_click=handle_click,
    accepts_clicks=accepts_clicks,
    render_extra_controls=render_click_controls,
    get_network_labels=get_network_labels,
)
