"""This topic's Streamlit page: its tabs."""

import numpy as np
import streamlit as st

from engine.formatting import format_number
from pages.experiments.results import ExperimentResult
from pages.text.escaping import escape_markdown
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState
from pages.ui.tabs import confusion
from pages.ui.widgets import display

from .settings import Settings
from .topic import TOPIC
from .training import is_binary


@np.errstate(all="ignore")
def render_coefficients_tab(
    state: PageState[Settings], experiment: ExperimentResult[Settings]
) -> None:
    """Render the bias and the weights in the data's units, with odds ratios for two classes."""
    data, result = experiment.data, experiment.main_result
    class_names = list(map(escape_markdown, data.class_names))
    coefficients = [
        result.model.compute_coefficients(result.run.final_params[0].astype(float)[None], output)[0]
        for output in range(result.model.problem.network.sizes[-1])
    ]
    columns = {"Term": ["Bias b", *map(escape_markdown, data.feature_names)]}
    if is_binary(data):
        weights = coefficients[0][1:]
        columns |= {
            "Coefficient": [format_number(value, 4) for value in coefficients[0]],
            "Odds ratio": ["—", *(format_number(value, 4) for value in np.exp(weights))],
            "Coefficient × standard deviation": [
                "—",
                *map(format_number, weights * data.x.std(axis=0)),
            ],
        }
        caption = (
            f"One more unit of a feature adds its coefficient to the log-odds of {class_names[1]}, "
            "and multiplies the odds by its odds ratio. To compare features that have different "
            "units, use the last column."
        )
    else:
        for name, values in zip(class_names, coefficients, strict=True):
            columns[f"Logit of {name}"] = [format_number(value, 4) for value in values]
        caption = (
            "One more unit of a feature adds its coefficient to that class's logit. Only the "
            "differences between classes change the probabilities."
        )
    st.caption(" ".join([caption, *_list_coefficient_notes(experiment)]))
    display.render_table(columns, "The coefficients, in the units of the data")


def _list_coefficient_notes(experiment: ExperimentResult[Settings]) -> list[str]:
    """Return the reasons why the coefficients differ from the picture's, or from a textbook's."""
    settings, result = experiment.settings, experiment.main_result
    is_regularised = bool(settings.l1 or settings.l2)
    is_separated = result.model.problem.accuracy(result.run.final_params)[0] == 1
    notes = {
        "These are for cross-entropy.": settings.view == "losses",
        "Training used standardised features, and these are converted back to the data's units.": (
            settings.standardise
        ),
        "Regularisation has shrunk them.": is_regularised,
        "The classes are separable, so the coefficients grow without limit, and their sizes mean "
        "nothing. L2 regularisation holds them.": is_separated and not is_regularised,
    }
    return [note for note, applies in notes.items() if applies]


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("coefficients", "Coefficients", render_coefficients_tab),
        Tab(
            "confusion",
            "Confusion",
            confusion.render_confusion_tab,
            lambda state: state.settings.view != "threshold",
        ),
    ),
)
