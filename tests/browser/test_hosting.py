"""The app in another page's frame, and under Community Cloud's options."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import get_browser_query
from tests.support.harness import PROJECT_ROOT, STREAMLIT_COMMAND, BrowserTab, start_server
from tests.support.lessons import SAMPLE_ASSIGNMENT, build_sample_lesson_url
from tests.support.slow_link import start_latency_proxy

CLOUD_OPTIONS = (
    "--runner.fastReruns=true",
    "--client.showErrorDetails=false",
    "--browser.gatherUsageStats=true",
)


def test_embed_options_stay_in_url(open_app):
    tab = open_app("cost_landscape?steps=11&embed=true&embed_options=dark_theme")
    for _ in range(2):
        assert (get_browser_query(tab)["embed"], get_browser_query(tab)["embed_options"]) == (
            "true",
            "dark_theme",
        )
        tab.get_slider("steps").press("ArrowRight")
        tab.wait_until_idle()


@pytest.mark.parametrize("suffix", ["&embed=true", ""])
def test_hand_in_link_in_a_same_origin_frame_opens_the_app(open_app, warm_server, suffix):
    page = open_app("lesson").page
    source = build_sample_lesson_url(SAMPLE_ASSIGNMENT, app=warm_server.url) + suffix
    html = f'<iframe src="{source}" width="1300" height="700"></iframe>'
    page.route(
        "**/course/week1.html", lambda route: route.fulfill(content_type="text/html", body=html)
    )
    page.goto(f"{warm_server.url}/course/week1.html")
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="Hand in").click()
    copy_button = frame.get_by_role("button", name="Copy")
    assert copy_button.evaluate("(button) => button.checkVisibility({opacityProperty: true})")
    expect(frame.locator("code")).to_have_text(
        re.compile(f"^{re.escape(warm_server.url)}/lesson\\?")
    )


@pytest.fixture(scope="module")
def cloud_server(tmp_path_factory):
    """Yield the real entry point under `CLOUD_OPTIONS`, with a home page that raises."""
    directory = tmp_path_factory.mktemp("cloud")
    shutil.copytree(PROJECT_ROOT / ".streamlit", directory / ".streamlit")
    (directory / "app.py").write_text(
        f"import sys\nsys.path.insert(0, {str(PROJECT_ROOT)!r})\n"
        "from pages.entry import home, shell\n"
        "home.render_home_page = lambda pages: 1 / 0\n"
        "shell.run_app()\n"
        "shell.st.html(f'<p hidden id=fast>{shell.st.get_option(\"runner.fastReruns\")}</p>')\n"
    )
    with start_server((*STREAMLIT_COMMAND[:-1], "app.py", *CLOUD_OPTIONS), directory) as server:
        yield server


@pytest.fixture
def cloud_page(browser, cloud_server):
    """Yield a page that can reach only loopback, since `CLOUD_OPTIONS` enable usage statistics."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield context.new_page()


def test_cloud_options_show_no_traceback(cloud_page, cloud_server):
    cloud_page.goto(cloud_server.url)
    error = cloud_page.get_by_test_id("stException")
    expect(error).to_contain_text("encountered an error")
    expect(error).not_to_contain_text(re.compile("Traceback|ZeroDivision|shell.py"))


def test_cloud_options_keep_rapid_input(cloud_page, cloud_server):
    with start_latency_proxy(cloud_server, 0.3) as server:
        tab = BrowserTab(cloud_page, server)
        tab.open_url("mlp_fitting?steps=200")
        expect(cloud_page.locator("#fast")).to_have_text("False")  # reruns never overlap
        tab.get_slider("hidden.depth").focus()
        for _ in range(5):
            cloud_page.keyboard.press("ArrowRight")
            cloud_page.wait_for_timeout(150)
        tab.wait_until_idle()
        assert get_browser_query(tab)["hidden"] == "-".join("4" * 6)
