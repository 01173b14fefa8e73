"""Ambiguities in a file, and the answers that resolve them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import Refusal, quote_text


class Question(NamedTuple):
    """An ambiguity and its options. A tuple, because pandas serialises `attrs` as JSON."""

    key: str  # in the `answers` argument of `read_table`
    text: str
    options: tuple[tuple[str, str], ...]  # (answer, label)
    answer: str | None = None

    def __deepcopy__(self, memo: object) -> Question:
        return self  # pandas copies a table's questions for each column that is taken from it


class Ambiguous(Refusal):
    """The file has several interpretations, and `question` has no answer or default."""

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.question = question

    def __str__(self) -> str:
        key, options = self.question.key, self.question.options
        choices = " or ".join(f"{{{key!r}: {answer!r}}} ({label})" for answer, label in options)
        return f"{self.question.text} Pass as answers {choices}."


@dataclass
class ParseContext:
    """The caller's answers, and the notes and questions collected while parsing one file."""

    answers: Mapping[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def require_answer(
        self, key: str, text: str, options: Mapping[str, str], guess: str | None
    ) -> str:
        """Record a question, and return its answer or `guess`. Raise `Ambiguous` if neither."""
        answer = self.add_question(key, text, options, guess)
        if answer is None:
            raise Ambiguous(self.questions[-1])
        return answer

    def add_question(
        self, key: str, text: str, options: Mapping[str, str], guess: str | None = None
    ) -> str | None:
        """Record a question, and return its answer or `guess`, which may be None.

        Raise `Refusal` if the answer is not in `options`.
        """
        answer = self.answers.get(key, guess)
        if answer is not None and answer not in options:
            choices = ", ".join(map(quote_text, options))
            raise Refusal(
                f"{quote_text(answer)} is no answer to {quote_text(key)}. Choose from {choices}."
            )
        self.questions.append(Question(key, text, tuple(options.items()), answer))
        return answer
