"""Playback, panel zoom, 3D rotation and frame export in the player."""

import io
import re
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

from pages.topics import TOPICS
from tests.support.browser_actions import download_file, get_browser_query
from tests.support.harness import start_server

NAVIGATION_TITLES = [
    "Descent Lab",
    *(topic.short_title or topic.title for topic in TOPICS.values()),
]


@pytest.mark.parametrize("slug", TOPICS)
def test_cold_deep_link_shows_client_side_player(open_app, slug):
    with start_server() as cold_server:
        tab = open_app(slug, cold_server)
        links = tab.page.get_by_test_id("stTopNavLink").locator("visible=true")
        assert list(dict.fromkeys(links.all_inner_texts())) == NAVIGATION_TITLES
        play = tab.get_player_control("play")
        box = play.bounding_box()
        assert box["y"] + box["height"] <= 768

        tab.get_player_control("frame").press("End")
        last_index = tab.get_frame_index()
        initial_message_count = tab.sent_message_count
        assert last_index >= 10
        tab.open_player_menu_item("speed").select_option("60")
        play.click()
        tab.page.wait_for_function(f"document.querySelector('[name=frame]').value < {last_index}")
        tab.page.wait_for_function(f"document.querySelector('[name=frame]').value == {last_index}")
        final_text = tab.chart.text_content()
        tab.get_player_control("frame").fill("1")
        expect(tab.chart).not_to_have_text(final_text)
        assert tab.sent_message_count == initial_message_count


def test_navigation_shows_every_topic_at_1280_pixels(open_app):
    tab = open_app("cost_landscape", viewport={"width": 1280, "height": 800})
    for title in NAVIGATION_TITLES:
        link = tab.page.get_by_test_id("stTopNavLink").filter(has_text=title)
        expect(link.locator("visible=true").first).to_be_in_viewport(ratio=1)


def test_threshold_follows_slider_and_is_kept_in_link(open_app):
    tab = open_app("logistic_regression?data=overlapping&view=threshold")
    expect(tab.chart).to_contain_text("Threshold 0.5")
    tab.get_player_control("frame").fill("79")
    expect(tab.chart).to_contain_text("Threshold 0.8")
    expect(tab.main).to_contain_text("At a threshold of 0.8")
    tab.wait_until_idle()
    assert get_browser_query(tab)["threshold"] == "0.8"
    tab.page.reload()
    expect(tab.chart).to_contain_text("Threshold 0.8")


def test_keyboard_pauses_steps_and_seeks(open_app):
    tab = open_app("cost_landscape?v=1")
    keyboard = tab.page.keyboard
    tab.get_player_control("play").focus()
    keyboard.press("Space")
    tab.page.wait_for_function("document.querySelector('[name=frame]').value == 4")
    keyboard.press("Space")
    tab.wait_until_idle()
    paused_index = tab.get_frame_index()
    assert 4 <= paused_index < 50

    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(tab.chart).to_contain_text(f"Step {paused_index + 1}")
    tab.get_player_control("back").press("Enter")
    tab.get_player_control("back").press("Enter")
    expect(tab.chart).to_contain_text(f"Step {paused_index - 1}")
    tab.get_player_control("frame").press("Home")
    expect(tab.chart).to_contain_text("Gradient descent: loss 74.7")


def wait_for_frame(tab, condition):
    """Wait until the frame index satisfies the JavaScript `condition`, such as "< 20"."""
    tab.page.wait_for_function(f"document.querySelector('[name=frame]')?.value {condition}")


def test_preset_autoplays_once(open_app):
    tab = open_app("cost_landscape", reduced_motion="no-preference")
    assert tab.get_frame_index() == 79
    tab.get_button("next").click()
    wait_for_frame(tab, "< 20")
    wait_for_frame(tab, "== 100")
    tab.get_slider("steps").press("ArrowLeft")
    expect(tab.chart).to_contain_text("Step 80")
    expect(tab.get_player_control("play")).to_have_value("play")


def test_reduced_motion_opens_on_last_frame(open_app):
    tab = open_app("cost_landscape?v=1")
    tab.get_player_control("frame").fill("3")
    tab.choose_preset("optimizer")
    assert tab.get_frame_index() == 100


@pytest.mark.parametrize("setting", ["rate", "steps"])  # the second rebuilds the chart
def test_setting_change_keeps_frame_and_playback(open_app, setting):
    tab = open_app("cost_landscape?rate=0.02&steps=80")
    tab.get_player_control("frame").fill("30")
    tab.get_slider(setting).press("ArrowLeft")
    tab.wait_until_idle()
    assert tab.get_frame_index() == 30
    tab.open_player_menu_item("speed").select_option("3")
    tab.get_player_control("play").click()
    previous_url = tab.page.url
    tab.get_slider(setting).press("ArrowLeft")
    tab.page.wait_for_url(lambda url: url != previous_url)
    wait_for_frame(tab, "== 38")
    expect(tab.get_player_control("play")).to_have_value("pause")
    expect(tab.get_player_control("speed")).to_have_value("3")


def test_train_longer_and_rate_change_resume_playback(open_app):
    tab = open_app("cost_landscape?rate=0.02&steps=20")
    tab.open_player_menu_item("longer").click()
    wait_for_frame(tab, "== 25")
    wait_for_frame(tab, "== 40")
    tab.get_player_control("frame").fill("7")
    tab.open_player_menu_item("new_rate").click()
    tab.get_input("new_rate.7").fill("0.1")
    tab.get_input("new_rate.7").press("Enter")
    wait_for_frame(tab, "== 12")
    assert (get_browser_query(tab)["steps"], get_browser_query(tab)["rate_changes"]) == (
        "40",
        "7:0.1",
    )


def test_panel_enlarges_and_restores(open_app):
    tab = open_app("cost_landscape?v=1")
    first_title, last_title = (
        tab.chart.get_by_text(title) for title in ("The loss of each slope", "Loss over time")
    )
    left = first_title.bounding_box()["x"]
    tab.chart.locator(".enlarger_marks path").last.click()
    expect(first_title).not_to_be_in_viewport()
    assert last_title.bounding_box()["x"] == pytest.approx(left, abs=40)
    tab.get_player_control("next_panel").press("Enter")
    expect(first_title).to_be_in_viewport()


@pytest.mark.parametrize(
    "url",
    [
        "cost_landscape?rate=0.25",
        "gd_variants?rate=0.05&batch=1&steps=2000&rivals=adam:0.1:1",
        "classifier_2d?shape=xor4&hidden=4&rate=0.1&epochs=2000&seed=5&view=network",
    ],
)
@pytest.mark.parametrize("view", ["", "&present=1"])
def test_advice_is_in_initial_viewport(open_app, url, view):
    expect(open_app(url + view).main.locator(".st-key-advice")).to_be_in_viewport(ratio=1)


def test_curve_tooltip_shows_step_and_value(open_app):
    tab = open_app("cost_landscape?rate=0.01&steps=4")
    box = tab.chart.locator(".hover_marks line").last.bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    loss = 14 / 3 * (4 * (1 - 0.01 * 28 / 3) ** 4) ** 2
    expect(tab.page.locator("#vg-tooltip-element")).to_contain_text(f"Step 4 · {loss:.3f}")


def test_drag_rotates_3d_view_and_rotation_is_kept(open_app, browser, tmp_path):
    tab = open_app("cost_landscape?v=1")
    tab.choose_preset("saddle")
    wireframe = tab.chart.locator(".mark-line path").first
    before = wireframe.get_attribute("d")
    initial_message_count = tab.sent_message_count
    box = tab.chart.bounding_box()
    mouse = tab.page.mouse
    mouse.move(box["x"] + 250, box["y"] + 200)
    mouse.down()
    mouse.move(box["x"] + 330, box["y"] + 230, steps=4)
    mouse.up()
    expect(wireframe).not_to_have_attribute("d", before)
    assert tab.sent_message_count == initial_message_count

    def get_floor_direction(page):
        """Return the slope of the first line on screen, which depends only on the rotation."""
        path = page.locator("svg.marks .mark-line path").first.get_attribute("d")
        x0, y0, *_, x1, y1 = map(float, re.findall(r"-?[\d.]+", path))
        return (y1 - y0) / (x1 - x0)

    direction = get_floor_direction(tab.page)
    tab.get_input("steps.typed").fill("30")  # fewer frames, so the chart is rebuilt
    tab.page.keyboard.press("Enter")
    expect(tab.chart).to_contain_text("Step 30")
    tab.wait_until_idle()
    assert get_floor_direction(tab.page) == pytest.approx(direction, rel=0.01)
    (tmp_path / "page.html").write_bytes(download_file(tab, "html"))
    with browser.new_context(reduced_motion="reduce") as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        assert get_floor_direction(page) == pytest.approx(direction, rel=0.01)


def test_current_frame_saves_as_svg_and_png(open_app):
    tab = open_app("classifier_2d")
    tab.get_player_control("frame").fill("2")
    files = {}
    for file_format in ("svg", "png"):
        tab.open_player_menu_item("download").click()
        with tab.page.expect_download() as download:
            tab.get_button(file_format).click()
        files[file_format] = download.value.path().read_bytes()
        expect(tab.page.get_by_role("dialog")).to_have_count(0)
        tab.wait_until_idle()
    assert "Epoch 2" in ElementTree.fromstring(files["svg"]).itertext()
    image = Image.open(io.BytesIO(files["png"]))
    assert image.width > 2000
    assert len(image.convert("RGB").getcolors(10**6)) > 100


def test_save_pauses_and_exports_displayed_frame(open_app):
    tab = open_app("cost_landscape?v=1")
    tab.get_player_control("play").click()
    tab.page.wait_for_function("document.querySelector('[name=frame]').value == 3")
    tab.open_player_menu_item("download").click()
    expect(tab.page.get_by_role("dialog")).to_be_visible()
    tab.page.wait_for_timeout(500)  # five frames, if it were still playing
    with tab.page.expect_download() as download:
        tab.get_button("svg").click()
    saved = list(ElementTree.fromstring(download.value.path().read_bytes()).itertext())
    assert 3 <= tab.get_frame_index() < 100
    assert f"Step {tab.get_frame_index()}" in saved


def test_click_hint_is_hidden_if_link_disables_clicks(open_app):
    expect(open_app("cost_landscape?v=1").chart).to_contain_text("Click to set the start")
    restricted_tab = open_app("cost_landscape?show=rate")
    expect(restricted_tab.chart).to_contain_text("The loss of each slope")
    expect(restricted_tab.chart).not_to_contain_text("Click")


def test_menu_opens_over_chart_and_closes(open_app):
    tab = open_app("cost_landscape?v=1")
    result_box, speed = (
        tab.main.locator(".st-key-result").bounding_box(),
        tab.get_player_control("speed"),
    )
    for close in (lambda: tab.page.keyboard.press("Escape"), tab.main.locator("h1").click):
        expect(speed).to_be_hidden()
        expect(tab.open_player_menu_item("download")).to_be_in_viewport(ratio=1)
        assert tab.main.locator(".st-key-result").bounding_box() == result_box
        close()
    expect(speed).to_be_hidden()


def test_navigation_has_room_for_eight_topics(open_app):
    tab = open_app("classifier_2d", viewport={"width": 1280, "height": 800})
    links = tab.page.get_by_test_id("stTopNavLink").locator("visible=true")
    assert list(dict.fromkeys(links.all_inner_texts())) == NAVIGATION_TITLES
    first, last = (link.bounding_box() for link in (links.first, links.last))
    mean_width = (last["x"] + last["width"] - first["x"]) / len(NAVIGATION_TITLES)
    menu_left = tab.page.get_by_role("button", name="Main menu").bounding_box()["x"]
    assert first["x"] + 9 * mean_width < menu_left  # with the home page


def test_next_leads_from_course_to_next_topic_and_finally_home(open_app):
    tab = open_app("gd_variants")
    tab.choose_preset("cloud")
    tab.navigate_to_page("cost_landscape")
    expect(tab.main.locator("h1")).to_have_text("Cost landscape")
    tab.choose_preset("rastrigin")
    tab.page.get_by_role("button", name="Next topic").click()
    expect(tab.main.locator("h1")).to_have_text("GD variants")
    expect(tab.get_button("preset")).to_contain_text("1/8")
    tab = open_app("generalisation")
    tab.choose_preset("variance")
    tab.page.get_by_role("button", name="Finish").click()
    expect(tab.main.locator("h1")).to_have_text("Descent Lab")


def test_home_page_has_chart_and_link_per_topic(open_app):
    tab = open_app("")
    expect(tab.main.locator("svg.marks")).to_have_count(len(TOPICS))
    for slug in TOPICS:
        expect(tab.main.locator(f".st-key-card_{slug}")).to_be_in_viewport(ratio=1)
    card = tab.main.locator(".st-key-card_gd_variants").bounding_box()
    tab.page.mouse.click(card["x"] + card["width"] / 2, card["y"] + card["height"] / 2)
    expect(tab.chart).to_contain_text("Mean squared error")


def test_reveal_button_is_removed_before_player_appears(open_app):
    """Removing the button later would shift the chart."""
    tab = open_app("cost_landscape?quiz=1&rate=0.3")
    tab.get_button("reveal").click()
    initial_state = tab.page.wait_for_function(
        """() => document.querySelector('[name="play"]')
            && { isShown: !!document.querySelector('[class*="-reveal"]')?.checkVisibility() }"""
    )
    assert initial_state.json_value() == {"isShown": False}
