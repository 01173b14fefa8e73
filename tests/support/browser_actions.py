"""Actions on a `BrowserTab` that several browser tests share."""

from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from pages.settings.field import ControlGroup


def get_browser_query(tab):
    """Return the query parameters of the tab's current URL, including blank ones."""
    return dict(parse_qsl(urlsplit(tab.page.url).query, keep_blank_values=True))


def click_tick_crossing(tab, x_tick, y_tick, **options):
    """Click the point of the first panel at the ticks labelled `x_tick` and `y_tick`."""
    labels = tab.chart.locator(".mark-text text")
    x_labels = labels.and_(tab.page.locator("[text-anchor=middle]"))
    y_labels = labels.and_(tab.page.locator("[text-anchor=end]"))
    x = x_labels.and_(tab.page.get_by_text(x_tick, exact=True)).first.bounding_box()
    y = y_labels.and_(tab.page.get_by_text(y_tick, exact=True)).first.bounding_box()
    tab.page.mouse.click(x["x"] + x["width"] / 2, y["y"] + y["height"] / 2, **options)
    tab.wait_until_idle()


def set_upload_file(tab, content, name="casas.csv"):
    """Give the page's file input a CSV file with `content`, without waiting for the upload."""
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    tab.page.locator("input[type=file]").set_input_files(file)


def upload_table(tab, content):
    """Upload `content` as a CSV file, and wait until the page uses the table."""
    tab.expand_group(ControlGroup.DATA)
    set_upload_file(tab, content)
    expect(tab.main).to_contain_text("cannot travel in a link")
    tab.wait_until_idle()


def download_file(tab, name):
    """Open the Download dialog, click its button with the id `name`, and return the content."""
    tab.open_player_menu_item("download").click()
    with tab.page.expect_download() as download:
        tab.get_button(name).click()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    return download.value.path().read_bytes()
