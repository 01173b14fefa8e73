"""The home page: a card for each topic, and the built-in lessons."""

from collections.abc import Mapping

import streamlit as st

from pages.charts.chart_data import ChartData
from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.experiments.topic import Topic
from pages.lessons import serialisation
from pages.runtime.cache import CACHE
from pages.settings.field import SharedSettings
from pages.topics import TOPICS, load_builtin_lessons
from pages.ui.widgets import display

_COVER_HEIGHT_PIXELS = 158  # so that two rows of cards fit a laptop's screen


def get_cover_chart[S: SharedSettings](topic: Topic[S]) -> ChartData:
    """Return the cached thumbnail of `topic`, which is one panel of a real run."""
    settings, panel = topic.thumbnail_source

    def build_chart() -> ChartData:
        scene = topic.build_scene(
            pipeline.get_experiment_result(ExperimentRequest(topic, settings)), None
        )
        return ChartData.from_scene(scene.extract_panel(panel), height=_COVER_HEIGHT_PIXELS)

    return CACHE.get_or_compute(("cover", topic.slug), build_chart)


def render_home_page(pages: Mapping[str, st.Page]) -> None:
    """Render the home page. `pages` maps each slug to the page that its link opens."""
    st.container(key="heading").title("Descent Lab", anchor=False)
    st.markdown(
        "See, and play with, how gradient descent trains a model. Each topic is a short course of "
        "experiments. Change any setting, and when a run fails, find out why."
    )
    slots = []
    with st.grid(4, min_column_width=260):
        for topic in TOPICS.values():
            with st.container(border=True, height="stretch", gap=None, key=f"card_{topic.slug}"):
                st.page_link(pages[topic.slug], label=f"**{topic.title}**", icon=topic.icon)
                slots.append((topic, st.container(height=_COVER_HEIGHT_PIXELS + 5, border=False)))
                st.markdown(f"**{topic.question}** {topic.summary}")
    _render_builtin_lessons(pages)
    st.header("For teachers", anchor=False)
    st.markdown(
        "The address bar always holds the whole experiment, so share it as it is. Each page's tab "
        "**For teachers** makes a quiz or a presenter view, and adds the experiment to a lesson."
    )
    st.page_link(
        pages[serialisation.LESSON_EDITOR_SLUG],
        label="Lessons: write, set and mark them",
        icon=":material/edit_note:",
    )
    # Render the charts last, so that they do not delay the text and links.
    for topic, slot in slots:
        with slot:
            display.render_static_chart(get_cover_chart(topic))


def _render_builtin_lessons(pages: Mapping[str, st.Page]) -> None:
    for heading, is_assignment in (
        ("Ready lessons, of ten minutes each", False),
        ("Homework", True),
    ):
        st.header(heading, anchor=False)
        with st.grid(3, min_column_width=280, gap="xsmall"):
            for lesson in load_builtin_lessons().values():
                if lesson.is_assignment == is_assignment:
                    icon, query = (
                        lesson.steps[0].topic.icon,
                        serialisation.build_lesson_query(lesson),
                    )
                    st.page_link(
                        pages[serialisation.LESSON_SLUG],
                        label=lesson.name,
                        icon=icon,
                        query_params=query,
                    )
    st.page_link(
        pages[serialisation.LESSON_SLUG], label="Open a lesson file", icon=":material/upload_file:"
    )
