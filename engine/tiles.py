"""Split a pass into tiles that fit the CPU cache, which also bounds its memory use."""

import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterator

import numpy as np

from .layout import ParameterLayout
from .workspace import Workspace

# Both point counts are odd multiples of a cache line's 16 float32 values. Rows that are a power of
# two apart map to the same cache sets, which slows the matrix products.
TILE_POINTS = 1040  # in a smaller tile, call overhead would dominate
WIDE_TILE_POINTS = 528  # a wide network's overhead is small, and its cache use is large
MIN_WIDE_PARAMETER_COUNT = 10_000
TILE_VALUES = 100_000
MAX_ACTIVE_CACHE_COUNT = (
    4  # workspace caches: for training, with dropout too, validation and testing
)


def compute_gradient_tile_size(layout: ParameterLayout) -> int:
    """Return the points per tile. It ignores the run count, so stacking changes no rounding."""
    if layout.normalisation == "batch":  # its statistics need the whole batch at once
        return sys.maxsize
    if layout.n_params >= MIN_WIDE_PARAMETER_COUNT:
        return WIDE_TILE_POINTS
    return max(TILE_POINTS, TILE_VALUES // 4 // sum(layout.sizes[1:]))


class _ActiveCaches(threading.local):
    """Bounds memory by clearing the oldest of a thread's workspace caches."""

    def __init__(self) -> None:
        self._caches: deque[weakref.ref[WorkspaceCache]] = deque()

    def add(self, workspaces: WorkspaceCache) -> None:
        """Register `workspaces`, and clear the oldest cache if there are too many."""
        self._caches.append(weakref.ref(workspaces))
        if len(self._caches) > MAX_ACTIVE_CACHE_COUNT and (oldest := self._caches.popleft()()):
            oldest.clear()


_ACTIVE_CACHES = _ActiveCaches()


class WorkspaceCache(threading.local):
    """A network's workspaces by size. It is thread-local, so threads can share a problem."""

    def __init__(self, layout: ParameterLayout, dtype: np.dtype, drops: bool = False) -> None:
        self._layout, self._dtype, self._drops = layout, dtype, drops
        self._by_size: dict[tuple[int, int], Workspace] = {}

    def __reduce__(self) -> tuple[type, tuple[ParameterLayout, np.dtype, bool]]:
        """Pickle without the cached arrays."""
        return WorkspaceCache, (self._layout, self._dtype, self._drops)

    def clear(self) -> None:
        """Release the calling thread's workspaces."""
        self._by_size.clear()

    def get_workspace(self, runs: int, points: int) -> Workspace:
        """Return the workspace for `runs` × `points`, allocating it on a miss."""
        workspace = self._by_size.get((runs, points))
        if workspace is None:
            if not self._by_size:
                _ACTIVE_CACHES.add(self)
            workspace = Workspace(self._layout, runs, points, self._dtype, drops=self._drops)
            self._by_size[runs, points] = workspace
        return workspace

    def iterate_tiles(self, runs: int, points: int) -> Iterator[tuple[slice, slice, Workspace]]:
        """Yield the run slice, point slice and workspace of each tile of `runs` × `points`."""
        unit_count = sum(self._layout.sizes[1:])
        tile_point_count = max(1, min(points, max(TILE_POINTS, TILE_VALUES // unit_count)))
        tile_run_count = max(
            1, TILE_VALUES // max(unit_count * tile_point_count, self._layout.n_params)
        )
        for run_start in range(0, runs, tile_run_count):
            for point_start in range(0, points, tile_point_count):
                workspace = self.get_workspace(
                    min(tile_run_count, runs - run_start),
                    min(tile_point_count, points - point_start),
                )
                yield (
                    slice(run_start, run_start + tile_run_count),
                    slice(point_start, point_start + tile_point_count),
                    workspace,
                )
