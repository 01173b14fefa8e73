"""Exceptions whose messages are shown to the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(ValueError):
    """A file cannot be read, or its columns cannot be used. The message is shown to the user."""


class FileRefusal(Refusal):
    """A refusal whose message names the file."""


@contextmanager
def wrap_parser_errors(filename: str) -> Iterator[None]:
    """Convert any exception but `Refusal` to `FileRefusal`. Parsers raise arbitrary types."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise FileRefusal(
            f"{quote_text(filename)} cannot be read. It may be damaged, protected by a password, "
            "or not a table. Save it again as CSV or as an Excel workbook (.xlsx)."
        ) from error


def quote_text(text: str, max_length: int = 40) -> str:
    """Return `text` in quotation marks, on one line, truncated to `max_length` characters."""
    text = " ".join(text.split())
    return f"“{text}”" if len(text) <= max_length else f"“{text[:max_length]}…”"
