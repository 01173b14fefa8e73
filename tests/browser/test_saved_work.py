"""Assignment progress in the browser's local storage."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import get_browser_query
from tests.support.harness import BrowserTab
from tests.support.lessons import SAMPLE_ASSIGNMENT, build_sample_lesson_url

OTHER_PROGRESS_NOTICE = "This browser has other work"


@pytest.fixture
def lesson_url(warm_server):
    """Return the URL of the sample assignment."""
    return build_sample_lesson_url(SAMPLE_ASSIGNMENT, app=warm_server.url)


def type_number(tab, label, text):
    """Enter `text` in the sidebar's number input `label`, and wait for the rerun."""
    number_input = tab.sidebar.get_by_role("spinbutton", name=label)
    number_input.fill(text)
    number_input.press("Enter")
    tab.wait_until_idle()


def reopen_tab(tab, lesson_url):
    """Close `tab`, and return a new tab on `lesson_url` in the same browser context."""
    new_tab = BrowserTab(tab.page.context.new_page(), tab.server)
    tab.page.close()
    new_tab.open_url(lesson_url)
    return new_tab


def expect_query_parameter(tab, parameter):
    """Wait until the URL contains `parameter`, given as "name=value", and the page is idle."""
    expect(tab.page).to_have_url(re.compile(f"[?&]{re.escape(parameter)}&"))
    tab.wait_until_idle()


def click_button(tab, name, exact=False):
    """Click the button labelled `name`, and wait until the page is idle."""
    tab.page.get_by_role("button", name=name, exact=exact).click()
    tab.wait_until_idle()


def test_progress_resumes_in_new_tab_until_reset(open_app, lesson_url):
    tab = open_app(lesson_url)
    type_number(tab, "Data seed", "7")
    type_number(tab, "Learning rate", "0.107")
    saved_query = get_browser_query(tab)
    tab = reopen_tab(tab, lesson_url)
    expect_query_parameter(tab, "1.rate=0.107")
    assert get_browser_query(tab) == saved_query and saved_query["2.data_seed"] == "7"
    expect(tab.main).not_to_contain_text(OTHER_PROGRESS_NOTICE)

    click_button(tab, "Start again")
    click_button(tab, "Delete the work")
    assert get_browser_query(tab).keys() == {"steps", "v"}
    assert not tab.page.evaluate(
        "Object.keys(localStorage).filter((key) => key.includes('.work.'))"
    )


def test_progress_resumes_from_home_page_after_back(open_app):
    tab = open_app("")
    homework = tab.main.get_by_role("link", name="Three steps by hand")
    homework.click()
    type_number(tab, "Data seed", "7")
    for _ in range(2):  # to the blank homework, and then home
        tab.page.go_back()
        tab.wait_until_idle()
    homework.click()
    expect_query_parameter(tab, "1.data_seed=7")


def test_link_with_other_progress_opens_unchanged_and_overwrites_nothing(
    open_app, lesson_url, warm_server
):
    tab = open_app(lesson_url)
    type_number(tab, "Learning rate", "0.107")
    tab = reopen_tab(
        tab, build_sample_lesson_url(SAMPLE_ASSIGNMENT, {"1.rate": "0.05"}, warm_server.url)
    )
    expect(tab.main).to_contain_text(OTHER_PROGRESS_NOTICE)
    assert get_browser_query(tab)["1.rate"] == "0.05"
    type_number(tab, "Learning rate", "0.06")
    click_button(tab, "Open it")
    expect_query_parameter(tab, "1.rate=0.107")
    tab = reopen_tab(tab, lesson_url)
    expect_query_parameter(tab, "1.rate=0.107")
    click_button(tab, "Open it")
    expect_query_parameter(tab, "1.rate=0.06")
    click_button(tab, "Delete it")
    expect(tab.main).not_to_contain_text(OTHER_PROGRESS_NOTICE)


def test_student_link_resumes_only_progress_with_same_data_seed(open_app, warm_server):
    def build_student_url(seed):
        return build_sample_lesson_url(
            SAMPLE_ASSIGNMENT, {"1.data_seed": seed, "2.data_seed": seed}, warm_server.url
        )

    tab = open_app(build_student_url("7"))
    type_number(tab, "Learning rate", "0.107")
    tab = reopen_tab(tab, build_student_url("8"))
    expect(tab.main).to_contain_text("Data seed: 7")
    assert "1.rate" not in get_browser_query(tab)
    expect_query_parameter(reopen_tab(tab, build_student_url("7")), "1.rate=0.107")


def test_blocked_storage_shows_message(open_app, lesson_url):
    tab = open_app(lesson_url)
    tab.page.add_init_script(
        """const setItem = Storage.prototype.setItem;
        Storage.prototype.setItem = function (key, value) {
            if (key.includes(".work.")) throw new DOMException("", "QuotaExceededError");
            setItem.call(this, key, value);
        };"""
    )
    tab.open_url(lesson_url)
    type_number(tab, "Learning rate", "0.107")
    expect(tab.main).to_contain_text("does not save your work")


def test_undo_with_back_is_saved_by_next_action(open_app, lesson_url):
    tab = open_app(lesson_url)
    for text in ("0.107", "0.5"):
        type_number(tab, "Learning rate", text)
    tab.page.go_back()
    expect(tab.main).to_contain_text("Goal met")
    click_button(tab, "Next", exact=True)
    expect(tab.main).not_to_contain_text(OTHER_PROGRESS_NOTICE)
    expect_query_parameter(reopen_tab(tab, lesson_url), "1.rate=0.107")


def test_steps_from_two_tabs_are_merged_and_deleted_together(open_app, lesson_url):
    first_tab = open_app(lesson_url)
    type_number(first_tab, "Data seed", "7")
    second_tab = type(first_tab)(first_tab.page.context.new_page(), first_tab.server)
    second_tab.open_url(lesson_url)
    expect_query_parameter(second_tab, "1.data_seed=7")
    click_button(second_tab, "Next", exact=True)
    type_number(second_tab, "Hidden layers", "1")
    type_number(first_tab, "Learning rate", "0.107")
    expect(first_tab.main).to_contain_text("It changes these steps: 2.")
    click_button(first_tab, "Open it")
    expect_query_parameter(first_tab, "2.hidden=4")
    assert get_browser_query(first_tab)["1.rate"] == "0.107"
    expect(first_tab.main).not_to_contain_text(OTHER_PROGRESS_NOTICE)

    type_number(second_tab, "Hidden layers", "2")
    click_button(first_tab, "Start again")
    click_button(first_tab, "Delete the work")
    first_tab.page.go_back()
    first_tab.wait_until_idle()
    assert not first_tab.page.evaluate("Object.keys(localStorage).join().includes('.work.')")
