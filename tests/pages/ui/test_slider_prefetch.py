"""Prefetching of the runs that are one slider step away."""

import pytest

from pages.experiments.requests import ChartRequest
from pages.runtime.cache import CACHE
from pages.ui.state import prefetch, session
from pages.ui.widgets import slider_prefetch
from tests.support.app_driver import find_widget, set_widget_value
from tests.support.experiments import build_url_request
from tests.support.scheduling import wait_for_prefetches


def is_prefetched(query):
    wait_for_prefetches()
    return ChartRequest(build_url_request(f"cost_landscape?{query}")).cache_key in CACHE


@pytest.fixture
def app(open_page, monkeypatch):
    monkeypatch.setattr(slider_prefetch, "prefetch_charts", prefetch.prefetch_charts)
    monkeypatch.setattr(session, "_SESSIONS", set())
    CACHE.clear()
    return open_page("cost_landscape", rate="0.02", steps="30")


def test_adjacent_values_of_last_slider_are_prefetched(app):
    options = find_widget(app, "cost_landscape", "rate").options
    index = options.index("0.02")
    cached_flags = [
        is_prefetched(f"rate={rate}&steps=30") for rate in options[index - 2 : index + 3]
    ]
    assert cached_flags == [False, True, True, True, False]
    set_widget_value(app, "cost_landscape", "steps", 50)
    assert is_prefetched("rate=0.02&steps=40") and is_prefetched("rate=0.02&steps=60")
    assert not is_prefetched("rate=0.025&steps=50")


def test_nothing_is_prefetched_while_another_session_is_active(app, open_page):
    open_page("gd_variants")
    set_widget_value(app, "cost_landscape", "steps", 50)
    assert not is_prefetched("rate=0.02&steps=40")
