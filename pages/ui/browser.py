"""Run JavaScript in the page."""

import json
from pathlib import Path
from typing import Any

import streamlit as st


def run_javascript(code: str) -> None:
    """Run `code` in its own block scope. It runs again only when its text changes."""
    st.html(f"<script>{{\n{code}\n}}</script>", unsafe_allow_javascript=True)


def call_js_function(function_source: str, *arguments: Any, definitions: str = "") -> None:
    """Call a JavaScript function expression with JSON `arguments`, which may hold users' text.

    Streamlit may run a page's scripts in any order, so `definitions` must declare every function
    that the expression calls.
    """
    escaped = json.dumps(arguments).replace("<", r"\u003c")
    run_javascript(f"{definitions}\n({function_source}\n)(...{escaped});")


class InlineComponent:
    """An invisible inline component, whose module reports with `setStateValue("value", …)`."""

    def __init__(self, module_path: Path) -> None:
        self._mount = st.components.v2.component(
            module_path.stem, js=module_path.read_text(encoding="utf-8"), isolate_styles=False
        )

    def get_value(self, key: str) -> Any:
        """Return what the instance with `key` last reported, or None."""
        return st.session_state.get(key, {}).get("value")

    def mount(self, key: str, data: Any = None) -> None:
        """Add an instance to the page. Its module runs again when `data` changes."""
        self._mount(key=key, data=data, on_value_change=lambda: None)
