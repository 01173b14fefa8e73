"""Widget bindings that commit each user change exactly once.

Streamlit's pattern, a callback plus a value written to the session state, loses fast input: a rerun
can interrupt the callback, and the written value races with the user's next change. Instead:

- The server never writes to a widget. If a value changes in another way, the widget is replaced by
  one with a new key. Any difference in a reported value is therefore a user change.
- Each rerun starts by committing those differences. An interrupted rerun leaves them for the next.
"""

from collections import deque
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from .. import streamlit_compat
from ..errors import report_failure

CommitCallback = Callable[[Any], None]
ValueParser = Callable[[Any], Any]
ActionCallback = Callable[[], None]

TEXT_INPUT_VARIANT = "box"  # the variant of text and number inputs
_MAX_REPLACED_BINDING_COUNT = 40


def parse_identity(reported: Any) -> Any:
    """Return `reported` unchanged."""
    return reported


def build_option_parser(options: Collection[Any]) -> ValueParser:
    """Return a parser that raises `ValueError` for a value that is not in `options`.

    Streamlit passes on any label, such as one from an earlier version of the app.
    """

    def parse_option(reported: Any) -> Any:
        if reported not in options:
            raise ValueError(f"{reported!r} is not one of the widget's options.")
        return reported

    return parse_option


@dataclass
class ControlBinding:
    """The server-side record of one widget."""

    key: str  # the widget's key
    initial_value: Any  # the value that the widget was created with
    value: Any  # the last committed value
    variant: Hashable  # other widget configuration; a change replaces the widget
    parse_value: ValueParser
    on_commit: CommitCallback


class ControlRegistry:
    """The widget bindings of one page. Every widget key starts with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._current: dict[str, ControlBinding] = {}
        # A replaced widget can still report changes until the browser receives its replacement.
        self._replaced: deque[ControlBinding] = deque(maxlen=_MAX_REPLACED_BINDING_COUNT)
        self._ui_state: dict[str, Any] = {}
        self._button_actions: dict[str, ActionCallback] = {}
        self._pending_actions: deque[ActionCallback] = deque()
        self._generations = _read_browser_generations(prefix)
        # True if the page predates this session, as after a server restart or a long disconnect.
        self.is_resuming = bool(self._generations)

    def bind_value(
        self,
        name: str,
        value: Any,
        commit: CommitCallback,
        parse: ValueParser = parse_identity,
        variant: Hashable = None,
    ) -> ControlBinding:
        """Bind a widget that displays `value`. Create it with the returned key, and `value`.

        `commit` receives each changed value. `parse` parses the reported value, and raises
        `ValueError` to ignore it. A change of `variant` replaces the widget.
        """
        control = self._current.get(name)
        if control and (control.value, control.variant) != (value, variant):
            self.reset_widget(name)
        if name not in self._current:
            self._current[name] = ControlBinding(
                self.get_widget_key(name), value, value, variant, parse, commit
            )
        control = self._current[name]
        control.parse_value, control.on_commit = parse, commit
        return control

    def bind_ui_state(
        self,
        name: str,
        default: Any,
        parse: ValueParser = parse_identity,
        variant: Hashable = None,
        constrain: Callable[[Any], Any] = parse_identity,
    ) -> ControlBinding:
        """Bind a widget that is not a setting, and store its value in this registry.

        `constrain` maps the stored value to one that the widget currently allows.
        """
        value = self._ui_state[name] = constrain(self.get_ui_state(name, default))
        return self.bind_value(
            name, value, partial(self._ui_state.__setitem__, name), parse, variant
        )

    def get_ui_state(self, name: str, default: Any = None) -> Any:
        """Return the value that `bind_ui_state` stores for `name`, or else `default`."""
        return self._ui_state.get(name, default)

    def bind_one_shot_input(
        self, name: str, consume: CommitCallback, parse: ValueParser = parse_identity
    ) -> str:
        """Return the key of a widget that passes one value to `consume`, and is then reset."""

        def consume_and_reset(value: Any) -> None:
            consume(value)
            self.reset_widget(name)

        def parse_non_empty(reported: Any) -> Any:
            if not reported:
                raise ValueError("The reported value is empty.")
            return parse(reported)

        return self.bind_value(name, None, consume_and_reset, parse_non_empty).key

    def bind_button(self, name: str, action: ActionCallback) -> dict[str, Any]:
        """Return a button's `key` and `on_click`. `action` runs after pending value changes."""
        key = self.get_widget_key(name)
        self._button_actions[key] = action
        return {"key": key, "on_click": lambda: self._pending_actions.append(action)}

    def bind_menu(self, name: str, action: CommitCallback) -> dict[str, Any]:
        """Like `bind_button`, for a menu button. `action` receives the chosen option."""
        key = self.get_widget_key(name)
        self._button_actions[key] = lambda: action(st.session_state[key])
        return {
            "key": key,
            "on_click": lambda: self._pending_actions.append(
                partial(action, st.session_state[key])
            ),
        }

    def get_widget_key(self, name: str) -> str:
        """Return the key of the current generation of the widget `name`."""
        generation = self._generations.get(name, 0)
        return f"{self._prefix}.{name}" + (f"--{generation}" if generation else "")

    def reset_widget(self, name: str) -> None:
        """Replace the widget `name` by incrementing the generation in its key."""
        if control := self._current.pop(name, None):
            self._replaced.append(control)
        self._generations[name] = self._generations.get(name, 0) + 1

    def reset_text_inputs(self) -> None:
        """Replace all text and number inputs, which may hold invalid text that was not reported."""
        for name in [
            name for name, control in self._current.items() if control.variant == TEXT_INPUT_VARIANT
        ]:
            self.reset_widget(name)

    def commit_changes(self) -> bool:
        """Commit changed values, then run button actions. Return whether there were any."""
        has_changes = bool(self._pending_actions)
        for control in (*self._replaced, *self._current.values()):
            if control.key not in st.session_state:
                continue
            try:
                value = control.parse_value(st.session_state[control.key])
            except ValueError:
                continue
            if value != control.value:
                _run_action(partial(control.on_commit, value))
                control.value, has_changes = value, True
        while self._pending_actions:
            _run_action(self._pending_actions[0])
            self._pending_actions.popleft()  # after the call, so an interrupted action is retried
        return has_changes

    def commit_changes_on_resume(self) -> bool:
        """In a resumed session, commit the browser's widget values. Return whether to rerun.

        Call it after rendering, since a new session can read a widget only once it is created.
        """
        if self.is_resuming:
            actions = [
                action for key, action in self._button_actions.items() if st.session_state.get(key)
            ]
            self._pending_actions.extend(actions)
            self.is_resuming = self.commit_changes()
        return self.is_resuming


def _run_action(action: ActionCallback) -> None:
    """Call `action`, and report an `Exception` so that it is not retried on every rerun.

    Streamlit interrupts a rerun with a `BaseException`, which leaves the action pending.
    """
    try:
        action()
    except Exception as error:
        report_failure("That change could not be made.", error)


def _read_browser_generations(prefix: str) -> dict[str, int]:
    """Return the generation of each reported widget whose key has `prefix`, by widget name."""
    generations = {}
    for key in streamlit_compat.list_reported_widget_keys():
        name, _, generation = key.removeprefix(f"{prefix}.").partition("--")
        if key.startswith(f"{prefix}.") and (generation.isdecimal() or not generation):
            generations[name] = int(generation or 0)
    return generations
