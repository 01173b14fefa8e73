"""The tab with a classifier's confusion matrix and recalls, for each data split."""

import numpy as np
import streamlit as st

from engine.formatting import format_percent
from engine.inspection import compute_confusion_matrices, compute_recalls
from pages.experiments import pipeline
from pages.experiments.results import ExperimentResult
from pages.settings.field import SharedSettings
from pages.text.escaping import escape_markdown

from ..state.page_state import PageState
from ..widgets import display

_MAX_SIDE_BY_SIDE_CLASS_COUNT = 3


def has_classes[S: SharedSettings](state: PageState[S]) -> bool:
    """Return whether the target is classes, so that the tab applies."""
    return bool(pipeline.get_data_summary(state.request).class_names)


def render_confusion_tab[S: SharedSettings](
    state: PageState[S], experiment: ExperimentResult[S]
) -> None:
    """Render a confusion matrix of the main run for each data split."""
    names, problems = (
        [escape_markdown(name) for name in experiment.data.class_names],
        experiment.main_result.model.problems,
    )
    with st.grid(2 if len(names) <= _MAX_SIDE_BY_SIDE_CLASS_COUNT else 1):
        for split_name, problem in problems.items():
            (counts,) = compute_confusion_matrices(problem, experiment.main_result.run.final_params)
            title = f"{split_name.capitalize()} points"
            columns = {title: [f"Truly {name}" for name in names]}
            for predicted, name in enumerate(names):
                cells = enumerate(counts[:, predicted])
                columns[f"Called {name}"] = [
                    _format_cell(count, actual == predicted) for actual, count in cells
                ]
            columns["Recall"] = [
                "—" if np.isnan(recall) else format_percent(recall)
                for recall in compute_recalls(counts)
            ]
            display.render_table(columns, f"Confusion matrix: {title}")
    if len(problems) == 1:
        st.caption("Set a test share to score points that the model has not seen.")


def _format_cell(point_count: int, is_correct: bool) -> str:
    if is_correct:
        return f"**{point_count:,}**"
    return f":orange-background[{point_count:,}]" if point_count else "0"
