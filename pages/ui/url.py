"""Keep the browser's URL in sync with the page, and guard links against stale content."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from pages.settings import links

from . import browser, streamlit_compat

EMBED_OPTIONS_SCRIPT = Path(__file__).with_name("embed_options.js").read_text(encoding="utf-8")
_URL_SCRIPT = Path(__file__).with_name("url.js").read_text(encoding="utf-8")
_FRAME_LOCATION = browser.InlineComponent(Path(__file__).with_name("frame_location.js"))
_LINK_GUARD = browser.InlineComponent(Path(__file__).with_name("link_guard.js"))
_BASE_URL_KEY = "base_url"
_REPLACE_QUERY_SCRIPT = """(query) => {
  if (!history.state) history.replaceState({}, "", withEmbedOptions(query));
}"""


def is_history_navigation() -> bool:
    """Return whether Back or Forward caused this rerun. If not, the reported query may be stale."""
    return streamlit_compat.is_history_navigation()


def write_query(query: dict[str, str], just_arrived: bool) -> None:
    """Write `query` to the URL. On a session's first rerun, replace the current history entry."""
    if just_arrived:
        browser.call_js_function(
            _REPLACE_QUERY_SCRIPT, urlencode(query), definitions=EMBED_OPTIONS_SCRIPT
        )
    else:
        st.query_params.from_dict(query)


def get_base_url() -> str:
    """Return the app's URL without the page's path or a trailing slash."""
    base_url: str | None = _FRAME_LOCATION.get_value(_BASE_URL_KEY)
    return base_url or (st.context.url or "").rstrip("/").rpartition("/")[0]


@contextmanager
def guard_links(name: str, is_inline: bool = False) -> Iterator[None]:
    """Open a container that defers link and Copy clicks until the server has seen recent input."""
    key = f"link_guard_{name}"
    with st.container(key=f"guarded_{name}", width="content" if is_inline else "stretch"):
        yield
        _LINK_GUARD.mount(key, {"token": _LINK_GUARD.get_value(key)})


def render_local_url_warning(link: str) -> None:
    """Render a warning if `link` points at the local machine."""
    if links.is_local_url(link):
        st.warning(
            "This link points at your own computer, so others cannot open it. For a class, host "
            "the app or open it to your network: docs/hosting.md says how.",
        )


def install_url_scripts() -> None:
    """Add the scripts that the other functions here rely on. Call it first in every rerun."""
    browser.run_javascript(_URL_SCRIPT)
    _FRAME_LOCATION.mount(_BASE_URL_KEY)
