"""Cached advice for a request. The search for a fix runs in the background."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.experiments.results import ExperimentResult
from pages.runtime.cache import CACHE
from pages.runtime.tasks import Priority
from pages.settings.field import NO_SWEEP, PipelineStage, SharedSettings, copy_settings
from pages.settings.links import ViewOptions
from pages.sweeps.planner import get_sweep_parameter

from .run_selection import select_run_to_fix
from .search import Advice, compute_advice


def get_advice[S: SharedSettings](
    request: ExperimentRequest[S], view_options: ViewOptions | None = None
) -> Advice | None:
    """Return the advice that a page shows for `request`, with the controls of `view_options`."""
    if not has_run_to_fix(request):
        return None

    def search_for_fix() -> Advice | None:
        experiment = pipeline.get_experiment_result(request)
        return compute_advice(
            request.topic,
            replace(experiment, settings=_get_training_settings(request)),
            partial(pipeline.train_configs, experiment.data),
        )

    advice = CACHE.get_or_compute_in_background(
        _build_cache_key(request),
        search_for_fix,
        Priority.ADVICE,
        partial(pipeline.estimate_request_cost, request),
    )
    return advice and _filter_advice(advice, request, view_options or ViewOptions())


def _filter_advice[S: SharedSettings](
    advice: Advice, request: ExperimentRequest[S], view_options: ViewOptions
) -> Advice | None:
    """Drop advice on a question that the chart answers, or on settings that are locked."""
    settings, blamed = request.settings, advice.blamed_settings
    if advice.finding.name in request.topic.get_omitted_faults(settings):
        return None
    if settings.sweep != NO_SWEEP and get_sweep_parameter(request).setting_name in blamed:
        return None
    if blamed and not any(map(view_options.allows_settings, blamed)):
        return None
    if advice.fix and not view_options.allows_settings(*advice.fix.changes):
        return replace(advice, fix=None)
    return advice


def needs_candidate_runs[S: SharedSettings](request: ExperimentRequest[S]) -> bool:
    """Return whether the advice is not cached, and may need candidate fixes to be trained."""
    return _build_cache_key(request) not in CACHE and has_run_to_fix(request)


def has_run_to_fix[S: SharedSettings](request: ExperimentRequest[S]) -> bool:
    """Return whether any run has a fault to search fixes for. The result is cached."""

    def diagnose_runs(experiment: ExperimentResult[S]) -> bool:
        topic = request.topic
        return bool(topic.find_injected_fault(experiment) or select_run_to_fix(topic, experiment))

    return CACHE.get_or_compute(
        ("has run to fix", _build_cache_key(request)),
        partial(pipeline.process_experiment, request, diagnose_runs),
    )


def _get_training_settings[S: SharedSettings](request: ExperimentRequest[S]) -> S:
    """Return the settings of `request`, with those that only affect display reset.

    A view with auxiliary runs is kept, because a fix must keep those within the budget too.
    """
    schema, settings = request.topic.schema, request.settings
    if settings.view in request.topic.auxiliary_builders:
        return copy_settings(
            schema.restrict_to_stage(PipelineStage.STUDY, settings), view=settings.view
        )
    return schema.restrict_to_stage(PipelineStage.TRAINING, settings)


def _build_cache_key[S: SharedSettings](request: ExperimentRequest[S]) -> Hashable:
    return "advice", request.topic.slug, request.table_token, _get_training_settings(request)
