"""Transfer a table to a page that can use more of its columns."""

from typing import Any, NamedTuple

import streamlit as st

from pages.experiments.topic import Topic
from pages.experiments.topic_suggestion import suggest_larger_topic
from pages.settings.field import SharedSettings

from ..state.page_state import PageState
from ..state.session import Session, TableTransfer


class TransferTarget(NamedTuple):
    """The topic that a table can be transferred to, and its Streamlit page."""

    topic: Topic[Any]
    page: st.Page


def render_table_transfer[S: SharedSettings](
    state: PageState[S], transfer_target: TransferTarget
) -> None:
    """Render a button that opens the table in `transfer_target`, if that page can use more."""
    settings, table = state.settings, state.request.table
    can_navigate = state.view_options.controls is None and not state.view_options.present
    if not (table and can_navigate):
        return
    if not (suggestion := suggest_larger_topic(state.request, transfer_target.topic)):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(suggestion, width="content")
        label, key = (
            f"Open it in {transfer_target.topic.title}",
            state.controls.get_widget_key("hand_over"),
        )
        if st.button(label, icon=":material/arrow_forward:", key=key):
            names = [str(name) for name in table.dataframe.columns]
            target = (
                names[settings.columns[-1]]
                if settings.columns and settings.columns[-1] < len(names)
                else None
            )
            Session.get_current().table_transfer = TableTransfer(
                transfer_target.topic.slug, settings.source, table, target
            )
            st.switch_page(transfer_target.page)


def apply_table_transfer[S: SharedSettings](session: Session, state: PageState[S]) -> None:
    """Load the session's pending transfer if it is for this page. Clear it in either case."""
    if (transfer := session.table_transfer) and transfer.topic_slug == state.topic.slug:
        state.load_transferred_table(transfer.source, transfer.table, transfer.target_name)
    session.table_transfer = None
