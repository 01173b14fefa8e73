"""The extension points of the shared page, for topics and for lessons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pages.experiments.results import ExperimentResult
from pages.experiments.topic import Topic
from pages.plots.networks import NetworkLabels
from pages.settings.field import SharedSettings

from .state.data_facts import DataFacts
from .state.page_state import PageState


@dataclass(frozen=True)
class Tab[S: SharedSettings]:
    """A tab below the results. `id` is stable, and `label` is displayed."""

    id: str
    label: str
    render_content: Callable[[PageState[S], ExperimentResult[S]], None]
    applies: Callable[[PageState[S]], bool] = lambda state: True


@dataclass(frozen=True, eq=False)
class TopicPage[S: SharedSettings]:
    """A topic with its UI extensions: extra tabs, chart click handling and extra controls."""

    topic: Topic[S]
    tabs: Sequence[Tab[S]] = ()
    # The handler of a click at (x, y) on the first panel, and whether it is enabled.
    on_click: Callable[[PageState[S], float, float], None] = lambda state, x, y: None
    accepts_clicks: Callable[[PageState[S]], bool] = lambda state: False
    render_extra_controls: Callable[[PageState[S], DataFacts], None] = lambda state, facts: None
    # Set if the page has a network diagram, which enables the initial-value dialog.
    get_network_labels: Callable[[ExperimentResult[S]], NetworkLabels] | None = None


class LessonHooks(Protocol):
    """The content that a lesson adds to a topic's page."""

    @property
    def title(self) -> str:
        """The page title, in Markdown."""

    @property
    def query(self) -> dict[str, str]:
        """The query parameters of the page's URL."""

    @property
    def has_explanation(self) -> bool:
        """Whether the lesson suppresses the preset's explanation."""

    def render_navigation(self) -> None:
        """Render the step navigation in the header."""

    def render_below_question(self) -> None:
        """Render content below the question."""

    def render_above_chart(self) -> None:
        """Render content above the chart. Called after all header buttons are rendered."""

    def render_below_chart(self) -> None:
        """Render content below the chart's caption."""

    def render_below_summary(self) -> None:
        """Render content below the result summary."""

    def render_footer(self) -> None:
        """Render content at the bottom of the page."""
