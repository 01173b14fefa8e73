"""Extract the source of an engine function and its dependencies verbatim, with comments.

A script therefore cannot diverge from the engine, and a new rule needs no change to the exporter.
Function annotations are removed, because they would require the engine's types.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from itertools import groupby
from types import ModuleType
from typing import Any


@dataclass
class ExtractedSource:
    """The imports and definitions that a function needs to run outside the app."""

    imports: set[str] = field(default_factory=set)  # of NumPy and the standard library
    definitions: list[str] = field(default_factory=list)  # in an order that Python can run


def extract_function_source(function: Callable[..., Any]) -> ExtractedSource:
    """Return the source of `function`, and of every engine definition that it depends on."""
    source = ExtractedSource()
    _collect_definitions(sys.modules[function.__module__], {function.__name__}, source)
    return ExtractedSource(source.imports, _group_single_lines(source.definitions))


def _group_single_lines(definitions: list[str]) -> list[str]:
    """Join consecutive one-line definitions, such as constants, into one paragraph."""
    paragraphs: list[str] = []
    for is_short, group in groupby(definitions, key=lambda text: "\n" not in text):
        texts = list(group)
        paragraphs += ["\n".join(texts)] if is_short else texts
    return paragraphs


def _collect_definitions(module: ModuleType, names: set[str], source: ExtractedSource) -> None:
    """Add the definitions of `names` in `module` to `source`, after their dependencies."""
    text = inspect.getsource(module)
    statements = ast.parse(text).body
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            _drop_annotations(statement)
    required_names = _find_required_names(statements, names)
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            _follow_import(module, statement, required_names, source)
        elif _get_defined_name(statement) in required_names:
            definition = _get_statement_source(statement, text.splitlines())
            if definition not in source.definitions:
                source.definitions.append(definition)


def _drop_annotations(function: ast.FunctionDef) -> None:
    function.returns = None
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None


def _find_required_names(statements: list[ast.stmt], names: set[str]) -> set[str]:
    """Return `names` and the transitive closure of the names that their definitions use."""
    used = {
        node.id
        for statement in statements
        if _get_defined_name(statement) in names
        for node in ast.walk(statement)
        if isinstance(node, ast.Name)
    }
    return names if used <= names else _find_required_names(statements, names | used)


def _get_defined_name(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _follow_import(
    module: ModuleType,
    statement: ast.Import | ast.ImportFrom,
    required_names: set[str],
    source: ExtractedSource,
) -> None:
    """Copy the definitions behind a relative import. Keep any other import as an import."""
    aliases = [alias for alias in statement.names if (alias.asname or alias.name) in required_names]
    if not aliases:
        return
    if isinstance(statement, ast.ImportFrom) and statement.level:
        path = "." * statement.level + (statement.module or "")
        _collect_definitions(
            import_module(path, module.__package__), {alias.name for alias in aliases}, source
        )
    else:
        origin = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
        source.imports |= {f"{origin}import {ast.unparse(alias)}" for alias in aliases}


def _get_statement_source(statement: ast.stmt, lines: list[str]) -> str:
    """Return the lines of `statement`, with the comments and decorators directly above it."""
    start_index = statement.lineno - 1
    while start_index > 0 and lines[start_index - 1].startswith(("#", "@")):
        start_index -= 1
    if not isinstance(statement, ast.FunctionDef):
        return "\n".join(lines[start_index : statement.end_lineno])
    body_index = statement.body[0].lineno - 1
    while lines[body_index - 1].lstrip().startswith("#"):
        body_index -= 1
    header = f"def {statement.name}({ast.unparse(statement.args)}):"
    return "\n".join(
        [
            *lines[start_index : statement.lineno - 1],
            header,
            *lines[body_index : statement.end_lineno],
        ]
    )
