"""Parse formulas in x and y against an allow-list, and differentiate and evaluate their ASTs.

Python's parser builds the AST. It is never compiled or passed to `eval`.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

MAX_FORMULA_LENGTH = 200


class Rule(NamedTuple):
    """An operation and its derivative, in terms of its arguments u, v and their du, dv."""

    apply: Callable[..., Any]
    derivative: str  # names du and dv once at most, or nesting would double it at every level
    arguments: int = 1  # of a function


FUNCTIONS: dict[str, Rule] = {
    "sin": Rule(np.sin, "cos(u) * du"),
    "cos": Rule(np.cos, "-sin(u) * du"),
    "tan": Rule(np.tan, "du / cos(u) ** 2"),
    "asin": Rule(np.asin, "du / sqrt(1 - u ** 2)"),
    "acos": Rule(np.acos, "-du / sqrt(1 - u ** 2)"),
    "atan": Rule(np.atan, "du / (1 + u ** 2)"),
    "sinh": Rule(np.sinh, "cosh(u) * du"),
    "cosh": Rule(np.cosh, "sinh(u) * du"),
    "tanh": Rule(np.tanh, "(1 - tanh(u) ** 2) * du"),
    "exp": Rule(np.exp, "exp(u) * du"),
    "log": Rule(np.log, "du / u"),
    "log10": Rule(np.log10, "du / (u * log(10))"),
    "sqrt": Rule(np.sqrt, "du / (2 * sqrt(u))"),
    "abs": Rule(np.abs, "sign(u) * du"),
    "sign": Rule(np.sign, "0"),
    "max": Rule(np.maximum, "((1 + sign(u - v)) * du + (1 - sign(u - v)) * dv) / 2", arguments=2),
    "min": Rule(np.minimum, "((1 - sign(u - v)) * du + (1 + sign(u - v)) * dv) / 2", arguments=2),
}
OPERATORS: dict[type[ast.AST], Rule] = {
    ast.Add: Rule(operator.add, "du + dv"),
    ast.Sub: Rule(operator.sub, "du - dv"),
    ast.Mult: Rule(operator.mul, "du * v + u * dv"),
    ast.Div: Rule(operator.truediv, "du / v - u * dv / v ** 2"),
    ast.Pow: Rule(operator.pow, "v * u ** (v - 1) * du + u ** v * log(u) * dv"),
    ast.USub: Rule(operator.neg, "-du"),
    ast.UAdd: Rule(operator.pos, "du"),
}
FORMULA_CONSTANTS = {"pi": np.pi, "e": np.e}
SYMBOL_ALIASES = {
    "^": "**",
    "²": "**2",
    "³": "**3",
    "−": "-",
    "×": "*",
    "·": "*",
    "π": "pi",
    "ln": "log",
}


class FormulaError(ValueError):
    """An invalid formula. `position` is the index of the offending character in `text`."""

    def __init__(self, reason: str, text: str, position: int) -> None:
        self.reason, self.text = reason, text
        self.position = max(0, min(position, len(text)))
        super().__init__(f"{reason} (at character {self.position + 1})")

    @property
    def caret_text(self) -> str:
        """Return the formula, and a second line with a caret under the error."""
        return f"{self.text}\n{' ' * self.position}^"


def parse_formula(text: str) -> ast.expr:
    """Return the validated AST of `text`. Raise `FormulaError` if it is invalid."""
    if len(text) > MAX_FORMULA_LENGTH:
        reason = f"A formula may have up to {MAX_FORMULA_LENGTH} characters"
        raise FormulaError(reason, text[: MAX_FORMULA_LENGTH + 1], MAX_FORMULA_LENGTH)
    source, source_offsets = _normalise_source(text)

    def build_error(reason: str, column: int) -> FormulaError:
        return FormulaError(reason, text, source_offsets[min(max(column, 0), len(source))])

    if not source:
        raise build_error("Type a formula in x and y", 0)
    if invalid_character := re.search(r"[^a-z0-9+\-*/()., ]", source):
        raise build_error(
            f"“{text[source_offsets[invalid_character.start()]]}” has no meaning here",
            invalid_character.start(),
        )
    number_pattern = r"(?<![a-z\d])[\d.]++(e[+-]?\d++)?+"
    if implicit_product := re.search(rf"({number_pattern}|\)|\b[xy]\b) *(?=[a-z(])", source):
        raise build_error("Write * to multiply, as in 2*x", implicit_product.end())
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        is_unbalanced = source.count("(") != source.count(")")
        reason = "This bracket has no partner" if is_unbalanced else "Something is missing here"
        raise build_error(reason, (error.offset or len(source) + 1) - 1) from None
    _validate_node(tree, build_error)
    return tree


def _normalise_source(text: str) -> tuple[str, list[int]]:
    """Return `text` in Python syntax, and the index in `text` of each resulting character."""
    source, source_offsets = "", []
    for token in re.finditer(r"\bln\b|.", text, re.DOTALL):
        replacement = " " if token[0].isspace() else SYMBOL_ALIASES.get(token[0], token[0].lower())
        if source or replacement != " ":
            source += replacement
            source_offsets += [token.start()] * len(replacement)
    return source, [*source_offsets, len(text)]


def _validate_node(node: ast.expr, build_error: Callable[[str, int], FormulaError]) -> None:
    """Raise `FormulaError` unless `node` and its descendants are all on the allow-list."""
    match node:
        case ast.Constant(value=int() | float()):
            return
        case ast.Name(id=name) if name in ("x", "y", *FORMULA_CONSTANTS):
            return
        case ast.Name(id=name) if name in FUNCTIONS:
            raise build_error(f"{name} needs brackets, as in {name}(x)", node.col_offset)
        case ast.Name(id=name):
            raise build_error(f"“{name}” is unknown: use x, y, pi or e", node.col_offset)
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            if name not in FUNCTIONS:
                raise build_error(f"“{name}” is not one of {', '.join(FUNCTIONS)}", node.col_offset)
            if FUNCTIONS[name].arguments == 1 and len(node.args) != 1:
                raise build_error(f"{name} takes one value", node.col_offset)
            if FUNCTIONS[name].arguments == 2 and len(node.args) != 2:
                raise build_error(f"{name} takes two values", node.col_offset)
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in OPERATORS:
            pass
        case ast.Tuple(elts=[first, *_]):
            raise build_error("Write decimals with a point, not a comma", first.end_col_offset or 0)
        case _:
            raise build_error("Only + − * / ^ and functions are allowed", node.col_offset)
    for argument in _split_operation(node)[1]:
        _validate_node(argument, build_error)


def _split_operation(node: ast.expr) -> tuple[Rule, list[ast.expr]]:
    """Return the rule and the arguments of the operation `node`."""
    match node:
        case ast.BinOp():
            return OPERATORS[type(node.op)], [node.left, node.right]
        case ast.UnaryOp():
            return OPERATORS[type(node.op)], [node.operand]
        case ast.Call(func=ast.Name(id=name)):
            return FUNCTIONS[name], node.args
    raise TypeError(f"Not an operation: {ast.dump(node)}")


def build_formula_function(node: ast.expr) -> Callable[[Any, Any], Any]:
    """Return a function of arrays x and y that evaluates the AST `node`."""
    match node:
        case ast.Name(id="x"):
            return lambda x, y: x
        case ast.Name(id="y"):
            return lambda x, y: y
        case ast.Name(id=name):
            return build_formula_function(ast.Constant(FORMULA_CONSTANTS[name]))
        case ast.Constant(value=int() | float() as value):
            number = np.float64(value)  # overflows to infinity, where Python's own would raise
            return lambda x, y: number
    rule, arguments = _split_operation(node)
    apply = rule.apply
    u, *others = map(build_formula_function, arguments)
    if others:
        (v,) = others
        return lambda x, y: apply(u(x, y), v(x, y))
    return lambda x, y: apply(u(x, y))


def differentiate_formula(node: ast.expr, variable: str) -> ast.expr:
    """Return the AST of the derivative of `node` with respect to `variable`."""
    if isinstance(node, ast.Name | ast.Constant):
        return ast.Constant(int(isinstance(node, ast.Name) and node.id == variable))
    rule, arguments = _split_operation(node)
    values = dict(zip("uv", arguments, strict=False))
    values |= {f"d{name}": differentiate_formula(value, variable) for name, value in values.items()}
    return _substitute_names(_parse_template(rule.derivative), values)


@cache
def _parse_template(rule: str) -> ast.expr:
    return ast.parse(rule, mode="eval").body


def _substitute_names(node: ast.expr, values: dict[str, ast.expr]) -> ast.expr:
    """Return the template `node` with its names replaced by `values`, simplified."""
    match node:
        case ast.Name(id=name):
            return values[name]
        case ast.Call():
            return ast.Call(
                node.func, [_substitute_names(argument, values) for argument in node.args], []
            )
        case ast.UnaryOp():
            operand = _substitute_names(node.operand, values)
            return operand if _get_constant_value(operand) == 0 else ast.UnaryOp(node.op, operand)
        case ast.BinOp():
            return _simplify_operation(
                _substitute_names(node.left, values), node.op, _substitute_names(node.right, values)
            )
    return node


def _simplify_operation(left: ast.expr, op: ast.operator, right: ast.expr) -> ast.expr:
    """Fold zeros and ones. Correctness depends on it: 0·log(u) is NaN for negative u."""
    match _get_constant_value(left), op, _get_constant_value(right):
        case (0, ast.Mult() | ast.Div(), _) | (_, ast.Mult(), 0):
            return ast.Constant(0)
        case (0, ast.Add(), _) | (1, ast.Mult(), _):
            return right
        case (_, ast.Add() | ast.Sub(), 0) | (_, ast.Mult() | ast.Div() | ast.Pow(), 1):
            return left
        case (0, ast.Sub(), _):
            return ast.UnaryOp(ast.USub(), right)
        case (int(a), ast.Sub(), int(b)) if a >= b:
            return ast.Constant(a - b)
    return ast.BinOp(left, op, right)


def _get_constant_value(node: ast.expr) -> object:
    return node.value if isinstance(node, ast.Constant) else None
