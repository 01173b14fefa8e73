"""Compute what the guided experiments and the built-in lessons show, once, and keep it cached."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from pages.experiments.errors import USER_ERRORS
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.topic import Preset, Topic
from pages.lessons.goals import measure_goal_quantities
from pages.lessons.model import LessonStep
from pages.runtime.cache import CACHE
from pages.runtime.errors import log_exceptions
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from pages.topics import TOPICS, load_builtin_lessons
from pages.ui.state.prefetch import compute_page_outputs

from .home import get_cover_chart

READY_MESSAGE = "The guided experiments and the ready lessons are computed."
_START_DELAY_SECONDS = 3  # lets the first browser load, as it may share the server's processor


def start_precomputation() -> None:
    """Start `precompute_outputs` at the lowest priority, and print `READY_MESSAGE` after it."""

    def run_precomputation() -> None:
        SCHEDULER.sleep(_START_DELAY_SECONDS)
        precompute_outputs()
        print(READY_MESSAGE, flush=True)

    SCHEDULER.submit(run_precomputation, Priority.PREFETCH)


def precompute_outputs() -> None:
    """Pin the outputs of the home page, the presets and the lesson steps, but not their runs."""
    for compute in _iter_computations():
        # A lowered budget can refuse a preset. Its page then says so.
        with (
            log_exceptions("Precomputing"),
            suppress(*USER_ERRORS),
            SCHEDULER.open_subtask(priority=Priority.PREFETCH),
            CACHE.pin_outputs(),
        ):
            compute()


def _iter_computations() -> Iterator[Callable[[], object]]:
    """Yield the covers, and then every course's first experiment, its second, and so on."""
    yield from (partial(get_cover_chart, topic) for topic in TOPICS.values())
    courses: list[list[Callable[[], None]]] = [
        [partial(_compute_preset, topic, preset) for preset in topic.presets.values()]
        for topic in TOPICS.values()
    ]
    courses += [
        [partial(_compute_step, step) for step in lesson.steps]
        for lesson in load_builtin_lessons().values()
    ]
    yield from filter(None, chain.from_iterable(zip_longest(*courses)))


def _compute_preset(topic: Topic[Any], preset: Preset[Any]) -> None:
    request = ExperimentRequest(topic, topic.schema.resolve_settings(preset.settings))
    compute_page_outputs(ChartRequest(request))


def _compute_step(step: LessonStep[Any]) -> None:
    """Compute the outputs of `step` as its lesson opens it, and as Reveal then shows it."""
    view = step.build_chart_request().with_view_options(step.link.view_options)
    compute_page_outputs(view)
    if view.is_quiz:
        compute_page_outputs(replace(view, is_quiz=False))
    if step.goals:
        measure_goal_quantities(view.request)
