"""A lesson and its steps."""

import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.tables import Table
from pages.experiments.topic import Preset, Topic
from pages.settings import links
from pages.settings.field import SharedSettings
from pages.settings.links import Link

from .goals import Goal

MAX_STEP_COUNT, MAX_GOAL_COUNT = 40, 6
MAX_TITLE_LENGTH, MAX_NOTES_LENGTH = 80, 2000


@dataclass(frozen=True)
class LessonStep[S: SharedSettings]:
    """One experiment of a lesson, with its notes and goals."""

    topic: Topic[S]
    link: Link[S]  # with its question, its view and its pinned run
    notes: str = ""
    goals: tuple[Goal, ...] = ()
    # Stable across edits, and not serialised.
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:8], compare=False)

    @cached_property
    def query(self) -> dict[str, str]:
        """The query fields of the step's link."""
        return self.link.build_query(self.topic.schema)

    @property
    def preset(self) -> Preset[S] | None:
        """The preset that has the step's settings, or None."""
        return self.topic.presets.get(self.topic.find_matching_preset(self.link.settings) or "")

    @property
    def question(self) -> str:
        """The teacher's question, or else the preset's, or else an empty string."""
        return self.link.view_options.ask or (preset.question if (preset := self.preset) else "")

    @property
    def accepts_data_seed(self) -> bool:
        """Whether `data_seed` applies and is unlocked, so that students can have different data."""
        applies = self.topic.schema.settings["data_seed"].applies(self.link.settings)
        return applies and self.link.view_options.allows_settings("data_seed")

    def build_url(self, base_url: str) -> str:
        """Return the URL of the step's experiment on its topic page, outside the lesson."""
        return links.build_query_url(f"{base_url}/{self.topic.slug}", self.query)

    def build_chart_request(self, table: Table | None = None) -> ChartRequest[S]:
        """Return the request for the step's chart, including its pinned run."""
        request, pinned = (
            ExperimentRequest(self.topic, self.link.settings, table),
            self.link.pinned_settings,
        )
        return ChartRequest(request, replace(request, settings=pinned) if pinned else None)

    def with_view_options(self, **changes: Any) -> LessonStep[S]:
        """Return a copy with `changes` applied to its `ViewOptions`."""
        view_options = replace(self.link.view_options, **changes)
        return replace(self, link=replace(self.link, view_options=view_options))

    def build_link(self, changes: dict[str, str]) -> Link[S]:
        """Return the step's link with the query fields in `changes`, and the same view options."""
        if not changes:
            return self.link
        link = links.resolve_topic_query(self.topic, self.query | changes)
        return replace(link, view_options=self.link.view_options)


@dataclass(frozen=True)
class Lesson:
    """A titled sequence of steps: a lecture or an assignment."""

    title: str = ""
    steps: tuple[LessonStep[Any], ...] = ()
    is_assignment: bool = False  # if so, its notes are instructions, and students hand in a link

    @property
    def name(self) -> str:
        """The title, or a default if it is empty."""
        return self.title or ("Assignment" if self.is_assignment else "Lesson")
