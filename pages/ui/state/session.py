"""Everything that the server keeps for one browser tab, and its eviction."""

import gc
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import streamlit as st

from pages.experiments.table_uploads import TABLE_STORE
from pages.experiments.tables import Table
from pages.experiments.topic import Topic
from pages.settings.field import SharedSettings

from .. import streamlit_compat
from ..files.downloads import DownloadManager
from ..lessons.draft import LessonDraft
from ..lessons.open_lesson import LessonState
from ..lessons.saved_work import ProgressStore
from .controls import ControlRegistry
from .page_state import PageState


class CachedMessageHashes(frozenset[str]):
    """The message hashes that one rerun may send. Membership tests record which ones it uses."""

    def __init__(self, hashes: Iterable[str] = ()) -> None:
        self.used_hashes: set[object] = set()

    def __contains__(self, message_hash: object) -> bool:
        self.used_hashes.add(message_hash)
        return super().__contains__(message_hash)


def prune_cached_message_hashes(previous_hashes: CachedMessageHashes) -> CachedMessageHashes:
    """Limit this rerun to cached messages that the previous rerun used, and return their hashes.

    Each request lists the messages that the browser has cached. The browser evicts one after three
    reruns without it, and on a slow connection the third can end while the request is in flight.
    Streamlit then sends a hash that the browser cannot resolve, and the page disconnects until it
    is reloaded. A message that the previous rerun used cannot have expired.
    """
    if (hashes := streamlit_compat.get_cached_message_hashes()) is None:
        return previous_hashes
    usable_hashes = CachedMessageHashes(hashes & previous_hashes.used_hashes)
    streamlit_compat.set_cached_message_hashes(usable_hashes)
    return usable_hashes


_SESSIONS: set[Session] = set()
_ACTIVITY_TIMEOUT_SECONDS = 10
_UPLOAD_TIMEOUT_SECONDS = 120  # for a disconnected session's unread uploads
_TABLE_EVICTED_MESSAGE = (
    "Your table was removed while you were offline, because the server needed memory."
)


class TableTransfer(NamedTuple):
    """A table to be loaded by the page `topic_slug`."""

    topic_slug: str
    source: str
    table: Table
    target_name: str | None


class Session:
    """The server-side state of one browser tab."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.page_states: dict[str, PageState[Any]] = {}
        self.downloads = DownloadManager()
        self.latest_table: Table | None = None  # from any page
        self.table_transfer: TableTransfer | None = None
        self.lesson_state: LessonState | None = None
        self.progress_store: ProgressStore | None = None  # of that lesson, if it is an assignment
        self.draft = LessonDraft()
        self.active_page_state: PageState[Any] | None = None
        self.is_new_page = True  # true after a page change, until the page has read its URL
        self.redirect_slug: str | None = None  # the page to switch to, set by a button action
        self._slug: str | None = None
        self._message_hashes = CachedMessageHashes()
        self._controls: dict[str, ControlRegistry] = {}
        self.rerun_count = 0  # of any page, this one included
        self._last_connected_at = self._last_rerun_time = time.monotonic()

    @staticmethod
    def get_current() -> Session:
        """Return the session of the current rerun, creating it on first use."""
        if "session" not in st.session_state:
            st.session_state["session"] = Session(streamlit_compat.get_session_id())
        session: Session = st.session_state["session"]
        _SESSIONS.add(session)
        return session

    def begin_rerun(self, slug: str) -> None:
        """Record the start of a rerun of the page `slug`."""
        self.is_new_page |= slug != self._slug
        self.rerun_count, self._slug, self.active_page_state = self.rerun_count + 1, slug, None
        self._message_hashes = prune_cached_message_hashes(self._message_hashes)
        self.downloads.container, self._last_rerun_time = None, time.monotonic()

    @property
    def is_alone(self) -> bool:
        """Whether no other session has had a rerun lately, so that speculation delays nobody."""
        cutoff_time = time.monotonic() - _ACTIVITY_TIMEOUT_SECONDS
        return all(
            other is self or other._last_rerun_time < cutoff_time for other in list(_SESSIONS)
        )

    def get_controls(self, slug: str) -> ControlRegistry:
        """Return the control registry of the non-topic page `slug`, creating it on first use."""
        if slug not in self._controls:
            self._controls[slug] = ControlRegistry(slug)
        return self._controls[slug]

    def get_page_state[S: SharedSettings](self, topic: Topic[S]) -> PageState[S]:
        """Return the state of the page of `topic`. On first use, load it from the URL."""
        if topic.slug not in self.page_states:
            state = PageState(topic, self.downloads)
            state.load_from_url()
            self.page_states[topic.slug] = state
        return self.page_states[topic.slug]

    def open_course(self, slug: str) -> None:
        """Redirect to the page `slug`, and to its first preset if it is a topic's."""
        if state := self.page_states.get(slug):
            state.open_preset(state.topic.first_preset_id)
        self.redirect_slug = slug

    @property
    def _all_page_states(self) -> list[PageState[Any]]:
        return [
            *self.page_states.values(),
            *(self.lesson_state.page_states if self.lesson_state else ()),
        ]

    @property
    def tables(self) -> set[Table]:
        """The user tables that the session references, including those of pinned runs."""
        states = self._all_page_states
        in_use = [self.latest_table, *(state.settings_state.table for state in states)]
        in_use += [state.pinned_request.user_table for state in states if state.pinned_request]
        return set(filter(None, in_use))

    def propagate_table(self, table: Table, replaced: Table | None) -> None:
        """Make `table` the latest. If it is a revision of `replaced`, swap it in on every page."""
        self.latest_table = table
        for state in self._all_page_states:
            if (
                replaced
                and state.settings_state.table == replaced
                and table.is_revision_of(replaced)
            ):
                state.replace_table(table)

    def remove_tables(self) -> None:
        """Unload the user tables from every page."""
        self.latest_table = None
        for state in self._all_page_states:
            state.unload_table()

    def release_unused_tables(self) -> None:
        """Release unreferenced tables from `TABLE_STORE`, unless a read is in progress."""
        if not any(state.loading.read_task for state in self._all_page_states):
            pending_tables = filter(
                None, (state.loading.pending_table for state in self._all_page_states)
            )
            TABLE_STORE.retain_tables(self.session_id, [*self.tables, *pending_tables])

    def get_disconnected_seconds(self) -> float:
        """Return the time since the browser was last seen connected, or 0 if it is connected."""
        if streamlit_compat.is_session_connected(self.session_id):
            self._last_connected_at = time.monotonic()
            return 0
        return time.monotonic() - self._last_connected_at

    def evict_tables(self) -> None:
        """Drop the tables but keep the settings, so a returning user is asked for the file."""
        self.latest_table = None
        for state in self._all_page_states:
            if state.settings_state.table:
                state.messages.notices = [_TABLE_EVICTED_MESSAGE]
            state.settings_state.table = None
            state.loading.pending_table = state.loading.read_task = None
            if state.pinned_request and state.pinned_request.user_table:
                state.pinned_request = None
        self.release_unused_tables()


def evict_expired_sessions() -> None:
    """Free disconnected sessions' unread uploads, and their tables once they cannot reconnect."""
    session_timeout = st.get_option("server.disconnectedSessionTTL")
    for session in list(_SESSIONS):
        has_tables = TABLE_STORE.get_megabytes(session.session_id) > 0
        disconnected_seconds = session.get_disconnected_seconds()
        if disconnected_seconds > _UPLOAD_TIMEOUT_SECONDS:
            streamlit_compat.remove_session_uploads(session.session_id)
        if disconnected_seconds > (session_timeout if has_tables else _UPLOAD_TIMEOUT_SECONDS):
            _SESSIONS.discard(session)
            session.evict_tables()
            if has_tables:
                gc.collect()


def evict_tables_to_fit(table: Table) -> None:
    """Drop disconnected sessions' tables, largest first, until `table` fits, if it then would."""
    megabytes = {
        session: TABLE_STORE.get_megabytes(session.session_id)
        for session in list(_SESSIONS)
        if session.get_disconnected_seconds() > 0
    }
    if TABLE_STORE.get_excess_megabytes(table) <= sum(megabytes.values()):
        for session in sorted(megabytes, key=megabytes.__getitem__, reverse=True):
            if TABLE_STORE.get_excess_megabytes(table) > 0:
                session.evict_tables()
