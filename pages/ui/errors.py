"""Report a failed action without stopping the page."""

import streamlit as st

from pages.experiments.errors import USER_ERRORS
from pages.runtime.errors import LOGGER
from pages.text.escaping import escape_markdown


def report_failure(summary: str, error: BaseException) -> None:
    """Show `summary` in a toast. Append a user error's message, and log any other `error`."""
    cause = str(error)
    if not isinstance(error, USER_ERRORS):
        LOGGER.error(summary, exc_info=error)
        cause = "The server's log has the cause."
    st.toast(escape_markdown(f"{summary} {cause}"), icon=":material/block:", duration="long")
