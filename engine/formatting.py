"""Number formatting for display."""

import math
from typing import SupportsFloat

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FIXED_POINT_EXPONENTS = range(-4, 6)  # the powers of ten that are shown without ×10ⁿ


def format_number(value: SupportsFloat, digits: int = 3) -> str:
    """Format `value` to `digits` significant figures, with a word for NaN or infinity."""
    value = float(value)
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "too large"
    if value == 0:
        return "0"
    if abs(value) < 999 and "e" not in (text := f"{value:.{digits}g}"):  # the common case, quickly
        return text.replace("-", "−")
    mantissa, exponent = _split_scientific(value, digits)
    if exponent in _FIXED_POINT_EXPONENTS:
        text = _strip_trailing_zeros(f"{value:,.{_count_decimals(exponent, digits)}f}")
    else:
        scale = f"10{str(exponent).translate(_SUPERSCRIPTS)}"
        text = scale if mantissa == "1" else f"{mantissa}×{scale}"
    return text.replace("-", "−")


def round_significant(value: float, digits: int = 3) -> float:
    """Return the number that `format_number` shows. NaN and infinity pass through."""
    if not math.isfinite(value):
        return float(value)
    mantissa, exponent = _split_scientific(value, digits)
    if exponent in _FIXED_POINT_EXPONENTS:
        return round(float(value), _count_decimals(exponent, digits))
    return float(f"{mantissa}e{exponent}")


def _split_scientific(value: float, digits: int) -> tuple[str, int]:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return _strip_trailing_zeros(mantissa), int(exponent)


def _count_decimals(exponent: int, digits: int) -> int:
    """Return the number of decimal places for `digits` significant figures, at least 0."""
    return max(0, digits - 1 - exponent)


def _strip_trailing_zeros(decimal: str) -> str:
    return decimal.rstrip("0").rstrip(".") if "." in decimal else decimal


def format_percent(share: SupportsFloat) -> str:
    """Format `share` as a percentage, with a word in place of NaN or infinity.

    A share below 1 is never rounded up to 100%, which would claim that nothing was missed.
    """
    share = float(share)
    if not math.isfinite(share):
        return format_number(share)
    percentage = min(100 * share, 99.9) if share < 1 else 100 * share
    return format_number(round(percentage, 1), 6) + "%"


def format_count(count: float, noun: str) -> str:
    """Format `count` and `noun`, with a plural "s" unless the count prints as 1."""
    text = format_number(count, 6)
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def format_subscript(number: int) -> str:
    """Format `number` in Unicode subscript digits."""
    return str(number).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
