"""Compute a page's outputs before they are requested, at the lowest priority."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

from pages.advice.service import get_advice, has_run_to_fix
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.requests import ChartRequest
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost
from pages.runtime.errors import log_exceptions
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import CancellationToken, Priority, Task
from pages.settings.sources import USER_SOURCE
from pages.sweeps.planner import get_sweep_range
from pages.sweeps.runner import get_chart_data

_START_DELAY_SECONDS = 0.15  # lets the browser paint first, as it may share the server's CPU
PENDING_PREFETCHES: dict[Hashable, Task[None]] = {}  # by the chart's cache key


def compute_page_outputs(view: ChartRequest[Any], includes_advice: bool = True) -> None:
    """Get everything that a page shows of `view`, outside its tabs, so that it is cached."""
    get_chart_data(view)
    pipeline.get_data_summary(view.request)
    if view.is_sweep:
        get_sweep_range(view.request)
    if not view.is_quiz:
        for request in filter(None, (view.request, view.pinned_request)):
            pipeline.get_report(request)
        (get_advice if includes_advice else has_run_to_fix)(view.request)


def prefetch_charts(
    views: Sequence[ChartRequest[Any]],
    is_needed: Callable[[ChartRequest[Any]], bool],
    max_cost: Cost | None = None,
) -> None:
    """Submit a task for each uncached view, which is cancelled once `is_needed(view)` is false.

    With `max_cost`, skip a view whose runs cost more, and do not search for fixes.
    """

    def submit_prefetch(view: ChartRequest[Any]) -> None:
        def prefetch_chart() -> None:
            SCHEDULER.sleep(_START_DELAY_SECONDS)
            # Rendering raises the same user error later, and shows it.
            with log_exceptions("Prefetching"), suppress(*USER_ERRORS):
                if max_cost:
                    cost = pipeline.estimate_request_cost(view.request)
                    if cost.compute_budget_fraction(max_cost) > 1:
                        return
                compute_page_outputs(view, includes_advice=not max_cost)

        key, token = view.cache_key, CancellationToken(lambda: not is_needed(view))
        task = SCHEDULER.submit(prefetch_chart, Priority.PREFETCH, token=token)
        PENDING_PREFETCHES[key] = task
        task.future.add_done_callback(lambda future: PENDING_PREFETCHES.pop(key, None))

    for view in views:
        is_new = view.cache_key not in CACHE and view.cache_key not in PENDING_PREFETCHES
        # Skip user tables: one can be removed at any time, and no derived result may outlive it.
        if is_new and view.request.settings.source != USER_SOURCE:
            submit_prefetch(view.copy_without_results())
