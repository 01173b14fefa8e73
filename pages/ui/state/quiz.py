"""Track whether a quiz answer is revealed, across Back and Forward navigation."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass
class _Question:
    revealed: bool = False


class QuizState:
    """The reveal state. A preset starts a new question; a change of settings does not."""

    def __init__(self) -> None:
        self._question = _Question()
        self._questions_by_settings: dict[Hashable, _Question] = {}

    @property
    def is_revealed(self) -> bool:
        """Whether the current question's answer is revealed."""
        return self._question.revealed

    def reveal_answer(self) -> None:
        """Reveal the current question's answer."""
        self._question.revealed = True

    def start_question(self) -> None:
        """Start a new question, with its answer hidden."""
        self._question = _Question()

    def record_settings(self, settings: Hashable) -> None:
        """Associate `settings` with the current question."""
        self._questions_by_settings[settings] = self._question

    def restore_question(self, settings: Hashable) -> None:
        """Switch to the question that was recorded for `settings`, if any."""
        self._question = self._questions_by_settings.get(settings, self._question)
