"""This topic's Streamlit page and its tabs."""

import streamlit as st

from data.dataset import DataSplit
from engine.formatting import format_number
from pages.experiments.results import ExperimentResult
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState
from pages.ui.tabs import confusion
from pages.ui.widgets import display

from .settings import Settings
from .topic import TOPIC

_SPLIT_DESCRIPTIONS = {
    DataSplit.TRAINING: "Its gradient moves the weights.",
    DataSplit.VALIDATION: "It decides when to stop, and which value of a sweep is best.",
    DataSplit.TEST: "Nothing is chosen by it, so its score is fair. Look at it last.",
}


def render_splits_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render each data split's size, final loss and purpose."""
    losses = experiment.main_result.losses_by_split
    rows = [
        (
            part.capitalize(),
            f"{len(points.y):,}",
            format_number(losses[part][-1, 0], 6),
            _SPLIT_DESCRIPTIONS[part],
        )
        for part, points in experiment.data.splits.items()
    ]
    display.render_table_from_rows(
        ("Set", "Points", "Final loss", "Use"), rows, "The sets of points"
    )
    if experiment.data.class_names and len(rows) > 1:
        st.caption(
            "The split is stratified: each class is shared out as evenly as its size allows."
        )


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("sets", "The sets", render_splits_tab),
        Tab("confusion", "Confusion", confusion.render_confusion_tab, confusion.has_classes),
    ),
)
