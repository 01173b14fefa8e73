"""The lesson that a session is editing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from data import Refusal
from pages.lessons.model import MAX_STEP_COUNT, Lesson, LessonStep


class LessonDraft:
    """An editable lesson. Steps are addressed by id, as an edit may arrive after a reorder."""

    def __init__(self) -> None:
        self.lesson = Lesson()
        self.selected_step_id = ""  # the step that is open in the editor
        self.editing_step_id = ""  # the step whose experiment is being changed, on its own page
        self.pending_lesson: Lesson | None = None  # an import that awaits confirmation
        self.error_message = ""  # why the last import failed
        self.requested_inputs: dict[str, tuple[int | str, ...]] = {}  # by the name of a class table
        self._row_cache: dict[Hashable, Any] = {}

    def open_lesson(self, lesson: Lesson) -> None:
        """Replace the draft with `lesson`, and discard any pending import."""
        self.lesson, self.pending_lesson = lesson, None

    def import_lesson(self, lesson: Lesson) -> None:
        """Open `lesson` if the draft has no steps. Otherwise store it as `pending_lesson`."""
        if self.lesson.steps:
            self.pending_lesson = lesson
        else:
            self.open_lesson(lesson)

    def update_lesson(self, **changes: Any) -> None:
        """Replace the fields of the lesson that `changes` names."""
        self.lesson = replace(self.lesson, **changes)

    def find_step_index(self, step_id: str) -> int | None:
        """Return the index of the step `step_id`, or None."""
        return next((i for i, step in enumerate(self.lesson.steps) if step.id == step_id), None)

    def add_steps(self, steps: Sequence[LessonStep[Any]]) -> None:
        """Append `steps` and select the first. Raise `Refusal` beyond `MAX_STEP_COUNT` steps."""
        if len(self.lesson.steps) + len(steps) > MAX_STEP_COUNT:
            raise Refusal(f"A lesson can have up to {MAX_STEP_COUNT} steps.")
        self.update_lesson(steps=(*self.lesson.steps, *steps))
        self.selected_step_id, self.pending_lesson = steps[0].id, None

    def update_step(
        self, step_id: str, update: Callable[[LessonStep[Any]], LessonStep[Any]]
    ) -> None:
        """Replace the step `step_id` with `update(step)`."""
        self.update_lesson(
            steps=tuple(update(step) if step.id == step_id else step for step in self.lesson.steps)
        )

    def remove_step(self, step_id: str) -> None:
        """Remove the step `step_id`, if it exists."""
        self.update_lesson(steps=tuple(step for step in self.lesson.steps if step.id != step_id))

    def move_step(self, step_id: str, offset: int) -> None:
        """Move the step `step_id` by `offset` positions, clamped to the lesson's bounds."""
        if (index := self.find_step_index(step_id)) is not None:
            steps = list(self.lesson.steps)
            steps.insert(max(index + offset, 0), steps.pop(index))
            self.update_lesson(steps=tuple(steps))

    def get_cached_rows(self, name: str, cache_key: Hashable) -> list[Any]:
        """Return the mutable row list of the table `name`, emptied if `cache_key` changed.

        The caller appends each row when it is computed, so an interrupted rerun loses none.
        """
        if self._row_cache.get(name, (None,))[0] != cache_key:
            self._row_cache[name] = cache_key, []
        rows: list[Any] = self._row_cache[name][1]
        return rows
