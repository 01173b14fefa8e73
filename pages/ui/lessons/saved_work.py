"""A student's progress on an assignment, stored in the browser's local storage.

Each visit writes a separate entry, which replaces only the entry that it resumed. An old link, a
second tab or the Back button therefore never overwrites newer progress.
"""

import hashlib
import time
import uuid
from itertools import compress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from pages.lessons.model import Lesson
from pages.settings import links

from .. import browser
from .open_lesson import LessonState

_STORAGE = browser.InlineComponent(Path(__file__).with_name("saved_work.js"))
_COMPONENT_KEY = "saved_work"

type ProgressFields = dict[str, str]  # the numbered fields of a lesson's link


class ProgressStore:
    """One visit's local storage entry. Saved progress is resumed if the link contains none."""

    def __init__(self, lesson_state: LessonState, is_from_history: bool) -> None:
        self.lesson_state, self._may_resume, self._is_from_history = (
            lesson_state,
            True,
            is_from_history,
        )
        self._storage_key = get_storage_key(lesson_state.lesson)
        self._saved: list[ProgressFields] = []  # by other visits, newest first
        self._discarded: list[ProgressFields] = []
        self._cleared_at = 0.0
        self._work: ProgressFields = lesson_state.changes  # the content of this entry
        # The step index and the changes after the last Back or Forward.
        self._history_state: tuple[int, ProgressFields] | None = None
        self.is_storage_blocked = self.has_resumed = False
        self._start_storage_entry()

    @property
    def other_progress(self) -> ProgressFields | None:
        """The newest saved progress with a change that this visit has not had, or None."""
        known = (self.lesson_state.changes, self._initial_work, *self._discarded)
        is_new = (
            not any(saved.items() <= fields.items() for fields in known) for saved in self._saved
        )
        return next(compress(self._saved, is_new), None)

    def read_storage(self) -> None:
        """Read the entries that the browser reported. On the first report, resume the newest."""
        report = _STORAGE.get_value(_COMPONENT_KEY)
        if not report or report["id"] != self._id:
            return
        self.is_storage_blocked = report["others"] is None
        self._saved = [dict(parse_qsl(entry, True)) for entry in report["others"] or ()]
        link_changes = self.lesson_state.changes
        # A student's own link holds only their data seed, which the saved work must have too.
        if self._may_resume and not list_changed_steps(link_changes):
            newest = next(
                (entry for entry in self._saved if link_changes.items() <= entry.items()),
                link_changes,
            )
            if newest != link_changes:
                self._resume_progress(newest)
        self._may_resume = False

    def record_history_navigation(self) -> None:
        """Defer writes until the next edit, since the user may be pressing Back to leave."""
        self._history_state = self.lesson_state.step_index, self.lesson_state.changes

    def write_storage(self) -> None:
        """Send the current progress to the browser's local storage."""
        changes = self.lesson_state.changes
        if changes != self._work and (self.lesson_state.step_index, changes) != self._history_state:
            if self._history_state and list_changed_steps(self._work) - list_changed_steps(changes):
                self._start_storage_entry()  # Back undid a whole step, so keep the old entry
            self._work, self._edited_at, self._history_state = changes, time.time(), None
        replaced = [self._initial_work] if self._edited_at else []
        data = {
            "storageKey": self._storage_key,
            "id": self._id,
            "work": "" if self._is_from_history and not self._edited_at else urlencode(self._work),
            "time": self._edited_at,  # 0 until the first edit
            "obsolete": [urlencode(fields) for fields in (*replaced, *self._discarded)],
            "clearedAt": self._cleared_at,
        }
        _STORAGE.mount(_COMPONENT_KEY, data)

    def open_progress(self, work: ProgressFields) -> None:
        """Load `work`, merged with the current changes to other steps if the data seeds match.

        The entry of the replaced progress stays in the storage.
        """
        current = self.lesson_state.changes
        if get_data_seeds(current) == get_data_seeds(work):
            steps = list_changed_steps(current) - list_changed_steps(work)
            work = work | {
                field: text for field, text in current.items() if _get_step_number(field) in steps
            }
        self._start_storage_entry()
        self._resume_progress(work)
        self._edited_at = time.time()  # so that the next visit resumes this work

    def discard_progress(self, work: ProgressFields) -> None:
        """Mark the saved entry `work` for deletion by the next `write_storage`."""
        self._discarded.append(work)

    def clear_progress(self) -> None:
        """Reset every step, and delete all saved work on this assignment."""
        self.lesson_state.load_changes({})
        self._saved, self._work, self._history_state = [], {}, None
        self._cleared_at, self.has_resumed = time.time(), False

    def _resume_progress(self, work: ProgressFields) -> None:
        """Load the saved `work` into the lesson, and record that it was resumed."""
        self.lesson_state.load_changes(work)
        self._initial_work, self._work, self.has_resumed = work, self.lesson_state.changes, True

    def _start_storage_entry(self) -> None:
        self._id, self._initial_work, self._edited_at = (
            uuid.uuid4().hex,
            self.lesson_state.changes,
            0.0,
        )


def list_changed_steps(work: ProgressFields) -> set[int]:
    """Return the numbers of the steps in which `work` changes more than the data seed."""
    return {_get_step_number(field) for field in work if not field.endswith(".data_seed")}


def get_data_seeds(work: ProgressFields) -> set[str]:
    """Return the distinct data seeds in `work`, as strings."""
    return {text for field, text in work.items() if field.endswith(".data_seed")}


def _get_step_number(field: str) -> int:
    return int(field.partition(".")[0])


def get_storage_key(lesson: Lesson) -> str:
    """Return a key that survives edits of notes and goals, and settings that a release adds."""
    steps = []
    for step in lesson.steps:
        schema = step.topic.schema
        settings = links.diff_queries(
            links.build_link_query(schema, step.link.settings),
            {
                setting.link_id: setting.field_type.serialise_value(getattr(schema.defaults, name))
                for name, setting in schema.settings.items()
            },
        )
        steps.append((step.topic.slug, step.link.view_options.ask, sorted(settings.items())))
    return (
        f"descent-lab.work.{hashlib.sha256(repr((lesson.title, steps)).encode()).hexdigest()[:16]}"
    )
