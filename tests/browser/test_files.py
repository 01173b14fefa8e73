"""Uploads and downloads that overlap with reruns in the same session and in others."""

import io

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.datasets import make_blobs

from pages.settings.field import ControlGroup
from tests.support.browser_actions import (
    download_file,
    get_browser_query,
    set_upload_file,
    upload_table,
)


def encode_csv(table):
    """Return the array `table` as a CSV file whose last column is named y."""
    file = io.BytesIO()
    np.savetxt(file, table, "%.6f", ",", header=",".join("abcdefghiy"[-table.shape[1] :]))
    return file.getvalue()


def test_download_stays_available_during_other_sessions_reruns(open_app):
    tab, other_tab = open_app("gd_variants"), open_app("cost_landscape?v=1")
    tab.open_player_menu_item("download").click()
    with tab.page.expect_download() as download:
        tab.get_button("gd_variants.py").click()
    for _ in range(3):
        other_tab.get_slider("rate").press("ArrowRight")
        other_tab.wait_until_idle()
    assert download.value.suggested_filename == "gd_variants.py"
    assert "import numpy as np" in tab.page.request.get(download.value.url).text()


def test_each_click_downloads_one_file_despite_navigation(open_app, high_latency_server):
    tab, file_names = open_app("classifier_2d?epochs=20", high_latency_server), []
    tab.page.on("download", lambda download: file_names.append(download.suggested_filename))
    for name in ("X.npy", "y.npy", "classifier_2d_history.csv", "png"):
        tab.open_player_menu_item("download").click()
        tab.get_button(name).click()
        expect(tab.page.get_by_role("dialog")).to_have_count(0)
    with tab.page.expect_download(lambda download: download.suggested_filename.endswith("png")):
        tab.navigate_to_page("gd_variants")
    tab.wait_until_idle()
    assert sorted(file_names) == [
        "X.npy",
        "classifier_2d_frame_20.png",
        "classifier_2d_history.csv",
        "y.npy",
    ]


def test_download_uses_replaced_table(open_app):
    table = np.random.default_rng(0).normal(size=(50_000, 4)).round(6)
    tab = open_app("gd_variants")
    upload_table(tab, encode_csv(table))
    assert (np.load(io.BytesIO(download_file(tab, "X.npy"))) == table[:, :3]).all()
    table[10_000, 1] = 0.5
    set_upload_file(tab, encode_csv(table), "corrected.csv")
    expect(tab.sidebar).to_contain_text("Your table: corrected.csv")
    tab.wait_until_idle()
    assert (np.load(io.BytesIO(download_file(tab, "X.npy"))) == table[:, :3]).all()


def test_large_upload_survives_tab_clicks(open_app):
    content = encode_csv(np.random.default_rng(0).normal(size=(95_000, 10)))
    assert len(content) > 9e6
    tab = open_app("gd_variants")
    tab.expand_group(ControlGroup.DATA)
    set_upload_file(tab, content)
    for tab_id in ("maths", "exact") * 3:
        tab.page.wait_for_timeout(250)
        tab.get_tab(tab_id).click()
    expect(tab.sidebar).to_contain_text("5 of 95,000 rows")
    tab.wait_until_idle()
    assert get_browser_query(tab)["source"] == "own"


@pytest.mark.parametrize(("feature_count", "class_count"), [(5, 3), (2, 7)])
def test_classifier_transfers_table_with_more_features_or_classes(
    open_app, feature_count, class_count
):
    x, y = make_blobs(210, feature_count, centers=class_count, cluster_std=0.3, random_state=0)
    table = pd.DataFrame(x).add_prefix("size ").assign(kind=[f"kind {label}" for label in y])
    tab = open_app("classifier_2d?epochs=2")
    tab.expand_group(ControlGroup.DATA)
    set_upload_file(tab, table.to_csv(index=False).encode())
    tab.get_button("hand_over").click()
    tab.page.wait_for_url("**/generalisation?*source=own*")
    tab.wait_until_idle()
    assert get_browser_query(tab)["columns"] == ",".join(map(str, range(feature_count + 1)))
    assert float(tab.get_metrics()["Test accuracy"].removesuffix("%")) > 90
