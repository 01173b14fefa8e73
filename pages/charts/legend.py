"""Lay out the legend for each chart width, and for each page of a phone."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np

from .layout import LEGEND_WIDTHS, PAGER_WIDTH_PIXELS
from .palette import MUTED_COLOUR, NEGATIVE_COLOUR, POSITIVE_COLOUR, Style
from .scene import AXIS_WIDTH_PIXELS, Mark
from .serialisation import LegendLayout

_CHARACTER_WIDTH_PIXELS, _GAP_PIXELS = 6.7, 32
_PAGE_WIDTH_PIXELS = 365  # of a small phone's chart, before it is zoomed
_OFF_SCREEN_PIXELS = -9999


def count_wide_characters(text: str) -> int:
    """Return the number of double-width characters, such as Chinese or Korean, in `text`."""
    return 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)


def estimate_entry_width(entry: Mark) -> float:
    """Estimate the width in pixels of the longest text of a legend entry, over all frames."""
    return _CHARACTER_WIDTH_PIXELS * max(
        (
            len(text) + count_wide_characters(text) + sum(map(text.count, "mMW")) / 2
            for text in entry.texts
        ),
        default=0,
    )


def find_legend_panels(
    entries: Sequence[Mark], marks: Sequence[Mark], panel_count: int
) -> list[frozenset[int]]:
    """Return, for each of `entries`, the panels with a mark in its style, or else all panels."""
    # By colour, and by a marker's shape or whether a line is dashed.
    panels_by_style: dict[tuple[str, str | bool], set[int]] = defaultdict(set)
    for mark in marks:
        style, kind = mark.style, mark.kind.removeprefix("moving_")
        if kind == "dots":
            panels_by_style[style.colour, style.shape].add(mark.panel)
        elif kind == "edges":
            for colour in (POSITIVE_COLOUR, NEGATIVE_COLOUR):
                panels_by_style[colour, False].add(mark.panel)
        elif kind in ("line", "trail") and not _is_axis_or_contour(mark):
            panels_by_style[style.colour, style.dashed].add(mark.panel)

    def find_panels(style: Style) -> frozenset[int]:
        panels = panels_by_style[style.colour, style.shape]
        if style.shape.startswith(("stroke", "M")):  # the symbol of a line, or a custom marker
            panels = panels or panels_by_style[style.colour, style.dashed]
        return frozenset(panels if panels and style.opacity else range(panel_count))

    return [find_panels(entry.style) for entry in entries]


def _is_axis_or_contour(line: Mark) -> bool:
    return line.style.colour == MUTED_COLOUR and line.style.width <= AXIS_WIDTH_PIXELS


def layout_legend(
    entries: Sequence[Mark],
    measure_width: Callable[[Mark], float],
    entry_pages: Sequence[Collection[int]] = (),
    page_count: int = 0,
) -> LegendLayout:
    """Lay out `entries` with line wrapping, for each of LEGEND_WIDTHS and then for each page.

    The browser picks one layout. A page has only the entries whose `entry_pages` include it, and
    its first line leaves room for the pager.
    """
    widths = np.array([*LEGEND_WIDTHS, *[_PAGE_WIDTH_PIXELS] * page_count])
    pager_widths = np.zeros_like(widths)
    pager_widths[len(LEGEND_WIDTHS) :] = PAGER_WIDTH_PIXELS * (page_count > 1)
    key_lefts, key_lines = np.zeros((2, len(entries), len(widths)), int)
    lefts, lines = np.zeros((2, len(widths)), int)
    # Order: headings, entries whose text changes, the rest, and those that can be blank.
    ranks = [
        (not entry.text_style.bold, "" in entry.texts, len(entry.texts) <= 1) for entry in entries
    ]
    for index in sorted(range(len(entries)), key=ranks.__getitem__):
        is_shown = np.ones(len(widths), bool)
        is_shown[len(LEGEND_WIDTHS) :] = [page in entry_pages[index] for page in range(page_count)]
        width = round(_GAP_PIXELS + measure_width(entries[index]))
        wraps = is_shown & (lefts > 0) & (lefts + width > widths - pager_widths * (lines == 0))
        lefts[wraps] = 0
        lines[wraps] += 1
        key_lefts[index], key_lines[index] = np.where(is_shown, lefts, _OFF_SCREEN_PIXELS), lines
        lefts += width * is_shown
    return LegendLayout(key_lefts, key_lines, lines + 1 if entries else lines)
