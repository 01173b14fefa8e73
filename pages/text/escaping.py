"""Escaping and truncation of user-supplied text, for Markdown and CSV."""

import re

# A run of printable ASCII without spaces or backticks.
_TOKEN = re.compile(r"([!-_a-~]+)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit converts URLs, email addresses and :shortcodes: even if their punctuation is escaped.
_AUTO_CONVERTED = re.compile(r"://|www\.|[\w.+-]@[\w-]|:[\w+-]+:", re.IGNORECASE)
# A spreadsheet that splits at semicolons or tabs ignores the quotes around a comma-separated cell,
# so a cell can also start after either of those, or after a line break.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"\0]*[=+\-@＝＋－＠])")


def escape_markdown(text: str) -> str:
    """Escape `text` for Markdown, so that it makes no formatting, link, image, icon or maths.

    Tokens that escaping cannot protect become code spans, which copy exactly as they were typed.
    """
    return "".join(
        f"`{part}`"
        if _AUTO_CONVERTED.search(part) and _TOKEN.fullmatch(part)
        else _PUNCTUATION.sub(r"\\\g<0>", part)
        for part in _TOKEN.split(" ".join(text.split()))
    )


def escape_markdown_lines(text: str) -> str:
    """Escape `text` like `escape_markdown`, but preserve its line breaks."""
    return "  \n".join(escape_markdown(line) for line in text.splitlines())


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, cut to `max_length` characters and an ellipsis if it is longer."""
    return text if len(text) <= max_length else f"{text[:max_length]}…"


def escape_formulas(cell: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could read a formula in the CSV cell."""
    is_number = re.fullmatch(r"[+-]?[\d.]+", cell)
    return cell if is_number else _FORMULA_START.sub("'", cell)
