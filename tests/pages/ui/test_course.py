"""A topic's course: its length, its featured controls and its navigation."""

import pytest

from pages.settings import links
from pages.topics import TOPICS
from pages.ui import sidebar
from tests.support.app_driver import (
    choose_menu_option,
    click_widget,
    find_widget,
    get_page_settings,
    get_page_text,
    has_widget,
    set_widget_value,
)

SLUG = "cost_landscape"


@pytest.fixture(autouse=True)
def collapse_sidebar(expand_sidebar_and_disable_delays, monkeypatch):
    monkeypatch.setattr(sidebar, "_was_expander_opened", lambda *arguments: False)


def open_preset(open_page, slug, name):
    topic = TOPICS[slug]
    return open_page(slug, **links.build_link_query(topic.schema, topic.presets[name].settings))


@pytest.mark.parametrize("slug", TOPICS)
def test_course_has_six_to_eight_presets_with_applicable_controls(slug):
    topic = TOPICS[slug]
    assert 6 <= len(topic.course) <= 8
    for preset in topic.presets.values():
        applicable = dict(topic.schema.iter_applicable_settings(preset.settings))
        assert 1 <= len(preset.controls) <= 2
        assert set(preset.controls) <= applicable.keys(), preset.name


def test_featured_controls_stay_while_they_are_used(open_page):
    app = open_preset(open_page, SLUG, "ravine")
    set_widget_value(app, SLUG, "momentum", 0.6)
    assert has_widget(app, SLUG, "momentum") and has_widget(app, SLUG, "condition")
    assert not has_widget(app, SLUG, "rate")


def test_featured_control_is_hidden_if_it_does_not_apply(open_page):
    app = open_preset(open_page, SLUG, "plateau")
    assert has_widget(app, SLUG, "rate")
    set_widget_value(app, SLUG, "optimizer", "lbfgs")
    assert has_widget(app, SLUG, "optimizer") and not has_widget(app, SLUG, "rate")
    assert has_widget(open_page("gd_variants", optimizer="lbfgs"), "gd_variants", "steps")


def test_changed_preset_keeps_its_position_and_previous_undoes_change(open_page):
    app, topic = open_preset(open_page, SLUG, "ravine"), TOPICS[SLUG]
    set_widget_value(app, SLUG, "momentum", 0.6)
    assert find_widget(app, SLUG, "preset").label.endswith("Momentum in a ravine (changed)")
    assert topic.presets["ravine"].explanation in get_page_text(app)
    preset_ids = list(topic.presets)
    for expected in ("ravine", preset_ids[preset_ids.index("ravine") - 1]):
        click_widget(app, SLUG, "previous")
        assert get_page_settings(app, SLUG) == topic.presets[expected].settings
    assert find_widget(open_page(SLUG, rate="0.0123"), SLUG, "preset").label == "Your own settings"


def test_more_experiments_follow_course_in_menu(open_page):
    app, topic = open_page(SLUG), TOPICS[SLUG]
    options = find_widget(app, SLUG, "preset").options
    assert options.index("**More experiments**") == len(topic.course)
    choose_menu_option(app, SLUG, "preset", "saddle")
    assert get_page_settings(app, SLUG) == topic.more_experiments["saddle"].settings
    click_widget(app, SLUG, "next")
    assert topic.presets["plateau"].question in get_page_text(app)


@pytest.mark.parametrize(
    ("slug", "old_query"), [(SLUG, {"rate": "0.01"}), ("generalisation", {"patience": "500"})]
)
def test_bare_link_keeps_its_run_outside_the_browser(slug, old_query):
    topic = TOPICS[slug]
    assert (
        links.resolve_topic_query(topic, {}).settings
        == links.resolve_topic_query(topic, old_query).settings
    )
