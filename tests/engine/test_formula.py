"""Formula parsing, evaluation and differentiation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from engine.formula import (
    FUNCTIONS,
    MAX_FORMULA_LENGTH,
    SYMBOL_ALIASES,
    FormulaError,
    parse_formula,
)
from engine.surfaces import Surface
from tests.support.oracles import build_hypothesis_settings, compute_numeric_gradient

POINT = np.array([[0.3, 0.7]])
BINARY = ("max", "min")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2^3^2", 512),
        ("-x^2", -0.09),
        ("1 + 2*x^2", 1.18),  # Python's own ^ would bind last
        ("x² − y³ × 2·π", 0.09 - 0.343 * 2 * math.pi),
        ("  SIN(X)\n+\tln(e)", math.sin(0.3) + 1),
        ("1e-3*x + 2.5e2 + .5", 250.5003),
        ("log10(100) / max(x, y)", 2 / 0.7),
        ("9^9^9", math.inf),
        ("1/0", math.inf),
    ],
)
def test_values(text, value):
    assert Surface(text).loss(POINT)[0] == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(x*y{', y - x' * (name in BINARY)})" for name in FUNCTIONS),
        *("x/y", "x^y", "2^x", "(x - y)^3", "(x - y)^-2", "(x - y)^(1 + 1)", "-x + +y", "x^1*y^0"),
        *("(x - y)^max(1, 2)", "max(x, 0) + min(y, 0)", "0 - x", "pi"),
    ],
)
def test_derivatives_match_finite_differences(text):
    surface = Surface(text)
    expected = compute_numeric_gradient(surface.loss, POINT[0])
    assert_allclose(surface.loss_and_gradient(POINT)[1][0], expected, 1e-6, 1e-9)


@pytest.mark.parametrize(
    ("marked", "expected_reason"),
    [
        ("‸", "Type a formula"),
        ("2‸x", "Write *"),
        ("1e3‸x", "Write *"),
        ("x² + 3 ‸y", "Write *"),
        ("(x + 1)‸(y)", "Write *"),
        ("x^2 + ‸z", "“z” is unknown"),
        ("  π*x ‸$ y", "“$” has no meaning"),
        ("x + ‸sin", "needs brackets"),
        ("ln(x) + ‸foo(y)", "“foo” is not one of"),
        ("‸max(x)", "two values"),
        ("‸sin(x, y)", "one value"),
        ("x^2 + ‸(y", "no partner"),
        ("x‸) + y", "no partner"),
        ("x + ‸* y", "missing"),
        ("x +‸", "missing"),
        ("0‸,5*x", "point, not a comma"),
        ("1 + ‸x // y", "Only"),
    ],
)
def test_error_reports_reason_and_position(marked, expected_reason):
    text, position = marked.replace("‸", ""), marked.index("‸")
    with pytest.raises(FormulaError) as caught:
        parse_formula(text)
    assert expected_reason in caught.value.reason
    assert caught.value.caret_text == f"{text}\n{' ' * position}^"


def test_length_limit():
    assert Surface("x".ljust(MAX_FORMULA_LENGTH)).loss(POINT) == 0.3
    with pytest.raises(FormulaError, match=f"up to {MAX_FORMULA_LENGTH} characters"):
        parse_formula("x".ljust(MAX_FORMULA_LENGTH + 1))


@pytest.mark.parametrize(
    ("before", "after"),
    [("-", ""), ("(", ")"), ("x^", ""), ("x*", ""), ("", "/x"), ("(", ")^x")]
    + [(f"{name}(", ",y)" if name in BINARY else ")") for name in FUNCTIONS],
)
def test_nested_derivative_size_is_bounded(before, after):
    def build_nested_surface(depth):
        return Surface(before * depth + "x" + after * depth)

    # Check a small depth first: exponential growth would hang the next assertion.
    assert build_nested_surface(12).node_count < 10 * build_nested_surface(6).node_count
    assert (
        build_nested_surface((MAX_FORMULA_LENGTH - 1) // len(before + after)).node_count < 100_000
    )


@pytest.mark.parametrize(
    "text",
    [
        *("__import__('os')", "x.real", "x[0]", "lambda: x", "x if y else 1", "not x", "x or y"),
        *("eval(x)", "sin(*x)", "sin(**x)", "sin(x=1)", "(sin)(x)", "(x for x in y)", "await x"),
        *("'x'", "1j", "0x10", "1_0", "007", "...", "()", "True", "x\0", "\ud800", "(" * 200),
    ],
)
def test_non_arithmetic_syntax_raises(text):
    with pytest.raises(FormulaError):
        parse_formula(text)


TOKENS = [*"xye120.+-*/(), ", "if", "in", "not", "sin(", "max(", "1e999", *SYMBOL_ALIASES]


@build_hypothesis_settings(600)
@given(st.text(max_size=12) | st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_arbitrary_text_raises_only_formula_error(text):
    try:
        surface = Surface(text)
    except FormulaError as error:
        assert 0 <= error.position <= len(text)
    else:
        assert surface.loss_and_gradient(POINT)[1].shape == (1, 2)
