"""One session's state on one page: the settings, and the widgets and URL that show them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from pages.charts.signals import SeekCommand
from pages.experiments.errors import USER_ERRORS
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.settings_adapter import TopicSettingsState, create_settings_state
from pages.experiments.tables import Table
from pages.experiments.topic import Topic
from pages.settings import links
from pages.settings.field import SharedSettings
from pages.settings.links import Link, ViewOptions
from pages.settings.sources import TABLE_MISMATCH_MESSAGE, USER_SOURCE
from pages.text.escaping import escape_markdown

from ..files.downloads import DownloadManager
from .controls import ControlRegistry
from .parts import CoursePosition, Dialog, Messages, PlayerState, SidebarState, TableLoading
from .quiz import QuizState


class PageState[S: SharedSettings]:
    """The state of one page or lesson step. All changes of settings go through its methods."""

    def __init__(
        self,
        topic: Topic[S],
        downloads: DownloadManager,
        name: str = "",
        is_in_lesson: bool = False,
    ) -> None:
        """Start at the initial settings. `name` prefixes widget keys; the default is the slug."""
        self.topic, self.downloads, self.is_in_lesson = topic, downloads, is_in_lesson
        self.settings_state = create_settings_state(topic)
        self.controls = ControlRegistry(name or topic.slug)
        self.view_options = ViewOptions()
        self.quiz = QuizState()
        self.course: CoursePosition[S] = CoursePosition(topic.first_preset_id)
        self.player: PlayerState[S] = PlayerState()
        self.loading = TableLoading()
        self.messages = Messages()
        self.sidebar = SidebarState()
        self.dialog: Dialog[S] | None = None
        self.pinned_request: ExperimentRequest[S] | None = None
        self.draft_view_options: ViewOptions | None = None  # for the link in the teachers' tab
        self._request: ExperimentRequest[S] | None = None
        self._linked_settings: S | None = None  # set if the opened link needs a user table

    @property
    def settings(self) -> S:
        """The resolved settings."""
        return self.request.settings

    @property
    def request(self) -> ExperimentRequest[S]:
        """The experiment request for the current settings. It memoises results for one rerun."""
        if self._request is None:
            self._request = ExperimentRequest(
                self.topic, self.settings_state.settings, self.settings_state.table
            )
        return self._request

    @property
    def query(self) -> dict[str, str]:
        """The URL query parameters that reproduce this state."""
        return self.link.build_query(self.topic.schema)

    @property
    def link(self) -> Link[S]:
        """The link to this state. It omits a pinned run that uses a different user table."""
        pinned = self.pinned_request.settings if self.pinned_request else None
        if self.pinned_request and self.pinned_request.settings.source == USER_SOURCE:
            is_on_same_table = (USER_SOURCE, self.pinned_request.table_token) == (
                self.settings.source,
                self.request.table_token,
            )
            pinned = pinned if is_on_same_table else None
        return Link(
            self.settings_state.raw_settings,
            self.settings,
            self.view_options,
            pinned_settings=pinned,
        )

    @property
    def shared_link(self) -> Link[S]:
        """The link to this state, with any view options that were chosen for sharing it."""
        options = self.draft_view_options or self.view_options
        return replace(self.link, view_options=replace(options, ask=options.ask.strip()))

    @property
    def view(self) -> ChartRequest[S]:
        """The chart request. It references results, so it must not be kept beyond this rerun."""
        pinned_request = self.pinned_request and self.pinned_request.copy_without_results()
        view = ChartRequest(self.request, pinned_request)
        return view.with_view_options(self.view_options, self.quiz.is_revealed)

    @property
    def is_result_hidden(self) -> bool:
        """Whether the page is a quiz whose answer has not been revealed."""
        return self.view_options.quiz and not self.quiz.is_revealed

    @property
    def is_unmodified(self) -> bool:
        """Whether the page is outside a lesson, and as it opens from the navigation."""
        link = self._build_opening_link()
        has_defaults = self.settings_state.raw_settings == link.raw_settings
        return has_defaults and self.view_options == link.view_options and not self.is_in_lesson

    @property
    def is_instructor_view(self) -> bool:
        """Whether links and lessons can be created here: not in a restricted link or a lesson."""
        return self.view_options.controls is None and not self.is_in_lesson

    @property
    def changed_preset_id(self) -> str | None:
        """The preset that was opened last, if the user has changed its settings since."""
        is_changed = self.topic.find_matching_preset(self.settings) is None
        return self.course.last_preset if is_changed and self.course.began_as_preset else None

    def is_editable(self, *names: str) -> bool:
        """Return whether the view options let the user change the settings in `names`."""
        return self.view_options.allows_settings(*names)

    def close_dialog(self) -> None:
        """Close the open dialog, if any."""
        self.dialog = None

    def load_from_url(self) -> None:
        """Open the link in the browser's query parameters, or without one, the first preset."""
        query = st.query_params.to_dict()
        self.open_link(
            links.resolve_topic_query(self.topic, query)
            if links.has_known_field(self.topic.schema, query)
            else self._build_opening_link()
        )

    def _build_opening_link(self) -> Link[S]:
        preset = self.topic.presets[self.topic.first_preset_id]
        settings = self.topic.schema.resolve_settings(preset.settings)
        return Link(settings, settings, ViewOptions())

    def open_link(self, link: Link[S]) -> None:
        """Replace the settings, view options and pinned run with those of `link`."""
        if link.pinned_settings != self.link.pinned_settings:
            self.pinned_request = (
                ExperimentRequest(self.topic, link.pinned_settings)
                if link.pinned_settings
                else None
            )
        self.view_options = link.view_options
        self._replace_settings(link.raw_settings, link.notices)
        if self.settings_state.is_awaiting_table:
            self._linked_settings = link.raw_settings
        self.quiz.restore_question(self.settings)
        self.course.last_preset = self.topic.find_nearest_preset(self.settings)
        self._start_player()

    def open_preset(self, name: str) -> None:
        """Open the preset `name`. Save custom settings for `restore_custom_settings`."""
        if self.topic.find_matching_preset(self.settings) is None:
            self.course.custom_settings, self.course.replacing_preset_id = (
                self.settings_state.raw_settings,
                name,
            )
        self._open_experiment(self.topic.presets[name].settings)

    def restore_custom_settings(self) -> None:
        """Restore the custom settings that `open_preset` saved, if any."""
        if self.course.custom_settings:
            self._open_experiment(self.course.custom_settings)

    def _open_experiment(self, raw_settings: S) -> None:
        """Replace the settings with `raw_settings`, and reset the quiz and the player."""
        self.quiz.start_question()
        self.controls.reset_text_inputs()
        self._replace_settings(raw_settings)
        self._start_player()

    def _replace_settings(self, raw_settings: S, notices: Sequence[str] = ()) -> None:
        """Replace all settings. If they are for another table, adapt them to the loaded one."""
        with self._edit_settings(notices=notices) as settings_state:
            settings_state.replace_settings(raw_settings)
        if (table := settings_state.table) and settings_state.has_mismatched_table:
            with self._edit_settings(notices=[TABLE_MISMATCH_MESSAGE]):
                settings_state.load_table(table)

    def set_settings(self, **changes: Any) -> None:
        """Set exactly the values in `changes`, without dependent changes, as a fix requires."""
        with self._edit_settings() as settings_state:
            settings_state.set_values(**changes)

    def change_settings(self, **changes: Any) -> None:
        """Apply `changes` and their dependent changes, and list the latter in a toast."""
        with self._edit_settings(explicit_names=changes) as settings_state:
            settings_state.apply_changes(changes)
        self.sidebar.last_changed = next(iter(changes), "")

    def load_table(self, table: Table, keep_settings: bool = False) -> None:
        """Switch to `table`, and adapt the settings to it.

        The settings are kept if `keep_settings` is true, if `table` is a revision of the loaded
        table, or if it matches the opened link.
        """
        old_table = self.settings_state.table
        uses_user_table = self.settings.source == USER_SOURCE
        is_linked = uses_user_table and (
            self._follows_link or self.settings_state.is_awaiting_table
        )
        is_other_table = is_linked and not self.settings_state.matches_table(table)
        with self._edit_settings(
            ["source"], [TABLE_MISMATCH_MESSAGE] if is_other_table else []
        ) as settings_state:
            if is_linked and not is_other_table:
                settings_state.table = table
            elif (
                uses_user_table and old_table and (keep_settings or table.is_revision_of(old_table))
            ):
                settings_state.update_table(table)
            else:
                settings_state.load_table(table)

    def replace_table(self, corrected: Table) -> None:
        """Replace the table with the revision `corrected`, and keep the settings."""
        self.settings_state.replace_table(corrected)
        self._request = None

    def load_transferred_table(self, source: str, table: Table, target: str | None) -> None:
        """Load another page's data, to predict `target` from all columns that this page can use."""
        with self._edit_settings() as settings_state:
            if source == USER_SOURCE:
                settings_state.load_table(table)
            else:
                settings_state.apply_changes({"source": source})
            if target:
                with suppress(*USER_ERRORS):  # rendering raises the same error, and shows it
                    settings_state.select_target(target, keep_settings=False)

    def unload_table(self) -> None:
        """Drop all references to user tables. A link that needs one awaits a table again."""
        self.loading.pending_table = None
        with self._edit_settings() as settings_state:
            if self._follows_link:
                settings_state.table = None
            else:
                settings_state.unload_table()
        if self.pinned_request and self.pinned_request.user_table:
            self.pinned_request = None

    def unpin_run(self) -> None:
        """Remove the pinned run."""
        self.pinned_request = None

    def release_results(self) -> None:
        """Drop this rerun's request, so that only the cache holds results."""
        self._request = None

    @property
    def _follows_link(self) -> bool:
        """Whether the settings are still the opened link's, or that link locks some of them."""
        is_restricted = self._linked_settings is not None and self.view_options.controls is not None
        return is_restricted or self._linked_settings == self.settings_state.raw_settings

    def _start_player(self) -> None:
        """Autoplay a preset from its first frame. Open any other run at its last frame."""
        preset = self.topic.find_matching_preset(self.settings)
        self.course.last_preset = preset or self.course.last_preset
        self.course.began_as_preset = preset is not None
        self.player.seek_command = (
            SeekCommand(0, autoplay=True, is_intro=True)
            if preset and not self.view_options.quiz
            else SeekCommand()
        )

    @contextmanager
    def _edit_settings(
        self, explicit_names: Collection[str] | None = None, notices: Sequence[str] = ()
    ) -> Iterator[TopicSettingsState[S]]:
        """Yield `settings_state` for modification, then update all state that depends on it.

        `notices` replace the messages. If `explicit_names` is given, a toast lists every other
        setting that changed. If the body raises, nothing is updated.
        """
        old_settings = self.settings
        yield self.settings_state
        self._request, self.messages = None, Messages(list(notices))
        # Reuse the id, so that the player keeps its position.
        self.player.seek_command = SeekCommand(id=self.player.seek_command.id)
        if (
            self.pinned_request
            and self.pinned_request.settings.source == USER_SOURCE
            and not self.pinned_request.user_table
        ):
            # A pinned run from a link has no table until one is loaded.
            self.pinned_request = replace(self.pinned_request, user_table=self.settings_state.table)
        if explicit_names is not None and (
            side_effects := self.topic.schema.describe_side_effects(
                old_settings, self.settings, explicit_names
            )
        ):
            self.messages.toast = (
                f"**Also changed:** {' · '.join(map(escape_markdown, side_effects))}"
            )
