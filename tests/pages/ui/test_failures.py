"""One exception must not break the page, a background thread or later work."""

import pytest

from pages.experiments.requests import ChartRequest
from pages.ui.state import cleanup, prefetch
from pages.ui.state.page_state import PageState
from tests.support.app_driver import (
    click_widget,
    find_widget,
    get_page_metrics,
    get_page_settings,
    rerun_app,
    set_widget_value,
)
from tests.support.experiments import build_url_request
from tests.support.scheduling import wait_for_prefetches

SLUG = "cost_landscape"


def raise_error(*arguments, **keywords):
    raise ZeroDivisionError


@pytest.fixture
def pop_logged_errors(caplog):
    def pop_errors():
        errors = [record.exc_info[0] for record in caplog.records if record.exc_info]
        caplog.clear()
        return errors

    return pop_errors


def test_failed_button_action_is_reported_once(open_page, monkeypatch, pop_logged_errors):
    monkeypatch.setattr(PageState, "unpin_run", raise_error)
    app = open_page(SLUG, pin="rate=0.1")
    click_widget(app, SLUG, "unpin")
    assert "could not be made" in app.toast[0].value and get_page_metrics(app)
    set_widget_value(app, SLUG, "steps", 50)
    assert get_page_settings(app, SLUG).steps == 50
    assert pop_logged_errors() == [ZeroDivisionError]


def test_failed_commit_restores_widget(open_page, monkeypatch, pop_logged_errors):
    app = open_page(SLUG, steps="30")
    monkeypatch.setattr(PageState, "change_settings", raise_error)
    set_widget_value(app, SLUG, "steps", 50)
    rerun_app(app)
    assert find_widget(app, SLUG, "steps").value == get_page_settings(app, SLUG).steps == 30
    assert pop_logged_errors() == [ZeroDivisionError]


def test_cleanup_continues_after_failed_task(monkeypatch, pop_logged_errors):
    calls = []
    monkeypatch.setattr(cleanup, "evict_expired_sessions", raise_error)
    monkeypatch.setattr(cleanup.SCHEDULER, "release_idle_memory", lambda: calls.append("released"))
    cleanup.run_cleanup_tasks()
    monkeypatch.undo()
    assert calls and ZeroDivisionError in pop_logged_errors()


def test_prefetch_error_is_logged(monkeypatch, pop_logged_errors):
    monkeypatch.setattr(prefetch, "get_chart_data", raise_error)
    prefetch.prefetch_charts(
        [ChartRequest(build_url_request(f"{SLUG}?steps=4321"))], lambda view: True
    )
    wait_for_prefetches()
    assert ZeroDivisionError in pop_logged_errors()
