"""Controls, browser history, chart clicks and users' tables in the live app."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from pages.settings.field import ControlGroup
from pages.topics import TOPICS
from tests.support.browser_actions import click_tick_crossing, get_browser_query, upload_table
from tests.support.experiments import parse_formatted_number


def test_url_restores_control_and_back_reverts_it(open_app):
    tab = open_app("cost_landscape?v=1")
    initial_metrics = tab.get_metrics()
    tab.get_slider("rate").press("ArrowRight")
    tab.wait_until_idle()
    assert get_browser_query(tab)["rate"] == "0.012"
    assert tab.get_metrics() != initial_metrics
    assert open_app(tab.page.url).get_metrics() == tab.get_metrics()
    tab.page.go_back()
    tab.wait_until_idle()
    assert tab.get_metrics() == initial_metrics


def test_settings_are_kept_per_page(open_app):
    tab = open_app("cost_landscape?rate=0.05")
    for slug, rate in (("gd_variants", "0.08"), ("cost_landscape", "0.05")):
        tab.navigate_to_page(slug)
        tab.wait_until_idle()
        assert get_browser_query(tab)["rate"] == rate


def test_back_from_other_page_restores_run(open_app):
    tab = open_app("cost_landscape?surface=rastrigin&rate=0.002&show=rate")
    previous_state = tab.get_metrics(), get_browser_query(tab)
    tab.navigate_to_page("gd_variants")
    expect(tab.main).to_contain_text("Least possible")
    tab.wait_until_idle()
    tab.page.go_back()
    tab.wait_until_idle()
    assert (tab.get_metrics(), get_browser_query(tab)) == previous_state
    tab.page.go_back()
    assert tab.page.url == "about:blank"  # so the history has no redundant entry


def test_history_navigation_keeps_quiz_reveal_state(open_app):
    tab = open_app("cost_landscape?quiz=1")
    reveal = tab.get_button("reveal")
    tab.get_slider("rate").press("ArrowRight")
    tab.wait_until_idle()
    reveal.click()
    tab.choose_preset("too_fast")
    expect(reveal).to_be_visible()
    for rate in ("0.012", "0.01"):
        tab.page.go_back()
        tab.wait_until_idle()
        assert (get_browser_query(tab)["rate"], "W" in tab.get_metrics()) == (rate, True)
    tab.page.evaluate("history.go(2)")
    expect(reveal).to_be_visible()


def test_click_sets_start(open_app):
    tab = open_app("cost_landscape?surface=himmelblau&rate=0.005&x0=1&y0=1")
    click_tick_crossing(tab, "2", "−4")
    start = [float(get_browser_query(tab)[name]) for name in ("x0", "y0")]
    assert start == pytest.approx([2, -4], abs=0.08)
    assert tab.get_metrics()["x"] == "3.584"


def test_click_classifies_or_adds_point(open_app):
    tab = open_app("classifier_2d?v=1")
    click_tick_crossing(tab, "0", "1")
    expect(tab.main).to_contain_text("in class A")
    tab.expand_group()
    tab.select_option("click_action", "Adds a point of B")
    click_tick_crossing(tab, "0", "1")
    expect(tab.main).to_contain_text("of 201 training points")
    assert get_browser_query(tab)["added"].endswith(":1")


def test_long_run_shows_progress_and_is_cancelled_by_change(open_app):
    tab = open_app("mlp_fitting?steps=20")
    tab.get_slider("steps").press("End")
    expect(tab.page.get_by_text("Training…")).to_be_in_viewport()
    tab.choose_preset("too_fast")
    expect(tab.chart).to_contain_text("diverged at step 5")


def test_class_link_opens_quiz(open_app):
    teacher = open_app("cost_landscape?v=1")
    teacher.choose_preset("too_fast")
    teacher.open_tab("class")
    for toggle_id in ("class_link.present", "class_link.quiz", "class_link.limit"):
        teacher.toggle_control(toggle_id)
        teacher.wait_until_idle()
    teacher.select_option(
        "class_link.controls", TOPICS["cost_landscape"].schema.settings["learning_rate"].label
    )

    student = open_app(teacher.main.locator("pre code").last.inner_text())
    expect(teacher.main).to_contain_text("others cannot open it")
    expect(student.sidebar.get_by_role("slider")).to_have_count(1)
    expect(student.main).to_contain_text("Where does W end?")
    expect(student.main).to_contain_text("Step 0")
    expect(student.main).not_to_contain_text("diverged")
    expect(student.get_player_control("play")).to_have_count(0)
    student.get_button("reveal").click()
    expect(student.chart).to_contain_text("diverged at step 27")


def make_house_table():
    """Return features, prices, and a cp1252 CSV file of them with decimal commas and a title."""
    rng = np.random.default_rng(1)
    area, rooms = rng.uniform(40, 300, 60).round(1), rng.integers(1, 7, 60)
    price = (3000 * area + 9000 * rooms + rng.normal(0, 20_000, 60)).round(2)
    house_type = np.where(area + 20 * rooms > 240, "grande", "pequena")
    rows = [
        f"{a};{r};{k};{p}".replace(".", ",")
        for a, r, k, p in zip(area, rooms, house_type, price, strict=True)
    ]
    content = "\r\n".join(["Casas", "área;quartos;tipo;preço", *rows]).encode("cp1252")
    return np.column_stack([area, rooms, house_type == "pequena"]), price, content


def solve_least_squares(x, y):
    """Return the least-squares coefficients, intercept first, and their mean squared error."""
    design = np.column_stack([np.ones(len(y)), x])
    coefficients = np.linalg.lstsq(design, y)[0]
    return coefficients, np.mean((design @ coefficients - y) ** 2)


def test_cost_landscape_upload_matches_least_squares(open_app):
    x, y, content = make_house_table()
    tab = open_app("cost_landscape?v=1")
    upload_table(tab, content)
    actual = [parse_formatted_number(tab.get_metrics()[name]) for name in "bW"]
    assert actual == pytest.approx(solve_least_squares(x[:, 0], y)[0], rel=5e-4)
    expect(tab.chart).to_contain_text("área")


def test_gd_variants_upload_matches_least_squares_and_is_private(open_app):
    x, y, content = make_house_table()
    tab = open_app("gd_variants")
    upload_table(tab, content)
    actual = [parse_formatted_number(tab.get_metrics()[name]) for name in ("θ₀", "θ₁", "θ₂")]
    assert actual == pytest.approx(solve_least_squares(x, y)[0][:3], rel=5e-4)

    other_tab = open_app(tab.page.url)
    expect(other_tab.main).to_contain_text("cannot travel in a link")
    assert not other_tab.get_metrics()
    assert get_browser_query(other_tab) == get_browser_query(tab)

    tab.navigate_to_page("classifier_2d")
    expect(tab.chart).to_contain_text("pequena")


def test_mlp_fitting_upload_without_hidden_layer_matches_least_squares(open_app):
    x, y, content = make_house_table()
    tab = open_app("mlp_fitting?steps=5")
    upload_table(tab, content)
    min_mse = solve_least_squares(x[:, 0], y)[1]
    assert parse_formatted_number(tab.get_metrics()["Loss"]) < min_mse
    tab.get_slider("hidden.depth").press("Home")
    tab.wait_until_idle()
    assert parse_formatted_number(tab.get_metrics()["Loss"]) == pytest.approx(min_mse, rel=5e-4)


def test_activation_comparison_upload_matches_least_squares(open_app):
    x, y, content = make_house_table()
    tab = open_app("activation_comparison?v=1")
    upload_table(tab, content)
    tab.get_slider("test_share").press("Home")
    tab.wait_until_idle()
    assert parse_formatted_number(tab.get_metrics()["Linear 4"]) == pytest.approx(
        solve_least_squares(x, y)[1], rel=5e-3
    )


def test_classifier_upload_separates_text_classes(open_app):
    tab = open_app("classifier_2d")
    upload_table(tab, make_house_table()[2])
    assert tab.get_metrics()["Training accuracy"] == "100%"
    expect(tab.chart).to_contain_text("grande")


def test_pasted_column_names_are_escaped(open_app):
    name = "![x](http://127.0.0.1:9/x) **b** $a$ :red[c] :smile: <i>d</i> www.e.fg h@i.jk"
    tab = open_app("gd_variants")
    tab.expand_group(ControlGroup.DATA)
    tab.get_button("paste_box").click()
    tab.get_input("pasted").fill(f"{name}\ty\n1\t3\n2\t5\n3\t\n4\t9")
    tab.get_button("paste").click()
    tab.wait_until_idle()
    expect(tab.main).to_contain_text("1 row left out")
    tab.page.keyboard.press("Escape")  # closes the paste box, which covers the tabs
    tab.open_tab("exact")
    table = tab.main.get_by_test_id("stTable")
    assert name in table.inner_text()
    expect(table.locator("a, img, i, strong, .katex")).to_have_count(0)


def test_question_is_not_autolinked(open_app):
    tab = open_app("cost_landscape?ask=See WWW.example.com, Www.b.org, HTTP:%2F%2Fc.org or d@e.org")
    expect(tab.main).to_contain_text("example.com")
    expect(tab.page.locator(".st-key-heading a")).to_have_count(0)


def test_table_editor_creates_table(open_app):
    tab = open_app("cost_landscape?v=1")
    tab.expand_group(ControlGroup.DATA)
    tab.get_button("edit_table").click()
    tab.get_button("use_table").click()
    expect(tab.main).to_contain_text("cannot travel in a link")
    tab.wait_until_idle()
    assert tab.get_metrics()["Exact W"] == "0.4"


def test_column_selection_survives_edit_until_table_is_removed(open_app):
    tab = open_app("cost_landscape?v=1")
    upload_table(tab, make_house_table()[2])
    tab.open_player_menu_item("pin").click()
    tab.select_option("feature", "quartos")
    expect(tab.main).to_contain_text(re.compile("preço from área.*preço from quartos", re.S))
    expected_query = get_browser_query(tab)
    tab.get_button("edit_table").click()
    tab.get_button("use_table").click()
    expect(tab.main).to_contain_text("An earlier table")
    # a link cannot hold a run on an earlier table
    assert expected_query.pop("pin") == "columns=0,3"
    assert get_browser_query(tab) == expected_query

    tab.get_button("remove").click()
    tab.wait_until_idle()
    assert get_browser_query(tab)["source"] == "lesson"
    expect(tab.sidebar).not_to_contain_text("casas.csv")


@pytest.mark.parametrize(
    ("locale", "cases"),
    [
        (
            "en-GB",
            [
                ("x0", "0,02", "0.02"),
                ("x0", "1,000", "1000"),
                ("x0", "0,125", "0.125"),
                ("x0", "-1,2345", "-1.2345"),
                ("x0", "1,000,000.5", "1000000.5"),
                ("x0", "1.125", "1.125"),
                ("steps", "1,200", "1200"),
            ],
        ),
        ("pt-BR", [("x0", "1,125", "1.125"), ("steps", "1.300", "1300")]),
    ],
)
def test_number_box_reads_decimal_and_thousands_separators(open_app, locale, cases):
    tab = open_app("cost_landscape?v=1", locale=locale)
    tab.expand_group(ControlGroup.START)
    for enter_text in (tab.page.keyboard.type, tab.page.keyboard.insert_text):
        for name, typed, expected in [*cases, ("steps", "7", "7")]:
            tab.get_input(f"{name}.typed").select_text()
            enter_text(typed)
            tab.page.keyboard.press("Enter")
            expect(tab.page).to_have_url(re.compile(f"&{name}={re.escape(expected)}&"))


def test_added_points_are_marked_and_removed_one_at_a_time(open_app):
    tab = open_app("classifier_2d?shape=xor&epochs=3&added=1:1:0,-1:1:1")
    expect(tab.chart).to_contain_text("Added by you")
    tab.expand_group()
    tab.select_option("click_action", "Removes an added point")
    click_tick_crossing(tab, "0", "0")
    assert get_browser_query(tab)["added"] == "1:1:0,-1:1:1"
    marker_box = tab.chart.evaluate(
        """(chart) => [...chart.querySelectorAll('.mark-symbol path')]
            .find((mark) => mark.__data__.datum.size == 330).getBoundingClientRect().toJSON()"""
    )
    tab.page.mouse.click(
        marker_box["x"] + marker_box["width"] / 2, marker_box["y"] + marker_box["height"] / 2
    )
    tab.wait_until_idle()
    assert get_browser_query(tab)["added"] == "-1:1:1"
