"""Downloads in Streamlit's media storage, kept until the browser has fetched them."""

import mimetypes
import time
import uuid
from dataclasses import dataclass, field

import streamlit as st

from pages.runtime.locking import run_exclusively
from pages.runtime.scheduler import SCHEDULER

from .. import streamlit_compat

# A file is never deleted within this time of being created, first offered or fetched.
GRACE_PERIOD_SECONDS = 20
_MAX_TOTAL_BYTES = 30e6
_MIN_BLOCKING_FILE_BYTES = 1e6  # a smaller file never waits for space


@dataclass
class ServedFile:
    """The URL, size and lifecycle state of a file in the media storage."""

    url: str  # relative to any page
    byte_count: int
    last_used_at: float = field(default_factory=time.monotonic)
    is_fetched: bool = False
    is_deleted: bool = False

    def restart_grace_period(self) -> None:
        """Protect the file from deletion for the next `GRACE_PERIOD_SECONDS`."""
        self.last_used_at = time.monotonic()


class ServedFileStore:
    """All sessions' files. An unfetched one lasts as long as a session, unless space is needed."""

    def __init__(self) -> None:
        self._files: dict[str, ServedFile] = {}  # by media id, oldest first
        self._storage = streamlit_compat.DownloadStorage(self._record_fetch)

    def add_file(self, name: str, content: bytes) -> ServedFile:
        """Serve `content` as `name`. A large file blocks until there is space for it."""
        # Streamlit derives a large file's id from a sample of its bytes, its name and its MIME
        # type. A unique type prevents a collision between two revisions of a table.
        mime_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        unique_type = f"{mime_type}; id={uuid.uuid4().hex}"
        while not (file := self._try_add_file(name, content, unique_type)):
            SCHEDULER.sleep(0.2)
        return file

    @run_exclusively
    def delete_expired_files(self) -> None:
        """Delete the files that have been fetched, or whose session cannot return."""
        session_timeout = st.get_option("server.disconnectedSessionTTL")
        for media_id, file in list(self._files.items()):
            timeout = GRACE_PERIOD_SECONDS if file.is_fetched else session_timeout
            if time.monotonic() - file.last_used_at > timeout:
                self._delete_file(media_id)

    @run_exclusively
    def _try_add_file(self, name: str, content: bytes, mime_type: str) -> ServedFile | None:
        """Serve `content` and return its record, or return None if it is large and does not fit."""
        if not self._free_space(len(content)) and len(content) >= _MIN_BLOCKING_FILE_BYTES:
            return None
        media_id, url = self._storage.add_file(name, content, mime_type)
        file = self._files[media_id] = ServedFile(url, len(content))
        return file

    def _free_space(self, byte_count: int) -> bool:
        """Delete files past their grace period until `byte_count` fits. Return whether it does."""

        def has_space() -> bool:
            used_bytes = sum(file.byte_count for file in self._files.values())
            return not used_bytes or used_bytes + byte_count <= _MAX_TOTAL_BYTES

        for media_id, file in sorted(self._files.items(), key=lambda item: not item[1].is_fetched):
            if time.monotonic() - file.last_used_at > GRACE_PERIOD_SECONDS and not has_space():
                self._delete_file(media_id)
        return has_space()

    def _delete_file(self, media_id: str) -> None:
        self._files.pop(media_id).is_deleted = True
        self._storage.delete_file(media_id)

    def _record_fetch(self, media_id: str) -> None:
        if file := self._files.get(media_id):
            file.restart_grace_period()
            file.is_fetched = True


SERVED_FILES = ServedFileStore()
