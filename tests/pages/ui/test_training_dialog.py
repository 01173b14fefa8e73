"""Training longer, and changing the learning rate part of the way through."""

import numpy as np
import pytest
from pytest import approx

from engine.optimizers import SCHEDULES
from pages.experiments import pipeline
from tests.support.app_driver import (
    click_player_button,
    click_widget,
    find_widget,
    get_app_query,
    get_page_metrics,
    get_page_state,
    has_widget,
)
from tests.support.experiments import train_from_url


def get_main_run(app, slug):
    return pipeline.get_experiment_result(get_page_state(app, slug).request).main_result.run


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize(
    ("slug", "query"),
    [("gd_variants", {"steps": "20"}), ("classifier_2d", {"epochs": "12", "hidden": "3"})],
)
def test_train_longer_preserves_earlier_steps(open_page, slug, query, schedule):
    app = open_page(slug, schedule=schedule, batch="30", optimizer="momentum", warmup="4", **query)
    before = get_main_run(app, slug)
    click_player_button(app, slug, "longer")
    after = get_main_run(app, slug)
    assert after.steps[-1] == 2 * before.steps[-1]
    assert np.array_equal(after.params[: len(before.steps)], before.params)
    assert after.final_loss != before.final_loss
    assert get_page_state(app, slug).player.seek_command.autoplay


def test_rate_change_applies_from_frame_and_is_in_url(open_page):
    app = open_page("cost_landscape", rate="0.01", steps="10")
    click_player_button(app, "cost_landscape", "new_rate", frame=4)
    find_widget(app, "cost_landscape", "new_rate.4").set_value(0.05)
    click_widget(app, "cost_landscape", "use_rate")
    distance = 4 * (1 - 0.01 * 28 / 3) ** 4 * (1 - 0.05 * 28 / 3) ** 6
    assert get_main_run(app, "cost_landscape").final_params.item() == approx(1 + distance)
    assert get_app_query(app)["rate_changes"] == "4:0.05"
    assert get_page_metrics(open_page("cost_landscape", **get_app_query(app))) == get_page_metrics(
        app
    )
    click_widget(app, "cost_landscape", "rate_changes.4.0.05")
    assert get_app_query(app)["rate_changes"] == ""


def test_rate_change_applies_at_epoch_boundary():
    optimizer = train_from_url(
        "classifier_2d?hidden=2&epochs=5&batch=50&rate=0.1&rate_changes=2:0.3"
    ).main_result.run.optimizer
    assert [0.1 * optimizer.schedule(step) for step in (7, 8)] == approx([0.1, 0.3])


def test_fix_removes_divergent_rate_change(open_page):
    app = open_page("cost_landscape", rate="0.01", rate_changes="5:0.4")
    click_widget(app, "cost_landscape", "fix")
    assert (get_page_metrics(app)["W"], get_app_query(app)["rate_changes"]) == ("1", "")


@pytest.mark.parametrize("button", ["longer", "new_rate"])
def test_restricted_link_ignores_continue_buttons(open_page, button):
    app = open_page("cost_landscape", steps="10", show="data_seed")
    click_player_button(app, "cost_landscape", button, frame=4)
    assert get_app_query(app)["steps"] == "10"
    assert not has_widget(app, "cost_landscape", "use_rate")
