"""The tabs that every page has."""

import pytest

from pages.runtime import scheduler, worker_pool
from tests.support.app_driver import click_player_button, list_tab_ids, open_tab, set_widget_value


def test_step_tab_matches_manual_update(open_page):
    app = open_page("cost_landscape", optimizer="momentum", rate="0.1")
    open_tab(app, "cost_landscape", "step")
    set_widget_value(app, "cost_landscape", "step.number", 2)
    w1 = 5 - 0.1 * 112 / 3
    g = 28 / 3 * (w1 - 1)
    v = 0.9 * 112 / 3 + g
    assert f"(0.9) (37.3333) + ({g:.6g}) = {v:.6g}" in app.latex[0].value
    assert f"{w1:.6g} - (0.1)({v:.6g}) = {w1 - 0.1 * v:.6g}" in app.latex[0].value


def test_late_step_is_replayed_in_worker(open_page, monkeypatch):
    monkeypatch.setattr(scheduler, "INLINE_MAX_SECONDS", 0)
    app = open_page("cost_landscape", v="1")
    open_tab(app, "cost_landscape", "step")
    set_widget_value(app, "cost_landscape", "step.number", 100)
    assert f"= {1 + 4 * (1 - 0.01 * 28 / 3) ** 100:.6g}" in app.latex[0].value


def test_lost_worker_in_tab_shows_error(open_page, monkeypatch):
    def raise_worker_lost(*arguments):
        raise worker_pool.WorkerLostError("The run was cut short")

    app = open_page("cost_landscape", rate="0.0123")
    monkeypatch.setattr(scheduler.SCHEDULER, "run_in_workers", raise_worker_lost)
    open_tab(app, "cost_landscape", "step")
    assert "cut short" in app.error[0].value


def test_download_dialog_describes_script_output(open_page):
    def get_script_description(slug, **query):
        app = open_page(slug, **query)
        click_player_button(app, slug, "download")
        set_widget_value(app, slug, "downloads.preview", True)
        return " ".join(element.value for element in app.markdown if "script" in element.value)

    single_seed_text = get_script_description("cost_landscape", steps="3")
    assert single_seed_text.endswith(f"**{14 / 3 * (4 * (1 - 0.01 * 28 / 3) ** 3) ** 2:.4g}**.")
    assert "first of the 20 seeds" in get_script_description("activation_comparison", epochs="1")
    assert "rounding" in get_script_description(
        "activation_comparison", activations="tanh", hidden="8-8", start="large"
    )


@pytest.mark.parametrize(
    ("slug", "tab_id", "with_tab", "without_tab"),
    [
        ("generalisation", "confusion", {"task": "rare"}, {"task": "curve"}),
        ("activation_comparison", "linear_map", {"activations": "linear"}, {"activations": "relu"}),
    ],
)
def test_tab_is_shown_only_where_it_applies(open_page, slug, tab_id, with_tab, without_tab):
    assert tab_id in list_tab_ids(open_page(slug, epochs="2", **with_tab), slug)
    assert tab_id not in list_tab_ids(open_page(slug, epochs="2", **without_tab), slug)
