"""The lesson that a session is viewing."""

import zlib
from dataclasses import replace
from typing import Any

from pages.lessons import serialisation
from pages.lessons.model import Lesson, LessonStep
from pages.lessons.serialisation import encode_lesson
from pages.settings.links import Link

from ..files.downloads import DownloadManager
from ..state.page_state import PageState
from ..state.prefetch import prefetch_charts


class LessonState:
    """An open lesson: the index of the current step, and a `PageState` for each step."""

    def __init__(self, lesson: Lesson, downloads: DownloadManager) -> None:
        self.lesson, self.step_index = lesson, 0
        # In the keys of its widgets, so that they are not taken for those of another lesson.
        checksum = zlib.crc32(encode_lesson(lesson).encode())
        self.page_states: list[PageState[Any]] = [
            PageState(step.topic, downloads, f"step_{checksum}_{index}", is_in_lesson=True)
            for index, step in enumerate(lesson.steps)
        ]
        for state, step in zip(self.page_states, lesson.steps, strict=True):
            state.open_link(step.link)

    @property
    def current_step(self) -> LessonStep[Any]:
        """The step that is open."""
        return self.lesson.steps[self.step_index]

    @property
    def page_state(self) -> PageState[Any]:
        """The page state of the current step."""
        return self.page_states[self.step_index]

    def get_initial_link(self, index: int) -> Link[Any]:
        """Return step `index` as the teacher set it, but on the student's own data."""
        step, state = self.lesson.steps[index], self.page_states[index]
        if not (self.lesson.is_assignment and step.accepts_data_seed):
            return step.link
        return step.build_link({"data_seed": str(state.settings_state.raw_settings.data_seed)})

    @property
    def changes(self) -> dict[str, str]:
        """The user's changes to all steps, as link fields prefixed with the step number."""
        return serialisation.list_step_changes(
            self.lesson, [state.query for state in self.page_states]
        )

    def load_changes(self, changes: dict[str, str]) -> None:
        """Replace the work on every step with `changes`, and stay on the open step."""
        self.load_progress(
            replace(
                serialisation.apply_step_changes(self.lesson, changes), step_index=self.step_index
            )
        )

    @property
    def query(self) -> dict[str, str]:
        """The URL query parameters that reproduce the lesson, the current step and all changes."""
        return serialisation.build_lesson_query(
            self.lesson, self.step_index, [state.query for state in self.page_states]
        )

    def load_progress(self, progress: serialisation.LessonProgress) -> None:
        """Go to the step of `progress`, and open each of its links that differs from the state."""
        self.step_index = progress.step_index
        for state, link in zip(self.page_states, progress.links, strict=True):
            if link != state.link:
                state.open_link(link)

    def reset_step(self) -> None:
        """Undo the user's changes to the current step, except a student's data seed."""
        self.page_state.open_link(self.get_initial_link(self.step_index))

    def go_to_step(self, index: int) -> None:
        """Open the step at `index`, clamped to the lesson's bounds."""
        self.step_index = min(max(index, 0), len(self.page_states) - 1)

    def propagate_data_seed(self) -> None:
        """In an assignment, copy the current data seed to all steps with the same initial seed."""
        if not (self.lesson.is_assignment and self.current_step.accepts_data_seed):
            return
        seed = self.page_state.settings_state.raw_settings.data_seed
        for step, state in zip(self.lesson.steps, self.page_states, strict=True):
            has_same_seed = (
                step.link.raw_settings.data_seed == self.current_step.link.raw_settings.data_seed
            )
            if (
                step.accepts_data_seed
                and has_same_seed
                and state.settings_state.raw_settings.data_seed != seed
            ):
                state.set_settings(data_seed=seed)

    def prefetch_next_views(self) -> None:
        """Prefetch the charts of the revealed quiz answer and of the next step."""
        index, views = self.step_index, []
        for state in self.page_states[index : index + 2]:
            if not state.settings_state.is_awaiting_table:
                view = state.view
                views += [view, replace(view, is_quiz=False)] if view.is_quiz else [view]
        prefetch_charts(views[1:], lambda view: self.step_index in (index, index + 1))
