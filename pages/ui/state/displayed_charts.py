"""The charts recently sent to the browser, so that a click is resolved in the clicked chart.

A value that is typed just before a click reaches the server first, and replaces the chart. The
click's frame index still refers to the earlier chart.
"""

from dataclasses import dataclass, replace

from pages.charts.chart_data import ChartData
from pages.charts.scene import Playback
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.tables import Table
from pages.settings.field import SharedSettings

STALE_CLICK_MESSAGE = "The experiment has changed since that picture was drawn. Please try again."
_MAX_HISTORY_LENGTH = 8


@dataclass(frozen=True)
class DisplayedChart[S: SharedSettings]:
    """A record of a sent chart. It references no result or table, so it may outlive a rerun."""

    playback: Playback
    view: ChartRequest[S]  # without its tables
    view_key: tuple[object, ...]

    def restore_view(
        self, table: Table | None, current_pin: ExperimentRequest[S] | None
    ) -> ChartRequest[S] | None:
        """Return the chart's request, or None if a table that it used is no longer loaded."""
        request, pinned = self.view.request, self.view.pinned_request
        pinned_table = current_pin.user_table if current_pin else None
        view = replace(
            self.view,
            request=replace(request, user_table=table),
            pinned_request=pinned and replace(pinned, user_table=pinned_table),
        )
        return view if view.cache_key == self.view_key else None


type ChartHistory[S: SharedSettings] = dict[str, DisplayedChart[S]]  # by id, oldest first


def record_displayed_chart[S: SharedSettings](
    history: ChartHistory[S], view: ChartRequest[S], chart_data: ChartData
) -> None:
    """Record in `history` that `chart_data`, built for `view`, is being sent to the browser."""
    without_tables = replace(
        view,
        request=ExperimentRequest(view.request.topic, view.request.settings),
        pinned_request=view.pinned_request
        and ExperimentRequest(view.request.topic, view.pinned_request.settings),
    )
    history.pop(chart_data.id, None)
    history[chart_data.id] = DisplayedChart(chart_data.playback, without_tables, view.cache_key)
    if len(history) > _MAX_HISTORY_LENGTH:
        del history[next(iter(history))]


def find_displayed_chart[S: SharedSettings](
    history: ChartHistory[S], chart_id: str | None
) -> DisplayedChart[S] | None:
    """Return the record of `chart_id` (by default the latest), or None if there is none."""
    return history.get(chart_id or next(reversed(history), ""))
