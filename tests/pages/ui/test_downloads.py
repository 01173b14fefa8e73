"""A download's lifetime, from when it is built until it is fetched."""

import re
from concurrent.futures import wait
from types import SimpleNamespace

import pytest
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

from pages.runtime.scheduler import SCHEDULER
from pages.ui import results
from pages.ui.files import downloads, served_files
from tests.support.app_driver import rerun_app


@pytest.fixture
def server(monkeypatch):
    """Return a file store on a fresh media storage, with functions to advance time and fetch."""
    storage, files = MemoryMediaFileStorage("/media"), served_files.ServedFileStore()
    monkeypatch.setattr("pages.ui.streamlit_compat.get_media_storage", lambda: storage)
    monkeypatch.setattr(downloads, "SERVED_FILES", files)

    def advance(seconds):
        for file in files._files.values():
            file.last_used_at -= seconds
        files.delete_expired_files()

    def fetch(url):
        return storage.get_file(url.removeprefix("media/")).content

    return SimpleNamespace(files=files, advance=advance, fetch=fetch)


def build_download(app, content):
    session_downloads = app.session_state["session"].downloads
    session_downloads.start_download("a.csv", lambda: content)
    wait([task.future for task in session_downloads.pending_tasks])


def list_offered_urls(app):
    return [
        url
        for element in app.get("html")
        for url in re.findall(r'"(media/[^"]+)"', element.proto.body)
    ]


def test_file_is_offered_until_fetched(open_page, server):
    app = open_page("cost_landscape")
    build_download(app, b"1,2")
    for _ in range(2):
        server.advance(600)
        rerun_app(app)
        (url,) = list_offered_urls(app)
    assert server.fetch(url) == b"1,2"
    rerun_app(app)
    assert not list_offered_urls(app)
    server.advance(served_files.GRACE_PERIOD_SECONDS + 1)
    assert not server.files._files


def test_evicted_file_shows_toast(open_page, server):
    app = open_page("cost_landscape")
    build_download(app, bytes(20_000_000))
    server.advance(served_files.GRACE_PERIOD_SECONDS + 1)
    server.files.add_file("other.npy", bytes(20_000_000))
    rerun_app(app)
    assert "Ask for it again" in app.toast[0].value
    assert not list_offered_urls(app)


def test_file_is_offered_while_advice_is_pending(open_page, server, monkeypatch):
    app = open_page("cost_landscape")
    session_downloads, offered = app.session_state["session"].downloads, []

    def get_advice_with_download(request, *arguments):
        session_downloads.start_download("a.csv", lambda: b"1,2")
        while session_downloads.pending_tasks:
            SCHEDULER.sleep(0.01)
        SCHEDULER.checkpoint()
        offered.extend(
            download.file_name
            for download in session_downloads._downloads
            if download.last_container
        )

    monkeypatch.setattr(results, "needs_candidate_runs", lambda *arguments: True)
    monkeypatch.setattr(results, "get_advice", get_advice_with_download)
    rerun_app(app)
    assert offered == ["a.csv"]
    assert len(list_offered_urls(app)) == 1
