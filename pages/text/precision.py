"""The number of digits with which a printed calculation can be checked by hand."""

import math
from collections.abc import Callable, Collection

from engine.formatting import round_significant

_MAX_DIGITS = 17  # enough to identify any float64
_MAX_RELATIVE_ERROR = 0.01  # relative error allowed in a result computed from printed operands


def find_operand_digits(
    formula: Callable[..., float], *operands: float, min_digits: int = 3
) -> int:
    """Return the fewest significant digits with which `operands` reproduce `formula`'s result.

    A difference of close values needs more than `min_digits`, or it can even change its sign.
    """
    values = [float(operand) for operand in operands]
    exact = formula(*values)
    if not math.isfinite(exact):
        return min_digits
    for digits in range(min_digits, _MAX_DIGITS):
        from_printed = formula(*(round_significant(value, digits) for value in values))
        if abs(from_printed - exact) <= _MAX_RELATIVE_ERROR * abs(exact):
            return digits
    return _MAX_DIGITS


def find_affine_digits(
    weights: Collection[float], inputs: Collection[float], *addends: float, min_digits: int = 3
) -> int:
    """Return `find_operand_digits` for Σ weight × input + Σ addend."""
    count = len(weights)

    def evaluate_sum_of_products(*operands: float) -> float:
        products = math.sumprod(operands[:count], operands[count : 2 * count])
        return products + sum(operands[2 * count :])

    return find_operand_digits(
        evaluate_sum_of_products, *weights, *inputs, *addends, min_digits=min_digits
    )
