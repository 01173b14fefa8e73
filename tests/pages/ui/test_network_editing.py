"""Changing the network on its diagram."""

import pytest

from pages.experiments import pipeline
from tests.support.app_driver import (
    click_widget,
    find_widget,
    get_app_query,
    get_page_state,
    get_page_text,
    has_widget,
    rerun_app,
    send_diagram_actions,
    set_widget_value,
)

SLUG = "classifier_2d"


@pytest.fixture
def app(open_page):
    return open_page(SLUG, hidden="3-2", epochs="2", view="network")


def get_initial_weights(app):
    main_result = pipeline.get_experiment_result(get_page_state(app, SLUG).request).main_result
    return main_result.model.problem.network.unpack(main_result.run.params[0, 0])


def test_batched_actions_apply_exactly_once(app):
    send_diagram_actions(app, SLUG, "units:1:1", "units:1:1", "layers:1", "units:3:-1")
    rerun_app(app)
    assert get_app_query(app)["hidden"] == "5-2-1"


def test_out_of_range_edit_shows_limit(app):
    set_widget_value(app, SLUG, "features", ["x2"])
    set_widget_value(app, SLUG, "features", [])
    assert get_app_query(app)["features"] == "x2" and "keep at least one" in get_page_text(app)
    send_diagram_actions(app, SLUG, "units:2:-1", "units:2:-1")
    assert get_app_query(app)["hidden"] == "3-1" and "1 to 128 units" in get_page_text(app)


def test_initial_value_survives_feature_and_unit_changes(app):
    send_diagram_actions(app, SLUG, "value:1:3:2")
    find_widget(app, SLUG, "value.1.3.2").set_value(2.5)
    click_widget(app, SLUG, "use_value")
    assert get_initial_weights(app)[0][0][2, 1] == 2.5
    set_widget_value(app, SLUG, "features", ["x2"])
    assert get_initial_weights(app)[0][0][2, 0] == 2.5
    send_diagram_actions(app, SLUG, "units:1:-1")
    assert 2.5 not in get_initial_weights(app)[0][0]
    send_diagram_actions(app, SLUG, "units:1:1")
    assert get_initial_weights(app)[0][0][2, 0] == 2.5
    click_widget(app, SLUG, "clear_values")
    assert 2.5 not in get_initial_weights(app)[0][0]


def test_restricted_link_ignores_locked_actions(open_page):
    app = open_page(SLUG, hidden="3", epochs="2", view="network", show="features")
    send_diagram_actions(app, SLUG, "units:1:1", "layers:1", "value:1:1:1")
    assert get_app_query(app)["hidden"] == "3"
    assert not has_widget(app, SLUG, "use_value")
