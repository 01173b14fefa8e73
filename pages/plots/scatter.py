"""Draw data points, subsampled above MAX_DRAWN_POINT_COUNT per split."""

import numpy as np

from data.dataset import DataPoints, Dataset, DataSplit
from engine.arrays import Indices
from pages.charts.palette import FOREGROUND_COLOUR, MUTED_COLOUR, Style
from pages.charts.scene import Panel, Scene

MAX_DRAWN_POINT_COUNT = 600
TRAINING_POINT_STYLE = Style(FOREGROUND_COLOUR, size=60)
EVALUATION_POINT_STYLE = Style(MUTED_COLOUR, size=34, hollow=True, width=1.1, opacity=0.8)


def sample_row_indices(row_count: int, max_count: int = MAX_DRAWN_POINT_COUNT) -> Indices:
    """Return a sorted, deterministic sample of at most `max_count` indices below `row_count`."""
    if row_count <= max_count:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, max_count, replace=False))


def get_visible_splits(data: Dataset) -> dict[DataSplit, DataPoints]:
    """Return the points of the training split and of the evaluation split."""
    return {split: data.splits[split] for split in (DataSplit.TRAINING, data.evaluation_split)}


def add_sample_size_legend(scene: Scene, data: Dataset) -> None:
    """Add a legend entry with the number of points drawn, if `data` is subsampled."""
    sizes = [len(points.y) for points in get_visible_splits(data).values()]
    if max(sizes) > MAX_DRAWN_POINT_COUNT:
        drawn_count = sum(min(size, MAX_DRAWN_POINT_COUNT) for size in sizes)
        scene.add_legend_entry(
            f"{drawn_count:,} of {sum(sizes):,} points drawn", Style(MUTED_COLOUR, size=30)
        )


def draw_data_points(panel: Panel, data: Dataset) -> None:
    """Plot the target against the first feature, for the training and evaluation splits."""
    for split, (x, y) in reversed(get_visible_splits(data).items()):
        rows, style = (
            sample_row_indices(len(y)),
            TRAINING_POINT_STYLE if split == DataSplit.TRAINING else EVALUATION_POINT_STYLE,
        )
        point_style = style.copy_with(size=16, opacity=0.5) if len(rows) > 200 else style
        panel.draw_dots(x[rows, 0], y[rows], point_style)
    add_sample_size_legend(panel.scene, data)


def add_point_legend(scene: Scene, data: Dataset) -> None:
    """Add legend entries for training and evaluation points, if `data` has both."""
    if data.evaluation_split != DataSplit.TRAINING:
        scene.add_legend_entry("Training points", TRAINING_POINT_STYLE)
        scene.add_legend_entry(
            f"{data.evaluation_split.capitalize()} points", EVALUATION_POINT_STYLE
        )
