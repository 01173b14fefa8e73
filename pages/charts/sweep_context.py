"""Shared state for drawing the scenes whose last frames become the frames of a sweep."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from .axes import Axis

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the chart


class Viewport(NamedTuple):
    """The axis ranges and the aspect ratio of a panel."""

    x: Axis
    y: Axis
    aspect_ratio: float = 0  # its width over its height, if that is fixed

    @property
    def spans(self) -> tuple[float, float]:
        """Return the lengths of the x and y ranges."""
        return self.x.high - self.x.low, self.y.high - self.y.low

    @property
    def has_equal_scales(self) -> bool:
        """Return whether one data unit has the same length on screen along both axes."""
        width, height = self.spans
        return math.isclose(width, self.aspect_ratio * height, rel_tol=1e-6)


@dataclass(frozen=True, eq=False)
class SweepFrameContext:
    """The viewports and the cache that the scenes of one sweep share.

    A layout pass draws each scene without marks, to collect the viewports that it requests. The
    second pass uses viewports that cover all of those, so that the axes are fixed across frames.
    """

    requested_viewports: Mapping[Box, Sequence[Viewport]] | None = None  # None in a layout pass
    width_scale: float = 1  # what the panels' widths are multiplied by
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def is_layout_pass(self) -> bool:
        """Return whether viewports are still being collected."""
        return self.requested_viewports is None

    def resolve_viewport(self, box: Box, requested: Viewport) -> Viewport:
        """Return a viewport that covers all those collected for `box`, or else `requested`."""
        others = (self.requested_viewports or {}).get(box)
        if not others:
            return requested
        x, y = (
            requested.x.expand_to_cover([viewport.x for viewport in others]),
            requested.y.expand_to_cover([viewport.y for viewport in others]),
        )
        merged = Viewport(x, y, others[0].aspect_ratio)
        if all(viewport.has_equal_scales for viewport in others):
            width, height = merged.spans
            width = max(width, merged.aspect_ratio * height)
            return Viewport(
                x.with_span(width), y.with_span(width / merged.aspect_ratio), merged.aspect_ratio
            )
        return merged

    def scale_box(self, box: Box) -> Box:
        """Return `box` with its horizontal coordinates multiplied by `width_scale`."""
        left, top, right, bottom = box
        return self.width_scale * left, top, self.width_scale * right, bottom

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under `key` for this sweep, calling `compute` on a miss."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast("T", self._cache[key])
