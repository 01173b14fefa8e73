"""The player's slider can change a setting, and follows that setting when a control changes it."""

from pages.sweeps.runner import get_chart_data
from tests.support.app_driver import (
    get_app_query,
    get_page_state,
    get_page_text,
    send_player_request,
    set_widget_value,
)

SLUG = "logistic_regression"


def send_slider_frame(app, frame, chart_id=None):
    chart_id = chart_id or get_chart_data(get_page_state(app, SLUG).view).id
    send_player_request(app, SLUG, slider=True, frame=frame, run=chart_id)


def get_seek_id(app):
    return get_page_state(app, SLUG).player.seek_command.id


def test_slider_updates_link_and_only_a_control_seeks(open_page):
    app = open_page(SLUG, view="threshold", show="threshold")
    seek_id = get_seek_id(app)
    send_slider_frame(app, 19)
    assert get_app_query(app)["threshold"] == "0.2"
    assert "At a threshold of 0.2," in get_page_text(app)
    assert get_seek_id(app) == seek_id
    set_widget_value(app, SLUG, "threshold.typed", 0.7)
    assert get_seek_id(app) != seek_id


def test_slider_does_not_change_locked_setting(open_page):
    app = open_page(SLUG, view="threshold", show="steps")
    send_slider_frame(app, 19)
    assert get_app_query(app)["threshold"] == "0.5"


def test_request_for_unknown_chart_or_frame_is_ignored(open_page):
    app = open_page(SLUG, view="threshold")
    send_slider_frame(app, 19, chart_id="expired")
    send_slider_frame(app, 99)
    assert get_app_query(app)["threshold"] == "0.5"
