"""Every private Streamlit name that the app uses. Review this module on each Streamlit upgrade."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartParser
from streamlit import config, runtime
from streamlit.delta_generator import DeltaGenerator as DeltaGenerator
from streamlit.elements import vega_charts
from streamlit.runtime.media_file_storage import MediaFileKind
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state.common import user_key_from_element_id
from streamlit.runtime.uploaded_file_manager import UploadedFile as UploadedFile

_MAX_CACHED_SPEC_COUNT = 32


def disable_fast_reruns() -> None:
    """Turn off `runner.fastReruns`, which `st.set_option` cannot set."""
    config.set_option("runner.fastReruns", False)


def list_static_script_urls(pattern: str) -> list[str]:
    """Return the relative URLs of the front end's scripts whose names match the glob `pattern`."""
    scripts = (Path(st.__file__).parent / "static" / "static" / "js").glob(pattern)
    return [f"./static/js/{script.name}" for script in sorted(scripts)]


def get_session_id() -> str:
    """Return the current session's id, or "" outside a rerun."""
    context = get_script_run_ctx()
    return context.session_id if context else ""


def is_session_connected(session_id: str) -> bool:
    """Return whether a browser is connected to the session."""
    return runtime.exists() and runtime.get_instance().is_active_session(session_id)


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward button caused this rerun."""
    context = get_script_run_ctx()
    return bool(context and context.is_history_navigation)


def list_reported_widget_keys() -> list[str]:
    """Return the keys of the widgets that the browser reported, including those not yet drawn."""
    context = get_script_run_ctx()
    states = context.session_state.get_widget_states() if context else []
    return [key for state in states if (key := user_key_from_element_id(state.id))]


def get_cached_message_hashes() -> frozenset[str] | None:
    """Return the hashes of the messages that the browser has cached, or None outside a rerun."""
    context = get_script_run_ctx()
    return frozenset(context.cached_message_hashes) if context else None


def set_cached_message_hashes(hashes: frozenset[str]) -> None:
    """Replace the hashes that this rerun may send instead of their messages."""
    if context := get_script_run_ctx():
        context.cached_message_hashes = hashes


def create_upload_remover(session_id: str) -> Callable[[str], None]:
    """Return a function that deletes an upload by file id, from any thread. Call in a rerun."""
    context = get_script_run_ctx()
    assert context
    manager: Any = context.uploaded_file_mgr
    return lambda file_id: manager.remove_file(session_id, file_id)


def remove_session_uploads(session_id: str) -> None:
    """Delete all of a session's uploads."""
    if runtime.exists():
        runtime.get_instance().uploaded_file_mgr.remove_session_files(session_id)


def get_upload_byte_count() -> int:
    """Return the total size of the uploads that the server holds."""
    stats: Any = runtime.get_instance().uploaded_file_mgr.get_stats()
    return sum(int(stat.byte_length) for family in stats.values() for stat in family)


def wrap_upload_parser(
    max_memory_bytes: int, admit: Callable[[int | None], AbstractAsyncContextManager[None]]
) -> None:
    """Receive each upload inside `admit(content_length)`, in memory up to `max_memory_bytes`."""
    MultiPartParser.spool_max_size = max_memory_bytes
    parse = MultiPartParser.parse

    async def parse_when_admitted(parser: MultiPartParser) -> FormData:
        content_length = parser.headers.get("content-length")
        async with admit(None if content_length is None else int(content_length)):
            return await parse(parser)

    MultiPartParser.parse = parse_when_admitted  # type: ignore[method-assign, assignment]


def get_media_storage() -> Any:
    """Return the storage behind the server's media route."""
    return runtime.get_instance().media_file_mgr._storage


class DownloadStorage:
    """Downloads in the media storage. `on_fetch` receives the media id of each fetched file."""

    def __init__(self, on_fetch: Callable[[str], None]) -> None:
        self._on_fetch = on_fetch
        self._storage: Any = None

    def add_file(self, name: str, content: bytes, mime_type: str) -> tuple[str, str]:
        """Serve `content` until it is deleted. Return its media id and its relative URL."""
        if (storage := get_media_storage()) is not self._storage:
            self._storage, get_file = storage, storage.get_file

            def report_fetch(file_name: str) -> Any:
                self._on_fetch(Path(file_name).stem)
                return get_file(file_name)

            storage.get_file = report_fetch  # the media route calls it for each request
        media_id = storage.load_and_get_id(content, mime_type, MediaFileKind.DOWNLOADABLE, name)
        return media_id, str(storage.get_url(media_id)).lstrip("/")

    def delete_file(self, media_id: str) -> None:
        """Stop serving a file that `add_file` added."""
        self._storage.delete_file(media_id)


def memoise_chart_specs() -> None:
    """Memoise the pure function with which Streamlit renames Altair's ids in each chart's spec."""
    stabilise = vega_charts._stabilize_vega_json_spec
    vega_charts._stabilize_vega_json_spec = lru_cache(_MAX_CACHED_SPEC_COUNT)(stabilise)
