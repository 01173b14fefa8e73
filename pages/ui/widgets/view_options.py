"""The controls of a link's view options: presenter view, quiz, and the allowed settings."""

from collections.abc import Callable, Sequence

import streamlit as st

from pages.experiments.topic import Topic
from pages.settings.field import ControlGroup, SharedSettings
from pages.settings.links import ViewOptions

from ..state.controls import ControlRegistry


def render_view_options[S: SharedSettings](
    controls: ControlRegistry,
    name: str,
    topic: Topic[S],
    view_options: ViewOptions,
    update_options: Callable[..., None],
) -> None:
    """Render the controls of `view_options`, with `name` as the prefix of the widget names.

    `update_options` receives each changed field as a keyword argument.
    """
    # List every setting: one such as momentum may apply only after a student's change.
    setting_labels = {
        setting_name: setting.label
        for setting_name, setting in topic.schema.settings.items()
        if setting.group != ControlGroup.ELSEWHERE
    }

    def render_toggle(
        field_name: str, label: str, is_on: bool, commit: Callable[[bool], None], help: str
    ) -> None:
        st.toggle(
            label,
            is_on,
            key=controls.bind_value(f"{name}.{field_name}", is_on, commit).key,
            help=help,
        )

    def sort_names(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(setting_name for setting_name in setting_labels if setting_name in names)

    with st.container(horizontal=True):
        help = "Large type, and only the picture and its controls."
        render_toggle(
            "present",
            "Presenter view",
            view_options.present,
            lambda enabled: update_options(present=enabled),
            help,
        )
        help = "Opens at the first frame, with the outcome hidden until revealed."
        render_toggle(
            "quiz", "Quiz", view_options.quiz, lambda enabled: update_options(quiz=enabled), help
        )
        help = "All other settings are fixed, and the For teachers tab is hidden."
        is_limited = view_options.controls is not None
        render_toggle(
            "limit",
            "Only some controls",
            is_limited,
            lambda enabled: update_options(controls=() if enabled else None),
            help,
        )
    with st.container():  # keeps the inputs below mounted, with their typed text
        if view_options.controls is not None:
            selected = sort_names(view_options.controls)
            control = controls.bind_value(
                f"{name}.controls", selected, lambda new: update_options(controls=new), sort_names
            )
            st.multiselect(
                "Controls to show",
                setting_labels,
                selected,
                setting_labels.__getitem__,
                key=control.key,
            )
