"""The navigation and styles that every page shares.

With a `pages/` directory, a deep link to a cold server runs that page's file and skips the entry
point. So every page's file calls `run_app`, and each URL path equals its file's name.

Concurrent first sessions then import the app in several threads, and Python deadlocks if they
import its packages in different orders. So every page imports this module before any other of the
app, and this module imports all the rest.
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any

import streamlit as st

from pages.charts import player
from pages.lessons import serialisation
from pages.runtime.config import IS_PRECOMPUTE_ENABLED
from pages.runtime.memory import configure_process
from pages.topics import MAX_CAPACITY_TOPIC, TOPICS, load_builtin_lessons
from pages.ui import accessibility, page, streamlit_compat, url
from pages.ui.files import uploads
from pages.ui.files.table_transfer import TransferTarget
from pages.ui.hooks import TopicPage
from pages.ui.lessons import editor, viewer
from pages.ui.state import cleanup
from pages.ui.state.session import Session
from pages.ui.widgets import inputs, progress

from . import home, precompute

TOPIC_PAGES: dict[str, TopicPage[Any]] = {
    slug: import_module(f"pages.topics.{slug}.page").PAGE for slug in TOPICS
}
_SIDEBAR_WIDTH_PIXELS = 260  # leaves the navigation room for eight topics at 1280
_NEXT_SLUGS = dict(pairwise(TOPICS))
# On one line, because Streamlit dedents and searches it line by line in every rerun.
_STYLE = "<style>{}</style>".format(
    "".join(
        css_path.read_text(encoding="utf-8").replace("\n", " ")
        for css_path in (*page.CSS_PATHS, player.PLAYER_CSS_PATH)
    )
)

configure_process()
streamlit_compat.memoise_chart_specs()
uploads.install_upload_throttle()
cleanup.start_periodic_cleanup()
if IS_PRECOMPUTE_ENABLED:
    precompute.start_precomputation()


def run_app() -> None:
    """Execute one rerun: register the pages, render the current one, and follow any redirect."""
    # Community Cloud overrides these two. With fast reruns, two threads would share a `Session`.
    streamlit_compat.disable_fast_reruns()
    st.set_option("client.showErrorDetails", "none")
    # A Material icon would be fetched from the web.
    st.set_page_config(page_icon="📉", layout="wide", initial_sidebar_state=_SIDEBAR_WIDTH_PIXELS)
    pages_by_slug: dict[str, st.Page] = {}
    for slug, topic in TOPICS.items():
        pages_by_slug[slug] = st.Page(
            partial(render_topic_route, slug, pages_by_slug),
            title=topic.short_title or topic.title,
            url_path=slug,
        )
    pages_by_slug[serialisation.LESSON_EDITOR_SLUG] = st.Page(
        partial(render_editor_route, pages_by_slug),
        title="Lessons",
        visibility="hidden",  # the home page and the teachers' tab link to it
        url_path=serialisation.LESSON_EDITOR_SLUG,
    )
    pages_by_slug[serialisation.LESSON_SLUG] = st.Page(
        render_lesson_route, title="Lesson", url_path=serialisation.LESSON_SLUG, visibility="hidden"
    )
    home_page = st.Page(
        lambda: home.render_home_page(pages_by_slug), title="Descent Lab", default=True
    )
    current_page = st.navigation([home_page, *pages_by_slug.values()], position="top")
    st.html(_STYLE)
    render_in_shell(current_page.url_path, current_page.run)
    session = Session.get_current()
    if (redirect_slug := session.redirect_slug) is not None:
        session.redirect_slug = None
        st.switch_page(pages_by_slug.get(redirect_slug, home_page))


def render_topic_route(slug: str, pages_by_slug: Mapping[str, st.Page] | None = None) -> None:
    """Render the topic `slug`. With `pages_by_slug`, it can transfer a table to a larger topic."""
    page.render_topic_page(
        TOPIC_PAGES[slug],
        _NEXT_SLUGS.get(slug, ""),
        TransferTarget(MAX_CAPACITY_TOPIC, pages_by_slug[MAX_CAPACITY_TOPIC.slug])
        if pages_by_slug
        else None,
    )


def render_lesson_route() -> None:
    """Render the lesson viewer."""
    viewer.render_lesson_viewer(TOPIC_PAGES)


def render_editor_route(pages_by_slug: Mapping[str, st.Page]) -> None:
    """Render the lesson editor."""
    editor.render_lesson_editor(TOPICS, load_builtin_lessons(), pages_by_slug)


def render_in_shell(slug: str, render_page: Callable[[], None]) -> None:
    """Begin the session's rerun, install the shared scripts, render the page and deliver files."""
    session = Session.get_current()
    session.begin_rerun(slug)
    with progress.open_rerun_task():
        with st.container(key="scripts_of_shell"):
            url.install_url_scripts()
            inputs.enable_decimal_commas()
            accessibility.install_scripts()
            session.downloads.container = st.container()
        session.downloads.deliver_files()
        render_page()
        progress.wait_for_files(session)
