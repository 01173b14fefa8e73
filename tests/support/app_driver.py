"""Inspect and drive a page under AppTest. Widgets are found by binding name, not by label."""

import time

from pages.entry.shell import TOPIC_PAGES
from pages.ui.page import FIGURES_TAB_ID, SUMMARY_TAB_LABELS, get_page_tabs


def get_page_state(app, slug):
    """Return the `PageState` of the topic `slug`, or of the open lesson step for "step"."""
    session = app.session_state["session"]
    return session.lesson_state.page_state if slug == "step" else session.page_states[slug]


def get_page_settings(app, slug):
    """Return the resolved settings of the page `slug`."""
    return get_page_state(app, slug).settings


def get_widget_key(app, slug, name):
    """Return the current key of the widget `name`. The slug "step" means the open lesson step."""
    session = app.session_state["session"]
    if slug in ("lesson", "lesson_editor"):
        return session.get_controls(slug).get_widget_key(name)
    return get_page_state(app, slug).controls.get_widget_key(name)


def get_page_text(app):
    """Return the text of the page's text elements, metrics, alerts and tables, as one string."""
    cells = (str(table.value.to_numpy().tolist()) for table in app.table)
    elements = (*app.markdown, *app.caption, *app.latex, *app.metric, *app.warning, *app.error)
    return " ".join([*(element.value for element in elements), *cells])


def get_page_metrics(app):
    """Open the Figures tab if there is one, and return the metric values by label."""
    if app.tabs and not app.metric:
        state = app.session_state["session"].active_page_state
        app.session_state[state.controls.get_widget_key("tab")] = SUMMARY_TAB_LABELS[FIGURES_TAB_ID]
        rerun_app(app)
    return {metric.label: metric.value for metric in app.metric}


def rerun_app(app):
    """Rerun `app`, and assert that it raised no exception."""
    app.run()
    assert not app.exception


def _get_tab_labels(slug):
    return SUMMARY_TAB_LABELS | {tab.id: tab.label for tab in get_page_tabs(TOPIC_PAGES[slug])}


def list_tab_ids(app, slug):
    """Return the ids of the tabs that `app` shows on the page of the topic `slug`."""
    shown_labels = [tab.label for tab in app.tabs]
    return [tab_id for tab_id, label in _get_tab_labels(slug).items() if label in shown_labels]


def open_tab(app, slug, tab_id):
    """Select the tab `tab_id`, and rerun."""
    app.session_state[get_widget_key(app, slug, "tab")] = _get_tab_labels(slug)[tab_id]
    rerun_app(app)


def has_widget(app, slug, name):
    """Return whether the widget `name` is rendered."""
    return get_widget_key(app, slug, name) in [getattr(element, "key", None) for element in app]


def find_widget(app, slug, name):
    """Return the widget `name`. Raise `ValueError` unless exactly one is rendered."""
    key = get_widget_key(app, slug, name)
    (widget,) = (element for element in app if getattr(element, "key", None) == key)
    return widget


def set_widget_value(app, slug, name, value):
    """Set the widget `name` to `value`, and rerun."""
    find_widget(app, slug, name).set_value(value)
    rerun_app(app)


def click_widget(app, slug, name):
    """Click the button `name`, and rerun."""
    find_widget(app, slug, name).click()
    rerun_app(app)


def choose_menu_option(app, slug, name, option):
    """Choose `option` in the menu button `name`, and rerun."""
    find_widget(app, slug, name).click(option)
    rerun_app(app)


def upload_files(app, *files):
    """Put `files`, each a (name, content) pair, in the first uploader, and rerun."""
    app.file_uploader[0].set_value([(name, content, "") for name, content in files])
    rerun_app(app)


def get_app_query(app):
    """Return the URL's query parameters, with one string per name."""
    return {name: v[0] if isinstance(v, list) else v for name, v in app.query_params.items()}


def navigate_to_page(app, slug):
    """Switch to the page `slug` with an empty query, as the navigation bar does."""
    app.session_state["slug"] = slug
    app.query_params.clear()
    rerun_app(app)


def send_player_request(app, slug, **request):
    """Send `request` from the player with the current timestamp, and rerun."""
    request["time"] = 1000 * time.time()
    app.session_state[get_widget_key(app, slug, "player")] = {"selection": {"request": request}}
    rerun_app(app)


def click_player_button(app, slug, button, frame=0):
    """Click the player's `button` at `frame`, in the latest chart."""
    send_player_request(app, slug, button=button, frame=frame, yaw=0, pitch=0, zoomedPanel=-1)


def send_diagram_actions(app, slug, *actions):
    """Send the network diagram's `actions` in one request, with increasing timestamps."""
    now = 1000 * time.time()
    send_player_request(
        app, slug, actions="".join(f";{now + i / 100} {action}" for i, action in enumerate(actions))
    )


def click_chart(app, slug, x, y):
    """Click the first panel at the data coordinates (`x`, `y`)."""
    send_player_request(app, slug, u=x, v=y, x=[0, 1], y=[0, 1])
