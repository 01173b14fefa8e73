"""Requests to the pipeline, and their cache keys."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pages.runtime.cache import CACHE
from pages.settings.field import NO_SWEEP, PipelineStage, SharedSettings
from pages.settings.links import ViewOptions

from .tables import Table, resolve_table
from .topic import Topic

_PRESENTER_ZOOM = 1.35


@dataclass(frozen=True)
class ExperimentRequest[S: SharedSettings]:
    """The inputs of one experiment. It retains the values that are fetched for it."""

    topic: Topic[S]
    settings: S
    user_table: Table | None = None
    # Values already fetched, by key. A large table and its run may not both fit in the cache.
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def copy_without_results(self) -> ExperimentRequest[S]:
        """Return an equal request that shares no retained values with this one."""
        return replace(self)

    def get_intermediate[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value for `key` from this request, the shared cache, or else `compute`."""
        if key not in self._memo:
            self._memo[key] = CACHE.get_or_compute(key, compute, is_intermediate=True)
        return cast("T", self._memo[key])

    @property
    def table(self) -> Table | None:
        """Return the table that the settings select, or None if there is none."""
        return resolve_table(self.settings.source, self.user_table)

    @property
    def table_token(self) -> str | None:
        """Return the selected table's token, or None if there is no table."""
        return table.token if (table := self.table) else None

    def build_stage_key(self, name: str, stage: PipelineStage) -> Hashable:
        """Return the cache key of the value `name`, which depends on no setting after `stage`."""
        settings = self.topic.schema.restrict_to_stage(stage, self.settings)
        return name, self.topic.slug, self.table_token, settings

    @property
    def cache_key(self) -> Hashable:
        """Return a key with only the table's token, so that no table outlives its session."""
        return self.topic.slug, self.table_token, self.settings


@dataclass(frozen=True)
class ChartRequest[S: SharedSettings]:
    """An experiment, with the session's options that affect its chart."""

    request: ExperimentRequest[S]
    pinned_request: ExperimentRequest[S] | None = None
    zoom: float = 1
    is_quiz: bool = False

    def with_view_options(self, options: ViewOptions, is_revealed: bool = False) -> ChartRequest[S]:
        """Return the request for a page with `options`, before or after a quiz `is_revealed`."""
        zoom = _PRESENTER_ZOOM if options.present else 1
        return replace(self, zoom=zoom, is_quiz=options.quiz and not is_revealed)

    def copy_without_results(self) -> ChartRequest[S]:
        """Return an equal request that shares no retained values with this one."""
        pinned_request = self.pinned_request and self.pinned_request.copy_without_results()
        return replace(
            self, request=self.request.copy_without_results(), pinned_request=pinned_request
        )

    @property
    def is_sweep(self) -> bool:
        """Return whether the chart shows a sweep, which a quiz never does."""
        return self.request.settings.sweep != NO_SWEEP and not self.is_quiz

    @property
    def cache_key(self) -> tuple[Any, ...]:
        """Return the cache key of the chart data."""
        return (
            "chart_data",
            self.request.cache_key,
            self.pinned_request and self.pinned_request.cache_key,
            self.zoom,
            self.is_quiz,
        )
