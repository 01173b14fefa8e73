"""A lesson's shareable link and its downloads."""

import re

import streamlit as st

from pages.exports.html.pages import USER_DATA_NOTICE, build_lesson_html
from pages.lessons import serialisation
from pages.lessons.model import Lesson
from pages.lessons.serialisation import serialise_lesson
from pages.settings.sources import USER_SOURCE

from .. import url
from ..state.controls import ControlRegistry
from ..state.session import Session

_MAX_PORTABLE_URL_LENGTH = 8000  # the number of characters that common proxies accept


def build_lesson_file_name(lesson: Lesson, suffix: str) -> str:
    """Return the lesson's name in snake case, followed by `suffix`."""
    words = re.findall(r"\w+", lesson.name.lower())
    return "_".join(words or ["lesson"]) + suffix


def render_lesson_sharing_tab(lesson: Lesson, controls: ControlRegistry) -> None:
    """Render the lesson's link, warnings if it is local or long, and the download buttons."""
    link = serialisation.build_lesson_url(url.get_base_url(), lesson)
    st.markdown("**One link holds the whole lesson.** Nothing is stored on the server.")
    with url.guard_links("lesson_link"):
        st.code(link, language=None)
    url.render_local_url_warning(link)
    if len(link) > _MAX_PORTABLE_URL_LENGTH:
        st.warning(
            f"This link has {len(link):,} characters, and some hosts and mail programs take only "
            f"{_MAX_PORTABLE_URL_LENGTH:,}. Try it first, or split the lesson in two.",
            icon=":material/info:",
        )
    with st.container(horizontal=True):
        render_lesson_downloads(lesson, controls)


def render_lesson_downloads(lesson: Lesson, controls: ControlRegistry) -> None:
    """Render the buttons that download `lesson` as HTML and as JSON."""
    session, base_url = Session.get_current(), url.get_base_url()

    def start_html_download() -> None:
        table = session.latest_table
        name = build_lesson_file_name(lesson, ".html")
        session.downloads.start_download(
            name,
            lambda: build_lesson_html(lesson, base_url, table),
        )

    def start_json_download() -> None:
        session.downloads.start_download(
            build_lesson_file_name(lesson, ".json"), lambda: serialise_lesson(lesson)
        )

    for name, label, action in (
        ("html", "Whole lesson (HTML)", start_html_download),
        ("json", "Lesson file (JSON)", start_json_download),
    ):
        st.button(label, icon=":material/download:", **controls.bind_button(name, action))
    if any(step.link.settings.source == USER_SOURCE for step in lesson.steps):
        st.caption(f"{USER_DATA_NOTICE} For the link or the lesson file, hand out your table too.")
