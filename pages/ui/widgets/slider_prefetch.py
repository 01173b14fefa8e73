"""Prefetch the runs that are one slider step away."""

from dataclasses import replace

from pages.experiments.requests import ChartRequest
from pages.runtime.config import Cost
from pages.settings.field import SharedSettings, copy_settings
from pages.settings.field_types import NumberField

from ..state.page_state import PageState
from ..state.prefetch import prefetch_charts
from ..state.session import Session
from . import inputs

_MAX_COST = Cost(seconds=3, megabytes=16)


def prefetch_adjacent_values[S: SharedSettings](state: PageState[S]) -> None:
    """Prefetch the charts one step to each side of a slider's value, on a quiet server.

    The slider is the first that applies of: the last changed, the learning rate, the run length.
    """
    if not Session.get_current().is_alone:
        return
    topic, view, raw_settings = state.topic, state.view, state.settings_state.raw_settings
    applicable = dict(topic.schema.iter_applicable_settings(state.settings))
    name = next(
        (
            candidate
            for candidate in (state.sidebar.last_changed, "learning_rate", topic.length_setting)
            if candidate in applicable
        ),
        "",
    )
    field_type = applicable[name].field_type if name else None
    if not isinstance(field_type, NumberField) or not state.is_editable(name) or view.is_sweep:
        return

    def build_chart_request(value: float) -> ChartRequest[S]:
        settings = topic.schema.resolve_settings(copy_settings(raw_settings, **{name: value}))
        return replace(view, request=replace(view.request, settings=settings))

    def is_needed(neighbour: ChartRequest[S]) -> bool:
        current = state.settings_state.raw_settings
        return (
            current is raw_settings
            or topic.schema.resolve_settings(current) == neighbour.request.settings
        )

    values = inputs.get_adjacent_slider_values(field_type, getattr(state.settings, name))
    prefetch_charts([build_chart_request(value) for value in values], is_needed, _MAX_COST)
