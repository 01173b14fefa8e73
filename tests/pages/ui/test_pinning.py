"""Pinning a run."""

import pytest

from tests.support.app_driver import (
    click_player_button,
    click_widget,
    get_app_query,
    get_page_text,
    has_widget,
    set_widget_value,
)


@pytest.mark.parametrize(
    ("slug", "query"),
    [
        ("cost_landscape", {"scan": "1"}),
        ("cost_landscape", {"surface": "saddle", "view": "basins", "steps": "5"}),
    ],
)
def test_pin_text_omits_overlay_when_unsupported(open_page, slug, query):
    app = open_page(slug, **query)
    click_player_button(app, slug, "pin")
    assert "Pinned." in get_page_text(app)
    assert "are drawn" not in get_page_text(app)


def test_comparison_table_lists_differences(open_page):
    app = open_page("cost_landscape", v="1")
    click_player_button(app, "cost_landscape", "pin")
    set_widget_value(app, "cost_landscape", "rate", 0.1)
    rows = app.table[0].value.set_index("What differs").map(lambda cell: cell.replace("\\", ""))
    assert rows.loc["Learning rate"].tolist() == ["0.01", "0.1"]
    assert rows.loc["**Loss**"].tolist() == ["2.305×10⁻⁷", "0"]
    assert "Steps" not in rows.index


def test_pinned_run_round_trips_through_url(open_page):
    app = open_page("cost_landscape", optimizer="momentum", momentum="0.5")
    click_player_button(app, "cost_landscape", "pin")
    assert get_app_query(app)["pin"] == ""
    set_widget_value(app, "cost_landscape", "optimizer", "gd")
    assert get_app_query(app)["pin"] == "optimizer=momentum&momentum=0.5"
    assert (
        open_page("cost_landscape", **get_app_query(app)).table[0].value.equals(app.table[0].value)
    )
    click_widget(app, "cost_landscape", "unpin")
    assert "pin" not in get_app_query(app)


@pytest.mark.parametrize("pin", ["rate=fast", "pin=pin", "source=own"])
def test_invalid_pin_is_dropped_with_notice(open_page, pin):
    app = open_page("cost_landscape", rate="0.1", pin=pin)
    assert "pinned run cannot be used" in app.warning[0].value
    assert not has_widget(app, "cost_landscape", "unpin")


def test_over_budget_pin_shows_error_and_can_be_removed(open_page):
    app = open_page("classifier_2d", epochs="2", pin="epochs=100000&points=100000")
    assert "pinned run cannot be made" in app.error[0].value
    click_widget(app, "classifier_2d", "unpin")
    assert not app.error
