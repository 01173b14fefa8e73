"""The parts of a `PageState`, each with one subject."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pages.charts.player import ViewState
from pages.charts.signals import SeekCommand
from pages.experiments.tables import Table
from pages.runtime.tasks import Task
from pages.settings.field import ControlGroup, SharedSettings

from .displayed_charts import ChartHistory, DisplayedChart


@dataclass
class CoursePosition[S: SharedSettings]:
    """The position in a topic's guided experiments."""

    last_preset: str  # the preset that Next continues from
    began_as_preset: bool = True  # whether the settings are `last_preset`'s, or edits of them
    custom_settings: S | None = None  # the user's own settings, saved when a preset replaced them
    replacing_preset_id: str | None = None  # the preset that replaced them
    next_slug: str = ""  # of the page after the last preset; the home page's is empty


@dataclass
class PlayerState[S: SharedSettings]:
    """What has been sent to the browser's player, and received from it."""

    seek_command: SeekCommand = field(default_factory=SeekCommand)
    slider_value: float | None = None  # of a slider setting, as last sent or received
    last_chart_key: Hashable = None  # the cache key of the chart that was last sent
    history: ChartHistory[S] = field(default_factory=dict)
    last_request: Mapping[str, Any] | None = None
    last_action_time: float | None = None  # in milliseconds, by the browser's clock


@dataclass
class TableLoading:
    """The table that is being loaded."""

    read_task: Task[Table] | None = None
    keeps_settings: bool = False  # whether `read_task` is an edited copy of the loaded table
    pending_table: Table | None = None  # a file that cannot be read until the user answers
    seen_file_ids: set[str] = field(default_factory=set)  # file ids
    offered_token: str | None = None  # of the last table that was offered by another page


@dataclass
class Messages:
    """The messages above the chart. A change of settings clears them."""

    notices: list[str] = field(default_factory=list)
    file_error: str = ""  # why the last file could not be read
    toast: str = ""  # Markdown, shown once


@dataclass
class SidebarState:
    """What the sidebar remembers between reruns."""

    last_changed: str = ""  # the name of a setting
    opened_groups: set[ControlGroup] = field(
        default_factory=set
    )  # the groups that have been expanded
    layer_widths: tuple[int, ...] = ()  # including those of removed layers


@dataclass(frozen=True)
class DownloadDialog[S: SharedSettings]:
    """Download `displayed_chart` at `view_state`, or other files of its experiment."""

    displayed_chart: DisplayedChart[S]
    view_state: ViewState


@dataclass(frozen=True)
class LearningRateDialog:
    """Change the learning rate after `length` steps or epochs, the player's `player_position`."""

    length: int
    player_position: float


@dataclass(frozen=True)
class InitialValueDialog:
    """Set the initial value of the weight from `source` to `unit` of `layer`."""

    layer: int
    unit: int
    source: int


@dataclass(frozen=True)
class TableEditorDialog:
    """Edit a small table."""


type Dialog[S: SharedSettings] = (
    DownloadDialog[S] | LearningRateDialog | InitialValueDialog | TableEditorDialog
)
