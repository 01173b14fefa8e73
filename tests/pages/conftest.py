"""Fixtures that run the app's pages under Streamlit's AppTest."""

import sys

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest, local_script_runner

from pages.experiments import pipeline
from pages.runtime.cache import CACHE
from pages.ui import player, results, sidebar
from pages.ui.widgets import slider_prefetch
from tests.support.sampling import IS_EXHAUSTIVE

CACHE_MEGABYTES = 600  # holds every preset of a topic
RERUN_TIMEOUT_SECONDS = 300


def render_app():
    """Render the page whose slug is in the session state. AppTest runs this as its script."""
    import streamlit as st

    from pages.entry import shell

    slug = st.session_state["slug"]  # a test sets this to change the page
    pages_by_slug = {
        name: st.Page(lambda: None, url_path=name) for name in (*shell.TOPIC_PAGES, "lesson")
    }
    renderers = {
        "lesson": shell.render_lesson_route,
        "lesson_editor": lambda: shell.render_editor_route(pages_by_slug),
    }
    if slug == "lesson_editor":  # it links to pages
        st.navigation(list(pages_by_slug.values()))
    shell.render_in_shell(slug, renderers.get(slug, lambda: shell.render_topic_route(slug)))


@pytest.fixture(autouse=True)
def keep_main_module(monkeypatch):
    """Restore `__main__`. Streamlit sets it to its script, which a spawned process would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(autouse=True, scope="session")
def enlarge_cache():
    """Keep trained presets between tests. Subprocesses keep the default size."""
    CACHE.__init__(CACHE_MEGABYTES)


@pytest.fixture(autouse=True)
def reduce_app_test_overhead(monkeypatch):
    """Disable AppTest's scan of installed packages for components, and its 1 kHz polling."""
    poll_until_finished = local_script_runner.require_widgets_deltas

    def join_script_thread(runner, timeout):
        runner._script_thread.join(timeout)
        poll_until_finished(runner, 1)

    monkeypatch.setattr(local_script_runner, "require_widgets_deltas", join_script_thread)
    monkeypatch.setattr(
        BidiComponentManager, "discover_and_register_components", lambda *args, **kwargs: None
    )


@pytest.fixture
def disable_training_deadline(monkeypatch):
    """Lift the limit on processor time, for tests that lower the budget from which it derives."""
    monkeypatch.setattr(pipeline, "_MAX_BUDGET_MULTIPLE", 1000)


@pytest.fixture
def disable_advice(monkeypatch):
    """Skip the training of candidate fixes, except under `make test-all`."""
    if not IS_EXHAUSTIVE:
        monkeypatch.setattr(results, "needs_candidate_runs", lambda *arguments: False)
        monkeypatch.setattr(results, "get_advice", lambda *arguments: None)


@pytest.fixture
def open_page():
    """Return a function that opens the page `slug` with a URL query, and returns its AppTest."""

    def open_page(slug, **query):
        app = AppTest.from_function(render_app, default_timeout=RERUN_TIMEOUT_SECONDS)
        app.session_state["slug"] = slug
        app.query_params.update(query)
        app.run()
        assert not app.exception
        return app

    return open_page


@pytest.fixture(autouse=True)
def expand_sidebar_and_disable_delays(monkeypatch):
    """Render all expanders' controls, and disable the render delay and slider prefetching.

    AppTest cannot open an expander; browser tests do. `test_slider_prefetch.py` tests prefetching.
    """
    monkeypatch.setattr(sidebar, "_was_expander_opened", lambda *arguments: True)
    monkeypatch.setattr(player, "_RENDER_DELAY_SECONDS", 0)
    monkeypatch.setattr(slider_prefetch, "prefetch_charts", lambda *arguments: None)
