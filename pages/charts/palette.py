"""One colour and one marker for each optimizer, activation and class, on every page.

The hues follow Okabe and Ito's colour-blind-safe set, at lightnesses that show on white and on
near-black alike.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from engine.activations import ACTIVATIONS
from engine.optimizers import OPTIMIZERS

BLUE, ORANGE, GREEN, PINK, RED = "#1f78d1", "#d98200", "#009e73", "#cc6fa4", "#d5501e"
SKY, OLIVE, VIOLET, BROWN, TEAL = "#35a3dd", "#94902a", "#8a6fdf", "#a0785a", "#2a8c96"
MAGENTA = "#d12fa6"  # only for a pinned run
# For the sign of a weight or of a unit's output. No class has either colour.
POSITIVE_COLOUR, NEGATIVE_COLOUR = "#8a4be8", "#7d8590"
# Symbolic colours. The browser resolves them, because the server does not know the theme.
FOREGROUND_COLOUR, MUTED_COLOUR, BACKGROUND_COLOUR = "foreground", "muted", "background"

_SHAPES = ("circle", "triangle-up", "square", "diamond", "triangle-down", "cross")
_HUES = (BLUE, ORANGE, GREEN, PINK, RED, OLIVE, VIOLET, SKY, BROWN)
_OPTIMIZER_HUES = (BLUE, ORANGE, OLIVE, RED, VIOLET, GREEN, TEAL, SKY, PINK, BROWN)


@dataclass(frozen=True)
class Style:
    """The appearance of a line or a marker. `shape` is a Vega symbol name or an SVG path."""

    colour: str = FOREGROUND_COLOUR
    width: float = 2.5  # of a line or an outline, in pixels
    size: float = 70  # of a marker, in square pixels
    shape: str = "circle"
    opacity: float = 1.0
    dashed: bool = False
    hollow: bool = False
    is_width_relative: bool = False  # if so, a line's `width` is a fraction of the panel's height

    def copy_with(self, **changes: object) -> Style:
        """Return a copy with the fields in `changes` replaced."""
        return replace(self, **changes)  # type: ignore[arg-type]


GUIDE_STYLE = Style(MUTED_COLOUR, width=1.5, dashed=True, shape="M-1,0H-.3M.3,0H1", hollow=True)
# Guides and test losses are dashed too, so a pinned run has colours that neither of those has.
PINNED_STYLE = Style(MAGENTA, width=2, shape="diamond", dashed=True, opacity=0.85, hollow=True)
PINNED_TEST_STYLE = PINNED_STYLE.copy_with(colour=VIOLET, shape="triangle-down", opacity=1)
TEXT_ONLY_STYLE = Style(opacity=0)  # for a legend entry without a marker
BEST_MARKER_STYLE = Style(FOREGROUND_COLOUR, shape="M0,-1L.24,-.33L.95,-.31L.38,.12L.59,.81L0,.4L-.59,.81L-.38,.12L-.95,-.31L-.24,-.33Z", size=260)  # fmt: skip # noqa: E501
DIVERGENCE_STYLE = Style(shape="M-.8,-.8L.8,.8M-.8,.8L.8,-.8", size=220, width=3.5, hollow=True)


def get_series_style(index: int) -> Style:
    """Return the style of the class or series at `index`. Colours and shapes repeat cyclically."""
    return Style(_HUES[index % len(_HUES)], shape=_SHAPES[index % len(_SHAPES)])


_HUES_BY_FAMILY = {
    name: hues[index % len(hues)]
    for registry, hues in ((OPTIMIZERS, _OPTIMIZER_HUES), (ACTIVATIONS, _HUES))
    for index, name in enumerate(registry)
}


def assign_family_styles(families: Iterable[str]) -> list[Style]:
    """Return a style for each of `families`, which are optimizer or activation names.

    Each gets its family's colour. A repeated family gets the colour farthest from those in use.
    """
    family_hues = [_HUES_BY_FAMILY[family] for family in families]
    used_hues, styles = set(family_hues), []
    for i, hue in enumerate(family_hues):
        if hue in family_hues[:i]:
            hue = max(
                _HUES,
                key=lambda other: min(_compute_rgb_distance(other, used) for used in used_hues),
            )
            used_hues.add(hue)
        styles.append(get_series_style(i).copy_with(colour=hue))
    return styles


def _compute_rgb_distance(first: str, second: str) -> float:
    return math.dist(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]))
