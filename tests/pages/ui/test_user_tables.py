"""A user table's lifetime, from upload to eviction."""

import asyncio
import gc
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartParser

from data.limits import MAX_FILE_BYTES
from pages.experiments.table_uploads import TableStore
from pages.runtime.cache import CACHE
from pages.topics import TOPICS
from pages.ui.files import uploads
from pages.ui.state import session
from tests.support.app_driver import (
    click_player_button,
    click_widget,
    find_widget,
    get_app_query,
    get_page_metrics,
    get_page_settings,
    get_page_state,
    get_page_text,
    get_widget_key,
    navigate_to_page,
    rerun_app,
    set_widget_value,
    upload_files,
)
from tests.support.data_files import build_npy_file

SLUG = "cost_landscape"
LINE_FILE = ("line.csv", b"A title\na,b\n10,20\n14,28\n15,\n16,32\n")


def is_cached(token):
    return token in repr(list(CACHE._values))


def test_remove_table_clears_text_pin_and_cached_runs(open_page):
    app = open_page(SLUG)
    find_widget(app, SLUG, "pasted").set_value("secret\tb\n10\t20\n14\t28\n")
    click_widget(app, SLUG, "paste")
    token = get_page_state(app, SLUG).settings_state.table.token
    click_player_button(app, SLUG, "pin")
    set_widget_value(app, SLUG, "source", "lesson")
    assert is_cached(token)
    click_widget(app, SLUG, "remove")
    assert get_page_state(app, SLUG).pinned_request is None
    assert find_widget(app, SLUG, "pasted").value == ""
    assert not is_cached(token)


def test_remove_table_restores_settings_on_all_pages(open_page):
    app = open_page(SLUG, rate="0.07", x0="2")
    before = get_page_settings(app, SLUG)
    upload_files(app, LINE_FILE)
    navigate_to_page(app, "gd_variants")
    upload_files(app, ("other.csv", b"c,d\n10,30\n14,42\n15,45\n"))
    click_widget(app, "gd_variants", "remove")
    assert get_page_settings(app, "gd_variants").source == "lesson"
    navigate_to_page(app, SLUG)
    assert get_page_settings(app, SLUG) == before


@pytest.mark.parametrize("view_query", [{"present": "1"}, {"quiz": "1"}, {}])
def test_data_notes_are_shown_in_all_views(open_page, view_query):
    app = open_page(SLUG, source="own", columns="0,1", rate="0.001", **view_query)
    upload_files(app, LINE_FILE)
    assert "1 row left out" in get_page_text(app)


def test_separate_x_and_y_uploads_are_merged(open_page):
    x = np.random.default_rng(0).normal(50, 9, (100, 2))
    app = open_page("gd_variants")
    upload_files(app, ("y.npy", build_npy_file(7 + x @ [2, -3])))
    upload_files(app, ("X.npy", build_npy_file(x)))
    assert [get_page_metrics(app)[name] for name in ("θ₀", "θ₁", "θ₂")] == ["7", "2", "−3"]


def test_unreadable_file_shows_warning_and_keeps_table(open_page):
    app = open_page(SLUG)
    upload_files(app, LINE_FILE)
    upload_files(app, ("broken.xlsx", b"PK\x03\x04nothing"))
    assert "broken" in app.warning[0].value
    assert get_page_metrics(app)["Exact W"] == "2"


def test_table_over_store_capacity_is_rejected(open_page, monkeypatch):
    store = TableStore(megabytes=0.02)
    monkeypatch.setattr(uploads, "TABLE_STORE", store)
    monkeypatch.setattr(session, "TABLE_STORE", store)
    rows = "".join(f"{i + 5},{2 * i + 10}\n" for i in range(600))
    table = ("t.csv", f"a,b\n{rows}".encode())
    app = open_page(SLUG)
    upload_files(app, table)
    assert not app.warning
    upload_files(app, ("larger.csv", f"a,b\n{rows * 3}".encode()))
    assert "no room" in app.warning[0].value
    click_widget(app, SLUG, "remove")
    upload_files(app, table)
    assert not app.warning


def test_expired_session_frees_table(open_page):
    app = open_page(SLUG)
    upload_files(app, LINE_FILE)
    click_player_button(app, SLUG, "pin")
    table = weakref.ref(get_page_state(app, SLUG).settings_state.table)
    token = table().token
    app.session_state["session"].get_disconnected_seconds = lambda: 90 * 60
    session.evict_expired_sessions()
    assert table() is not None and is_cached(token)
    app.session_state["session"].get_disconnected_seconds = lambda: 121 * 60
    session.evict_expired_sessions()
    gc.collect()
    assert table() is None
    assert not is_cached(token)


def test_new_table_evicts_only_the_largest_disconnected_table(open_page, monkeypatch):
    store = TableStore(megabytes=0.02)
    monkeypatch.setattr(uploads, "TABLE_STORE", store)
    monkeypatch.setattr(session, "TABLE_STORE", store)
    rows = "".join(f"{i + 5},{2 * i + 10}\n" for i in range(600))
    apps = {name: open_page(SLUG) for name in ("small", "large", "new")}
    for name, app in apps.items():
        app.session_state["session"].session_id = name  # AppTest gives all sessions one id
        app.session_state["session"].get_disconnected_seconds = lambda: 0
    upload_files(apps["small"], LINE_FILE)
    upload_files(apps["large"], ("t.csv", f"a,b\n{rows}".encode()))
    for name in ("small", "large"):
        apps[name].session_state["session"].get_disconnected_seconds = lambda: 10

    upload_files(apps["new"], ("too large.csv", f"a,b\n{rows * 3}".encode()))
    assert get_page_state(apps["large"], SLUG).settings_state.table
    upload_files(apps["new"], ("t.csv", f"a,b\n{rows}".encode()))
    has_table = {
        name: bool(get_page_state(app, SLUG).settings_state.table) for name, app in apps.items()
    }
    assert has_table == {"small": True, "large": False, "new": True}
    assert "while you were offline" in apps["large"].run().warning[0].value


def test_x_and_y_pair_gives_exact_solution(open_page):
    x = np.random.default_rng(0).normal(50, 9, (100, 2))
    app = open_page("gd_variants")
    files = [("y.npy", build_npy_file((7 + x @ [2, -3])[:, None])), ("X.npy", build_npy_file(x))]
    upload_files(app, *files)
    assert [get_page_metrics(app)[name] for name in ("θ₀", "θ₁", "θ₂")] == ["7", "2", "−3"]


EDGE_CASE_TABLES = {
    "a constant column": "a,b,y\n1,5,0\n2,5,0\n3,5,1\n4,5,1\n",
    "only constants": "a,b,y\n0,0,0\n0,0,1\n0,0,1\n",
    "collinear columns": "a,b,y\n1,2,0\n2,4,0\n3,6,1\n5,10,1\n",
    "two rows": "a,b,y\n1,2,0\n2,7,1\n",
    "huge values": "a,b,y\n1e14,2,0\n3e14,1,0\n-9e14,7,1\n5e14,3,1\n",
    "tiny values": "a,b,y\n1e-30,2,0\n3e-30,1,0\n-9e-30,7,1\n5e-30,3,1\n",
}


@pytest.mark.parametrize("slug", TOPICS)
@pytest.mark.parametrize("name", EDGE_CASE_TABLES)
def test_edge_case_table_trains_with_and_without_scaling(open_page, request, slug, name):
    # Compute advice only once per table and once per page.
    if list(EDGE_CASE_TABLES).index(name) != list(TOPICS).index(slug):
        request.getfixturevalue("disable_advice")
    app = open_page(slug, steps="3", epochs="1")
    upload_files(app, ("table.csv", EDGE_CASE_TABLES[name].encode()))
    for _ in range(2):
        assert not app.exception
        assert not app.error
        assert get_page_settings(app, slug).source == "own"
        assert "undefined" not in " ".join(get_page_metrics(app).values())
        app.toggle(key=get_widget_key(app, slug, "standardise")).set_value(False).run()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,y\n1,2,0\n", "at least 2 rows"),
        ("a,b,y\n1,2,k\n3,4,k\n5,1,k\n", "only one class"),
        ("a,b,y\n7,2,k\nabc,4,m\n5,1,k\n", "Row 3"),
        ("a,b,y\n7,inf,k\n2,4,m\n5,1,k\n", "infinite"),
        ("a,y\n7,k\n2,m\n5,k\n", "needs 2 features"),
        ("", "could not be read"),
    ],
)
def test_invalid_table_shows_cause(open_page, content, cause):
    app = open_page("classifier_2d", epochs="1")
    upload_files(app, ("table.csv", content.encode()))
    assert not app.exception
    assert cause in " ".join(element.value for element in (*app.error, *app.warning))


def test_restricted_link_accepts_table_upload(open_page):
    query = {"source": "own", "columns": "1,0", "rate": "0.005", "steps": "7", "show": "rate"}
    app = open_page("cost_landscape", **query)
    upload_files(app, ("t.csv", b"a,b\n10,5\n14,7\n"))
    assert (get_page_settings(app, "cost_landscape").steps, get_page_metrics(app)["Exact W"]) == (
        7,
        "2",
    )


def test_max_size_upload_stays_in_memory(monkeypatch):
    head = b'--x\r\nContent-Disposition: form-data; name="f"; filename="t.csv"\r\n\r\n'
    body = head + b"7" * MAX_FILE_BYTES + b"\r\n--x--\r\n"
    headers = Headers({"content-type": "multipart/form-data; boundary=x"})

    async def stream_body():
        yield body

    def fail_test(*arguments, **options):
        pytest.fail("The upload was written to a temporary file.")

    monkeypatch.setattr("pages.ui.streamlit_compat.get_upload_byte_count", lambda: 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", fail_test)
    import_module("pages.entry.shell")  # importing it installs the upload throttle
    with ThreadPoolExecutor(1) as pool:  # a browser test may hold this thread's event loop
        form = pool.submit(asyncio.run, MultiPartParser(headers, stream_body()).parse()).result()
    assert form["f"].size == MAX_FILE_BYTES


WIDE_FILE = ("wide.csv", b"a,b,c,y\n1,7,3,5\n2,1,8,9\n4,4,1,14\n7,2,6,25\n")
NARROW_FILE = ("narrow.csv", b"u,v\n10,20\n14,28\n15,30\n")
RENAMED_FILE = ("renamed.csv", b"price,b,c,d\n5,7,3,1\n9,1,8,2\n14,4,1,4\n25,2,6,7\n")


def open_with_custom_settings(open_page):
    app = open_page("gd_variants")
    upload_files(app, WIDE_FILE)
    set_widget_value(app, "gd_variants", "steps", 7)
    return app


@pytest.mark.parametrize(("other", "target"), [(NARROW_FILE, "v"), (RENAMED_FILE, "price")])
@pytest.mark.parametrize("removes_first", [False, True])
def test_link_recognises_its_table(open_page, other, target, removes_first):
    original = open_with_custom_settings(open_page)
    app = open_page("gd_variants", **get_app_query(original))  # as after a reload
    if removes_first:
        upload_files(app, WIDE_FILE)
        click_widget(app, "gd_variants", "remove")
    upload_files(app, other)
    assert "other columns" in app.warning[0].value and not app.error
    assert f"Predicting “{target}”" in get_page_text(app)
    upload_files(app, WIDE_FILE)
    assert get_page_settings(app, "gd_variants") == get_page_settings(original, "gd_variants")
    assert not app.warning


def test_link_without_a_fingerprint_rejects_a_narrower_table(open_page):
    app = open_page("gd_variants", source="own", columns="0,1,3")
    upload_files(app, NARROW_FILE)
    assert "other columns" in app.warning[0].value and "Predicting “v”" in get_page_text(app)


def test_back_to_earlier_table_reselects_columns(open_page, monkeypatch):
    app = open_with_custom_settings(open_page)
    earlier_query = get_app_query(app)
    upload_files(app, RENAMED_FILE)
    app.query_params.clear()
    app.query_params.update(earlier_query)
    monkeypatch.setattr("pages.ui.url.is_history_navigation", lambda: True)
    rerun_app(app)
    assert "other columns" in app.warning[0].value and "Predicting “price”" in get_page_text(app)


def test_new_upload_clears_previous_error(open_page):
    app = open_page(SLUG)
    upload_files(app, ("words.csv", b"a,b\n1,2\n3,oops\n5,7\n"))
    assert "words" in app.error[0].value
    upload_files(app, ("unclear.csv", b"area,price\n1.200,2405\n1.500,3005\n950,1905\n"))
    assert not app.error and "unclear" in get_page_text(app)
    upload_files(app, ("broken.xlsx", b"PK\x03\x04nothing"))
    assert not app.error and "broken" in app.warning[0].value


def test_target_menu_is_in_the_main_area(open_page):
    app = open_page("gd_variants")
    upload_files(app, WIDE_FILE)
    (selectbox,) = (element for element in app.main.selectbox if element.label == "Target")
    selectbox.set_value(1)
    rerun_app(app)
    assert "Predicting “b”" in get_page_text(app)
