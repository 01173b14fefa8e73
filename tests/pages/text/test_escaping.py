"""Escaping users' text for Markdown."""

import pytest
from markdown_it import MarkdownIt

from pages.text.escaping import escape_markdown


@pytest.mark.parametrize(
    "text",
    [
        "Read https://example.org/a_b?c=1&d=*2*#e first.",
        "www.example.org, or write to ana@example.org",
        "请看https://example.org/页面。",
        "Question: is it :smile: or :red[red] or $a$?",
        "`https://example.org` \\www.example.org\\ **b** <i>c</i> [d](e)",
    ],
)
def test_rendered_text_equals_input(text):
    (inline,) = MarkdownIt().parseInline(escape_markdown(text))
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    assert "".join(token.content for token in inline.children) == text
