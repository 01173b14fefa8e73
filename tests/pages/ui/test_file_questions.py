"""Parsing questions, data notes, and recovery from an invalid column selection."""

import pytest

from tests.support.app_driver import (
    click_widget,
    get_page_metrics,
    get_page_settings,
    get_page_state,
    get_page_text,
    set_widget_value,
    upload_files,
)
from tests.support.data_files import build_xlsx_file

SLUG = "cost_landscape"
HOUSES_FILE = ("houses.csv", b"area,price\n1.200,2405\n1.500,3005\n2.100,4205\n950,1905\n")
PEOPLE_CSV = "age,smoker,region,paid\n" + "".join(
    f"{20 + i * 7 % 40},{'yes' if i % 3 else 'no'},{'enw'[i % 5 % 3]},{900 + 500 * bool(i % 3)}\n"
    for i in range(30)
)


def get_plain_text(app):
    return get_page_text(app).replace("\\", "")


def answer_question(app, option):
    table = get_page_state(app, SLUG).loading.pending_table
    index = [key for key, _ in table.pending_question.options].index(option)
    click_widget(app, SLUG, f"answer.{table.token}.{index}")


def get_column_names(app, slug):
    state = get_page_state(app, slug)
    return [state.settings_state.table.dataframe.columns[i] for i in state.settings.columns]


def test_separator_answer_is_applied_and_editable(open_page):
    app = open_page(SLUG)
    upload_files(app, HOUSES_FILE)
    assert "houses.csv" in get_plain_text(app) and get_page_settings(app, SLUG).source == "lesson"
    answer_question(app, "thousands")
    assert get_page_metrics(app)["Exact W"] == "2" and "What does" not in get_plain_text(app)
    set_widget_value(app, SLUG, "reading.1", "decimal")
    assert get_page_state(app, SLUG).settings_state.table.dataframe["area"].tolist() == [
        1.2,
        1.5,
        2.1,
        950,
    ]


def test_questions_are_asked_sequentially(open_page):
    rows = [line.split(",") for line in HOUSES_FILE[1].decode().split()]
    app = open_page(SLUG)
    upload_files(app, ("book.xlsx", build_xlsx_file(old=[["a", "b"], [1, 2], [3, 5]], new=rows)))
    answer_question(app, "new")
    answer_question(app, "thousands")
    assert get_page_metrics(app)["Exact W"] == "2"
    set_widget_value(app, SLUG, "reading.0", "old")
    assert get_column_names(app, SLUG) == ["a", "b"]


@pytest.mark.parametrize("action", ["cancel", "another file"])
def test_cancel_or_new_upload_clears_question(open_page, action):
    app = open_page(SLUG)
    upload_files(app, HOUSES_FILE)
    if action == "cancel":
        click_widget(app, SLUG, "cancel_question")
    else:
        upload_files(app, ("line.csv", b"a,b\n10,20\n14,28\n"))
    assert (
        "houses" not in get_plain_text(app)
        and get_page_state(app, SLUG).loading.pending_table is None
    )


def test_ambiguous_dates_are_fitted_after_answer(open_page):
    app = open_page(SLUG)
    upload_files(app, ("sales.csv", b"day,sold\n01/01/2024,100\n01/02/2024,162\n01/03/2024,220\n"))
    answer_question(app, "day_first")
    assert get_page_metrics(app)["Exact W"] == "2" and "days since 2024-01-01" in get_plain_text(
        app
    )


def test_reverting_answer_restores_columns(open_page):
    app = open_page(SLUG)
    upload_files(app, ("people.csv", PEOPLE_CSV.encode()))
    set_widget_value(app, SLUG, "feature", 0)
    before = get_page_settings(app, SLUG)
    set_widget_value(app, SLUG, "reading.0", "no")
    set_widget_value(app, SLUG, "reading.0", "yes")
    assert get_page_settings(app, SLUG) == before


def test_corrected_invalid_table_gets_default_settings(open_page):
    clean, corrected = open_page(SLUG), open_page(SLUG)
    upload_files(corrected, ("t.csv", b"a,b\n10,25\n14,oops\n15,35\n17,38\n"))
    for app in (clean, corrected):
        upload_files(app, ("t.csv", b"a,b\n10,25\n14,33\n15,35\n17,38\n"))
    assert get_page_settings(corrected, SLUG) == get_page_settings(clean, SLUG)


def test_notes_list_used_and_unused_columns(open_page):
    app = open_page(SLUG)
    upload_files(app, ("people.csv", PEOPLE_CSV.encode()))
    assert "Predicting “paid” from “smoker”, with 30 rows." in get_plain_text(app)
    assert "“age” and “region” (this page takes 1 feature)" in get_plain_text(app)
    assert get_page_metrics(app)["Exact W"] == "500"
    set_widget_value(app, SLUG, "feature", 2)
    assert "people.csv" in get_plain_text(app) and "“region” make 2 features" in get_plain_text(app)


def test_invalid_cell_in_unused_column_is_ignored(open_page):
    rows = [(5 + 3 * i % 11, 40 + 7 * i % 13) for i in range(12)]
    clean, with_invalid_cell = open_page(SLUG), open_page(SLUG)
    upload_files(clean, ("t.csv", "".join(["a,b\n", *(f"{a},{b}\n" for a, b in rows)]).encode()))
    lines = [f"{a},{b},{'oops' if a == 8 and b == 47 else a * b}\n" for a, b in rows]
    upload_files(with_invalid_cell, ("t.csv", "".join(["a,b,c\n", *lines]).encode()))
    assert "“t.csv”: Row 3 of “c” holds “oops”" in get_plain_text(with_invalid_cell)
    set_widget_value(with_invalid_cell, SLUG, "target_of_table", 1)
    set_widget_value(with_invalid_cell, SLUG, "feature", 0)
    assert get_page_metrics(with_invalid_cell) == get_page_metrics(clean)
    click_widget(with_invalid_cell, SLUG, "remove")
    assert not with_invalid_cell.error


@pytest.mark.parametrize("slug", [SLUG, "gd_variants"])
def test_invalid_target_does_not_become_feature(open_page, slug):
    app = open_page(slug)
    upload_files(app, ("t.csv", b"a,b,c\n5,9,1\n1,2,oops\n8,15,4\n2,7,3\n4,4,9\n"))
    first = get_page_settings(app, slug).columns[0]
    set_widget_value(app, slug, "target_of_table", first)
    assert sorted(get_column_names(app, slug)) == ["a", "b"] and not app.error
