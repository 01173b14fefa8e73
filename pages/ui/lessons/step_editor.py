"""The editor of one step's question, notes, view options and goals."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from engine.formatting import round_significant
from pages.experiments.errors import USER_ERRORS
from pages.lessons.goals import (
    GOAL_BOUNDS,
    GOAL_QUANTITIES,
    MAX_GOAL_VALUE,
    Goal,
    measure_goal_quantities,
)
from pages.lessons.model import MAX_GOAL_COUNT, MAX_NOTES_LENGTH, LessonStep
from pages.runtime.scheduler import SCHEDULER
from pages.settings.field import ControlGroup, PipelineStage
from pages.settings.links import MAX_QUESTION_LENGTH, ViewOptions
from pages.settings.sources import USER_SOURCE
from pages.text.escaping import escape_markdown

from ..state.controls import ControlRegistry, build_option_parser
from ..state.session import Session
from ..widgets.progress import show_progress
from ..widgets.view_options import render_view_options
from .draft import LessonDraft

type StepUpdater = Callable[[Callable[[LessonStep[Any]], LessonStep[Any]]], None]


def render_step_editor(
    draft: LessonDraft, controls: ControlRegistry, index: int, pages_by_slug: Mapping[str, st.Page]
) -> None:
    """Render the editor of the draft's step at `index`."""
    step = draft.lesson.steps[index]
    update_step: StepUpdater = partial(draft.update_step, step.id)
    with st.container(horizontal=True, vertical_alignment="center"):
        details = [step.topic.title, *(["with a pinned run"] if step.link.pinned_settings else [])]
        details += ["on a table of your own"] if step.link.settings.source == USER_SOURCE else []
        st.markdown(f"**Step {index + 1}:** {' · '.join(details)}")
        if st.button("Change the experiment", key=controls.get_widget_key(f"{step.id}.away")):
            draft.editing_step_id = step.id
            state = Session.get_current().get_page_state(step.topic)
            state.open_link(replace(step.link, view_options=ViewOptions()))
            st.switch_page(pages_by_slug[step.topic.slug])

    def set_view_options(**changes: Any) -> None:
        update_step(lambda old_step: old_step.with_view_options(**changes))

    question = step.link.view_options.ask
    control = controls.bind_value(f"{step.id}.ask", question, lambda new: set_view_options(ask=new))
    st.text_input(
        "Question", question, MAX_QUESTION_LENGTH, key=control.key, placeholder=step.question
    )
    control = controls.bind_value(
        f"{step.id}.notes", step.notes, lambda new: update_step(partial(replace, notes=new))
    )
    label = "Instructions" if draft.lesson.is_assignment else "Notes, folded under the picture"
    st.text_area(label, step.notes, max_chars=MAX_NOTES_LENGTH, key=control.key)
    render_view_options(controls, step.id, step.topic, step.link.view_options, set_view_options)
    _render_goals(step, controls, update_step)


def _render_goals(
    step: LessonStep[Any], controls: ControlRegistry, update_step: StepUpdater
) -> None:
    """Measure the goal quantities of `step`, and render the controls of its goals."""
    measured = {}
    with show_progress("step"), st.container():
        request = step.build_chart_request(Session.get_current().latest_table).request
        try:
            with SCHEDULER.open_subtask():
                measured = measure_goal_quantities(request.copy_without_results())
        except USER_ERRORS as refusal:
            st.warning(escape_markdown(str(refusal)), icon=":material/block:")
    quantity_ids = [name for name in GOAL_QUANTITIES if name in measured] or list(GOAL_QUANTITIES)

    def build_default_goal(quantity_id: str) -> Goal:
        if GOAL_QUANTITIES[quantity_id].is_fraction:
            return Goal(quantity_id, "at_least", 0.95)
        value = measured.get(quantity_id, 1)
        return Goal(
            quantity_id,
            "at_most",
            round_significant(value / 2 if "loss" in quantity_id else value, 2)
            if abs(value) < MAX_GOAL_VALUE / 10
            else 1,
        )

    def add_goal(old_step: LessonStep[Any]) -> LessonStep[Any]:
        unused = [
            name
            for name in quantity_ids
            if name not in {goal.quantity_id for goal in old_step.goals}
        ]
        if old_step.link.view_options.controls is None:
            old_step = old_step.with_view_options(controls=_list_default_controls(old_step))
        return replace(
            old_step,
            goals=(*old_step.goals, build_default_goal((unused or quantity_ids)[0]))[
                :MAX_GOAL_COUNT
            ],
        )

    def update_goal(index: int, change: Callable[[Goal], Goal | None]) -> None:
        def replace_goal(old_step: LessonStep[Any]) -> LessonStep[Any]:
            goals = (change(goal) if i == index else goal for i, goal in enumerate(old_step.goals))
            return replace(old_step, goals=tuple(filter(None, goals)))

        update_step(replace_goal)

    for index, goal in enumerate(step.goals):
        with st.container(horizontal=True, vertical_alignment="center"):
            options = list(dict.fromkeys([*quantity_ids, goal.quantity_id]))
            _render_goal_controls(
                goal,
                controls,
                f"{step.id}.goal{index}",
                options,
                build_default_goal,
                partial(update_goal, index),
            )
            st.caption(f"Now: {goal.format_measured_value(measured)}", width=90)
            remove_goal = partial(update_goal, index, lambda goal: None)
            st.button("Remove", **controls.bind_button(f"{step.id}.goal{index}.drop", remove_goal))
    with st.container():
        if step.goals and all(goal.is_met_by(measured) for goal in step.goals):
            st.warning(
                "The step meets this goal as it opens, so a student gets its mark for no work.",
                icon=":material/info:",
            )
    if len(step.goals) < MAX_GOAL_COUNT:
        help = (
            "The page checks it as the student works. Only the controls that are shown may change."
        )
        add_button = controls.bind_button(f"{step.id}.add_goal", partial(update_step, add_goal))
        st.button("Add to the goal" if step.goals else "Set a goal", help=help, **add_button)


def _render_goal_controls(
    goal: Goal,
    controls: ControlRegistry,
    name: str,
    options: list[str],
    build_default_goal: Callable[[str], Goal],
    update_goal: Callable[[Callable[[Goal], Goal]], None],
) -> None:
    """Render the quantity, bound and value inputs of `goal`."""

    def set_goal_quantity(quantity_id: str) -> None:
        update_goal(lambda old_goal: build_default_goal(quantity_id))

    def set_goal_bound(bound: str) -> None:
        update_goal(partial(replace, bound=bound))

    is_fraction = GOAL_QUANTITIES[goal.quantity_id].is_fraction
    scale = 100 if is_fraction else 1

    def set_goal_value(typed: float) -> None:
        update_goal(
            lambda old_goal: (
                replace(old_goal, value=round_significant(typed / scale, 12))
                if old_goal.quantity_id == goal.quantity_id
                else old_goal
            )
        )

    def format_quantity(quantity_id: str) -> str:
        return GOAL_QUANTITIES[quantity_id].label + (
            ", in %" if GOAL_QUANTITIES[quantity_id].is_fraction else ""
        )

    hidden_label: dict[str, Any] = {"label_visibility": "collapsed"}
    key = controls.bind_value(
        f"{name}.of",
        goal.quantity_id,
        set_goal_quantity,
        build_option_parser(options),
        tuple(options),
    ).key
    st.selectbox(
        "Quantity",
        options,
        options.index(goal.quantity_id),
        format_quantity,
        key=key,
        width=220,
        **hidden_label,
    )
    key = controls.bind_value(
        f"{name}.bound", goal.bound, set_goal_bound, build_option_parser(GOAL_BOUNDS)
    ).key
    index = list(GOAL_BOUNDS).index(goal.bound)
    st.selectbox(
        "Bound", GOAL_BOUNDS, index, GOAL_BOUNDS.__getitem__, key=key, width=120, **hidden_label
    )
    displayed_value = round_significant(goal.value * scale, 12)
    key = controls.bind_value(
        f"{name}.value", displayed_value, set_goal_value, variant=goal.quantity_id
    ).key
    limits = (0.0, 100.0) if is_fraction else (-MAX_GOAL_VALUE, MAX_GOAL_VALUE)
    st.number_input(
        "Value", *limits, displayed_value, 1.0, "%g", key=key, width=110, **hidden_label
    )


def _list_default_controls(step: LessonStep[Any]) -> tuple[str, ...]:
    """Return the settings that a goal unlocks by default: not the data, surface or seed."""
    return tuple(
        name
        for name, setting in step.topic.schema.settings.items()
        if setting.group in (ControlGroup.MAIN, ControlGroup.TRAINING)
        and setting.stage == PipelineStage.TRAINING
        and name not in ("seed", *step.topic.dependent_defaults)
    )
