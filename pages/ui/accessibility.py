"""Headings, announcements and focus, for screen readers, keyboards and phones."""

from html import escape
from pathlib import Path

import streamlit as st

from . import browser

_SCRIPT = "".join(
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("announcer.js", "focus.js", "drawer.js")
)


def install_scripts() -> None:
    """Install the scripts that announce changes, restore the focus and close a phone's drawer."""
    browser.run_javascript(_SCRIPT)


def render_hidden_heading(text: str) -> None:
    """Render a second-level heading that only a screen reader presents."""
    st.html(f'<h2 class="visually-hidden">{escape(text)}</h2>')
