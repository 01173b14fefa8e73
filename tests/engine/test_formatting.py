"""Number formatting for display."""

import operator

import numpy as np
import pytest

from engine.formatting import format_count, format_number, format_percent, round_significant
from pages.text.precision import find_operand_digits


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.21428, "0.214"), (-1576.5, "−1,576"), (999_999.9, "10⁶"), (2.3e-7, "2.3×10⁻⁷"),
     (0.00005, "5×10⁻⁵"), (np.nan, "undefined"), (np.inf, "too large")],
)  # fmt: skip
def test_format_number(value, text):
    assert format_number(value) == text


def test_percent_below_one_never_rounds_to_100():
    assert [format_percent(share) for share in (0.99999, 1, 0.75)] == ["99.9%", "100%", "75%"]


@pytest.mark.parametrize(
    ("value", "digits", "expected"),
    [
        (0.21428, 3, 0.214),
        (-1576.4, 3, -1576),
        (2.34567e-7, 4, 2.346e-7),
        (999_999.9, 3, 1e6),
        (0, 3, 0),
    ],
)
def test_round_significant(value, digits, expected):
    assert round_significant(value, digits) == expected


@pytest.mark.parametrize(
    ("share", "expected"),
    [(np.nan, "undefined"), (np.inf, "too large"), (1.5, "150%"), (-0.25, "−25%"), (-1e-9, "0%")],
)
def test_percent_outside_unit_interval(share, expected):
    assert format_percent(share) == expected


def test_round_significant_keeps_non_finite_values():
    assert np.isnan(round_significant(np.nan))
    assert round_significant(-np.inf) == -np.inf


def test_format_count_pluralises_by_printed_count():
    assert [format_count(count, "epoch") for count in (1 + 1e-9, 1.5)] == ["1 epoch", "1.5 epochs"]


@pytest.mark.parametrize(
    ("operands", "expected"),
    [((2, 1), 3), ((0.1234567, 0.1234321), 7), ((0.3, 0.3), 3), ((np.nan, 1), 3)],
)
def test_find_operand_digits_for_difference(operands, expected):
    assert find_operand_digits(operator.sub, *operands) == expected
