"""Read expected values from a preset's text, so that an incorrect explanation fails its test.

A check quotes a phrase with # for each number: `checker("it starts at #")`. The test fails if the
text lacks the phrase, or if the explanation has a number that no check has quoted.
"""

import re
from fractions import Fraction

import pytest

from pages.topics import TOPICS
from tests.support.experiments import train_preset

_COUNT_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_VALUES_BY_WORD = {word: count for count, word in enumerate(_COUNT_WORDS.split())} | {
    **{"sixteen": 16, "twenty": 20, "forty-eight": 48, "fifty": 50, "hundred": 100},
    **{"doubles": 2, "tenfold": 10, "hundredfold": 100},
    **{"half": 1 / 2, "third": 1 / 3, "quarter": 1 / 4, "¼": 1 / 4, "tenth": 1 / 10},
    **{"fifteenth": 1 / 15, "hundredth": 1 / 100, "millionth": 1e-6},
}
_NUMERAL_PATTERN = r"−?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?(?:/[0-9]+)?%?"
_NUMBER_PATTERN = rf"(?<![\w-])(?:{_NUMERAL_PATTERN}|(?:{'|'.join(_VALUES_BY_WORD)})(?![\w-]))"
_AMBIGUOUS_NUMBER_WORDS = ("zero", "one", "two")


def _parse_number(text):
    """Return the value of a number word, numeral, fraction or percentage."""
    if text.lower() in _VALUES_BY_WORD:
        return _VALUES_BY_WORD[text.lower()]
    value = Fraction(text.replace("−", "-").replace(",", "").removesuffix("%"))
    if text.endswith("%"):
        value /= 100
    return int(value) if value.denominator == 1 else float(value)


def _parse_rounded_number(text):
    """Return a `pytest.approx` that equals any value that rounds to `text`."""
    decimals = len(text.removesuffix("%").partition(".")[2]) + (2 if text.endswith("%") else 0)
    return pytest.approx(_parse_number(text), abs=0.5 * 10**-decimals)


class PresetTextChecker:
    """Find phrases in a preset's explanation and question, and track which were quoted."""

    def __init__(self, preset):
        self._explanation = preset.explanation
        self._text = f"{preset.explanation}\n{preset.question}"
        self._quoted_offsets = set()  # character offsets in `_text`

    def __call__(self, phrase):
        """Assert that `phrase` occurs. Return the number at its only #, or else a list of them."""
        return self._read_numbers(phrase, _parse_number)

    def read_rounded(self, phrase):
        """Like `__call__`, but each number has a tolerance of half a unit in its last digit."""
        return self._read_numbers(phrase, _parse_rounded_number)

    def list_unchecked_numbers(self):
        """Return the explanation's unquoted numbers, except words that can also be pronouns."""
        return [
            match[0]
            for match in re.finditer(_NUMBER_PATTERN, self._explanation, re.IGNORECASE)
            if match.start() not in self._quoted_offsets
            and match[0].lower() not in _AMBIGUOUS_NUMBER_WORDS
        ]

    def _read_numbers(self, phrase, convert):
        pattern = f"((?i:{_NUMBER_PATTERN}))".join(map(re.escape, phrase.split("#")))
        match = re.search(pattern, self._text)
        assert match, f"The text does not say “{phrase}”."
        self._quoted_offsets |= set(range(*match.span()))
        numbers = [convert(text) for text in match.groups()]
        return numbers[0] if len(numbers) == 1 else numbers


def check_preset(slug, name, check):
    """Train preset `name`, call `check(experiment, checker)`, and assert no number is unchecked."""
    checker = PresetTextChecker(TOPICS[slug].presets[name])
    check(train_preset(slug, name), checker)
    assert checker.list_unchecked_numbers() == []
