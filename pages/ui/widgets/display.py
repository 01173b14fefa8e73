"""Render static charts and tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from pages.charts import player
from pages.charts.chart_data import ChartData
from pages.charts.player import ViewState
from pages.charts.scene import Scene
from pages.experiments.results import ExperimentResult
from pages.settings.field import SharedSettings

from ..state.page_state import PageState
from . import inputs


def render_static_chart(chart_data: ChartData) -> None:
    """Render the last frame of `chart_data`, without player controls."""
    spec = player.build_static_spec(chart_data, ViewState(chart_data.shape.frame_count - 1))
    st.vega_lite_chart(spec=spec, width="stretch", alt=chart_data.description)


def render_scene(scene: Scene, height: int = 300) -> None:
    """Render `scene` as a static chart, `height` pixels high."""
    render_static_chart(ChartData.from_scene(scene, height=height))


def render_table_from_rows(
    headings: Sequence[str], rows: Sequence[Sequence[str]], alt: str
) -> None:
    """Render `rows` of Markdown cells under `headings`. `alt` is the accessible name."""
    render_table(dict(zip(headings, zip(*rows, strict=True), strict=True)), alt)


def render_table(columns: Mapping[str, Sequence[Any]], alt: str) -> None:
    """Render a short table of Markdown cells, given by column. `alt` is the accessible name."""
    st.table(pd.DataFrame(dict(columns)), hide_index=True, border="horizontal", alt=alt)


def render_run_selector[S: SharedSettings](
    state: PageState[S], experiment: ExperimentResult[S], name: str
) -> int:
    """Render a selectbox if `experiment` has several runs. Return the selected run's index."""
    labels = {index: result.label for index, result in enumerate(experiment.run_results)}
    return (
        0
        if len(labels) == 1
        else int(inputs.render_ui_state_selectbox(state, name, "Run", labels, width=260))
    )
