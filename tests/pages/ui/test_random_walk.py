"""A seeded random walk through each page's rendered controls.

Reverting a change restores the run, and the URL always reproduces the current state.
"""

import os
import random

import pytest

from data.generators.shapes import SHAPES
from pages.settings import links
from pages.topics import TOPICS
from tests.support.app_driver import (
    click_widget,
    get_app_query,
    get_page_metrics,
    get_page_settings,
    get_page_state,
    has_widget,
    rerun_app,
    set_widget_value,
)
from tests.support.experiments import parse_formatted_number
from tests.support.sampling import select_count

STEP_COUNT = int(os.environ.get("WALK_STEPS", select_count(12, 30)))
TEXT_VALUES = {"formula": ["x^2 + y^4", "sin(x)*y"], "shapes": ["3, 2-2", "none"]}
WIDGET_TYPES = ("selectbox", "select_slider", "slider", "number_input", "toggle", "text_input")
WIDGET_TYPES += ("multiselect", "button_group")


def get_widget_name(widget, slug):
    return widget.key.removeprefix(f"{slug}.").partition("--")[0]


def sample_new_value(widget, name, control, rng):
    match widget.type:
        case "button_group" if name == "shape":
            return rng.choice(list(SHAPES))
        case "multiselect" if name.endswith(".differs"):
            return [rng.choice(control.variant)]
        case "toggle":
            return not widget.value
        case "text_input":
            return rng.choice(TEXT_VALUES[name])
        case "selectbox":
            return rng.choice([value for value, _ in control.variant])
        case "select_slider":
            shown = widget.format_func(widget.value)
            index = widget.options.index(shown) + rng.choice([-3, -1, 1])
            text = widget.options[min(max(index, 0), len(widget.options) - 1)]
            return type(widget.value)(parse_formatted_number(text) if text[0].isdigit() else 0)
        case "slider" | "number_input":
            moved = widget.value + rng.choice([-2, -1, 1]) * type(widget.value)(widget.step)
            return type(widget.value)(round(min(max(moved, widget.min), widget.max), 10))
    return widget.value[1:] or widget.value  # deselect the first option


@pytest.mark.usefixtures("disable_advice", "disable_training_deadline")
@pytest.mark.parametrize("seed", range(select_count(1, 2)))
@pytest.mark.parametrize("slug", TOPICS)
def test_random_changes_are_reversible_and_match_url(open_page, monkeypatch, slug, seed):
    monkeypatch.setenv("DESCENT_LAB_SECONDS", "1")
    topic, rng = TOPICS[slug], random.Random(f"{slug}{seed}")
    app = open_page(slug, steps="12", epochs="2", seeds="2", rate="0.0123")
    state, change_count = get_page_state(app, slug), 0

    def assert_url_matches_state():
        link = links.parse_link_query(topic.schema, get_app_query(app))
        assert (link.settings, link.notices) == (state.settings, ())

    for _ in range(STEP_COUNT):
        if rng.random() < 0.1 and has_widget(app, slug, "rivals.add"):
            click_widget(app, slug, "rivals.add")
        widgets = [element for element in app.sidebar if element.type in WIDGET_TYPES]
        widgets = [widget for widget in widgets if get_widget_name(widget, slug) != "sweep"]
        # Selectboxes have weight 3, since they determine which other controls are rendered.
        (widget,) = rng.choices(
            widgets, [1 + 2 * (element.type == "selectbox") for element in widgets]
        )
        name, old = get_widget_name(widget, slug), widget.value
        new = sample_new_value(widget, name, state.controls._current[name], rng)
        before = get_page_settings(app, slug), get_page_metrics(app)

        set_widget_value(app, slug, name, new)
        assert_url_matches_state()
        change_count += get_page_settings(app, slug) != before[0]
        if not has_widget(app, slug, name):
            continue  # the change replaced this number input with a slider
        set_widget_value(app, slug, name, old)
        assert (get_page_settings(app, slug), get_page_metrics(app)) == before, (name, old, new)
        assert_url_matches_state()
        set_widget_value(app, slug, name, new)

    rerun_app(app)
    assert change_count > STEP_COUNT / 2
    assert get_page_metrics(open_page(slug, **get_app_query(app))) == get_page_metrics(app)
