"""The UI that only assignments have: the Hand in popover and the saved-progress controls."""

from functools import partial

import streamlit as st

from pages.experiments.errors import USER_ERRORS
from pages.lessons import serialisation
from pages.lessons.goals import measure_goal_quantities
from pages.lessons.grading import find_changed_locked_settings
from pages.settings import links

from .. import url
from ..state.controls import ControlRegistry
from ..streamlit_compat import DeltaGenerator
from .open_lesson import LessonState
from .saved_work import ProgressFields, ProgressStore, get_data_seeds, list_changed_steps


def render_submission_popover(lesson_state: LessonState) -> None:
    """Render the Hand in popover. While it is open, it checks every step, which may train."""
    popover = st.popover("Hand in", icon=":material/send:", key="lesson.hand_in", on_change="rerun")
    if popover.open:
        with popover:
            slot = st.caption("Checking your steps…")
            if note := _describe_data_seed(lesson_state):
                st.markdown(note)
            st.write("Copy this link. It holds your work on every step, as it stands now.")
            with url.guard_links("hand_in"):
                link = links.build_query_url(
                    f"{url.get_base_url()}/{serialisation.LESSON_SLUG}", lesson_state.query
                )
                st.code(link, language=None, width=420)
        _render_unfinished_steps(lesson_state, slot)


def _describe_data_seed(lesson_state: LessonState) -> str:
    """Return a sentence on the first step that takes a student's number, if there is one."""
    for step, state in zip(lesson_state.lesson.steps, lesson_state.page_states, strict=True):
        if step.accepts_data_seed:
            seed = state.settings.data_seed
            if seed == step.link.settings.data_seed:
                return f"**Data seed is still {seed}.** If you have a number of your own, type it."
            return f"Your data seed is {seed}."
    return ""


def _render_unfinished_steps(lesson_state: LessonState, slot: DeltaGenerator) -> None:
    problems = filter(
        None, (_check_step(lesson_state, index) for index in range(len(lesson_state.page_states)))
    )
    if lines := [f"- {problem}" for problem in problems]:
        slot.warning("\n".join(lines), icon=":material/flag:", width=420)
    elif any(step.goals for step in lesson_state.lesson.steps):
        slot.markdown(":green[✓] Every goal is met.")
    else:
        slot.empty()


def _check_step(lesson_state: LessonState, index: int) -> str | None:
    """Return why step `index` is unfinished, or None."""
    step, state, number = (
        lesson_state.lesson.steps[index],
        lesson_state.page_states[index],
        index + 1,
    )
    if state.is_result_hidden and step.goals:  # the check would reveal the quiz answer
        return f"Step {number}: press Reveal to check its goal."
    is_untouched = state.link.settings == lesson_state.get_initial_link(index).settings
    has_task = bool(step.goals) or set(step.link.view_options.controls or ()) - {"data_seed"}
    try:
        if find_changed_locked_settings(step, state.link, state.settings_state.table):
            return f"Step {number} does not count, because a fixed setting was changed."
        measured = (
            measure_goal_quantities(state.request.copy_without_results()) if step.goals else {}
        )
    except USER_ERRORS:
        return f"Step {number} cannot be run. Its page says why."
    is_met = all(goal.is_met_by(measured) for goal in step.goals)
    if is_untouched and has_task and not (step.goals and is_met):
        return f"Step {number} is not started."
    return None if is_met else f"Step {number} does not meet its goal."


def render_saved_progress(store: ProgressStore, controls: ControlRegistry) -> None:
    """Render the storage status, and buttons to open or delete other saved progress."""
    if other_progress := store.other_progress:
        with st.container(
            border=True, horizontal=True, vertical_alignment="center", key="other_work"
        ):
            description = _describe_progress(other_progress)
            st.markdown(f"This browser has other work on this assignment. {description}")
            st.button(
                "Open it",
                **controls.bind_button("open_saved", partial(store.open_progress, other_progress)),
            )
            st.button(
                "Delete it",
                **controls.bind_button(
                    "discard_saved", partial(store.discard_progress, other_progress)
                ),
            )
    if store.is_storage_blocked:
        st.caption("This browser does not save your work. Keep the link from **Hand in**.")
    elif store.has_resumed:
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("This is the work that was saved in this browser.", width="content")
            render_clear_progress_button(store, controls, "start_again")


def render_clear_progress_button(
    store: ProgressStore, controls: ControlRegistry, name: str
) -> None:
    """Render a button that deletes the saved progress, after a confirmation."""

    def clear_progress() -> None:
        store.clear_progress()
        controls.reset_widget(name)  # which closes the popover

    with st.popover("Start again", type="tertiary", key=controls.get_widget_key(name)):
        st.write("This resets every step, and deletes the work that is saved in this browser.")
        st.button("Delete the work", **controls.bind_button(f"{name}.confirm", clear_progress))


def _describe_progress(progress: ProgressFields) -> str:
    numbers = ", ".join(map(str, sorted(list_changed_steps(progress))))
    sentences = [f"It changes these steps: {numbers}."] if numbers else []
    seeds = filter(str.isdecimal, sorted(get_data_seeds(progress)))
    return " ".join([*sentences, *(f"Data seed: {seed}." for seed in seeds)])
