"""A player button acts on the chart that was clicked, even if a newer one was sent."""

import pytest

from pages.sweeps.runner import get_chart_data
from pages.ui.dialogs import download
from pages.ui.state.displayed_charts import STALE_CLICK_MESSAGE
from tests.support.app_driver import (
    click_widget,
    get_app_query,
    get_page_state,
    get_page_text,
    has_widget,
    send_player_request,
    set_widget_value,
)

SLUG = "cost_landscape"
SWEEP = {
    "surface": "ravine",
    "optimizer": "momentum",
    "steps": "5",
    "sweep": "momentum",
    "sweep_range": "0,1",
}


def get_current_chart(app):
    return get_chart_data(get_page_state(app, SLUG).view)


def click_button(app, button, chart_data, frame):
    send_player_request(
        app, SLUG, button=button, run=chart_data.id, frame=frame, yaw=0, pitch=0, zoomedPanel=-1
    )


@pytest.fixture
def replaced_sweep(open_page):
    """Return the app after a range change, the earlier chart, and that chart's frame for 0.7."""
    app = open_page(SLUG, **SWEEP)
    chart_data = get_current_chart(app)
    set_widget_value(app, SLUG, "sweep_range.momentum.1.typed", 0.75)
    frame = chart_data.playback.swept_setting.values.index(0.7)
    assert get_current_chart(app).playback.swept_setting.values[frame] != 0.7
    return app, chart_data, frame


def test_use_value_applies_displayed_value(replaced_sweep):
    app, chart_data, frame = replaced_sweep
    for _ in range(2):  # a double click
        click_button(app, "use_value", chart_data, frame)
        assert (get_app_query(app)["momentum"], get_app_query(app)["sweep"]) == ("0.7", "none")
        assert STALE_CLICK_MESSAGE not in get_page_text(app)


def test_pin_uses_displayed_value(replaced_sweep, open_page):
    app, chart_data, frame = replaced_sweep
    click_button(app, "pin", chart_data, frame)
    assert "momentum=0.7" in get_app_query(app)["pin"]
    assert (get_app_query(app)["momentum"], get_app_query(app)["sweep"]) == ("0.9", "momentum")
    assert (
        get_page_state(open_page(SLUG, **get_app_query(app)), SLUG).pinned_request.settings.momentum
        == 0.7
    )
    click_widget(app, SLUG, "unpin")
    assert "pin" not in get_app_query(app)


def test_save_exports_displayed_chart(replaced_sweep, monkeypatch):
    app, chart_data, frame = replaced_sweep
    saved_values = []

    def record_file(saved, image_format, view_state):
        saved_values.append(saved.playback.swept_setting.values[view_state.frame])
        return b""

    monkeypatch.setattr(download, "export_chart_image", record_file)
    downloads = get_page_state(app, SLUG).downloads
    monkeypatch.setattr(
        downloads,
        "start_download",
        lambda name, build_content: build_content(),
    )
    click_button(app, "download", chart_data, frame)
    click_widget(app, SLUG, "png")
    assert saved_values == [0.7]


def test_rate_change_uses_displayed_step(open_page):
    app = open_page(SLUG, steps="100")
    chart_data = get_current_chart(app)
    set_widget_value(app, SLUG, "steps.typed", 5000)
    assert get_current_chart(app).playback.run_lengths[60] != 60
    click_button(app, "new_rate", chart_data, 60)
    assert "up to step 60," in get_page_text(app)


def test_rate_change_past_shortened_run_is_rejected(open_page):
    app = open_page(SLUG, steps="100")
    chart_data = get_current_chart(app)
    set_widget_value(app, SLUG, "steps.typed", 10)
    click_button(app, "new_rate", chart_data, 60)
    assert STALE_CLICK_MESSAGE in get_page_text(app)
    assert not has_widget(app, SLUG, "use_rate")


def test_use_value_of_replaced_sweep_is_rejected(replaced_sweep):
    app, chart_data, frame = replaced_sweep
    set_widget_value(app, SLUG, "sweep", "rate")
    before = get_app_query(app)
    click_button(app, "use_value", chart_data, frame)
    assert get_app_query(app) == before
    assert STALE_CLICK_MESSAGE in get_page_text(app)


def test_click_on_unknown_chart_is_rejected(open_page):
    other_chart = get_current_chart(open_page(SLUG, **SWEEP | {"steps": "6"}))
    app = open_page(SLUG, **SWEEP)
    click_button(app, "use_value", other_chart, 3)
    assert get_app_query(app)["sweep"] == "momentum"
    assert STALE_CLICK_MESSAGE in get_page_text(app)
