"""Presets and built-in lessons are computed once, and then shown without their data or runs."""

import pytest

from pages.advice import service
from pages.entry import precompute
from pages.experiments.requests import ExperimentRequest
from pages.lessons import serialisation
from pages.runtime.cache import CACHE
from pages.runtime.config import CACHE_MEGABYTES
from pages.settings import links
from pages.topics import TOPICS, load_builtin_lessons
from tests.support.app_driver import click_widget, get_page_metrics, has_widget
from tests.support.sampling import IS_EXHAUSTIVE
from tests.support.scheduling import wait_for_prefetches


@pytest.mark.parametrize("slug", TOPICS)
def test_presets_and_lessons_need_no_data_or_run(open_page, monkeypatch, slug):
    topic = TOPICS[slug]
    lessons = {name: lesson for name, lesson in load_builtin_lessons().items() if slug in name}
    monkeypatch.setattr(precompute, "TOPICS", {slug: topic})
    monkeypatch.setattr(precompute, "load_builtin_lessons", lambda: lessons)
    monkeypatch.setattr(CACHE, "_pinned_values", {})
    if not IS_EXHAUSTIVE:  # other tests cover the search, which takes most of the time
        monkeypatch.setattr(service, "compute_advice", lambda *arguments: None)
    precompute.precompute_outputs()
    assert 0 < CACHE.pinned_megabytes < CACHE_MEGABYTES / 2

    # Keep only the pinned values. Every data set and run is an intermediate value.
    monkeypatch.setattr(CACHE, "_values", type(CACHE._values)(1))
    computed_keys = []
    monkeypatch.setattr(
        ExperimentRequest, "get_intermediate", lambda request, key, _: computed_keys.append(key)
    )
    for preset in topic.presets.values():
        query = links.build_link_query(topic.schema, preset.settings)
        assert get_page_metrics(open_page(slug, **query))
    for lesson in lessons.values():
        app = open_page("lesson", **serialisation.build_lesson_query(lesson))
        for _ in lesson.steps:
            if has_widget(app, "step", "reveal"):
                click_widget(app, "step", "reveal")
            assert app.get("vega_lite_chart")
            if app.session_state["session"].lesson_state.step_index < len(lesson.steps) - 1:
                click_widget(app, "lesson", "next")
    wait_for_prefetches()
    assert computed_keys == []


def test_first_experiments_are_computed_first():
    presets = [
        computation.args[1]
        for computation in precompute._iter_computations()
        if computation.func is precompute._compute_preset
    ]
    assert len(presets) == sum(len(topic.presets) for topic in TOPICS.values())
    assert presets[: len(TOPICS)] == [next(iter(t.presets.values())) for t in TOPICS.values()]
