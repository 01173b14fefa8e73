"""Tick labels are distinct, and do not overlap at the narrowest width of their panel."""

from itertools import pairwise

import numpy as np
import pytest

from data.dataset import Dataset
from pages.charts.axes import Axis
from pages.charts.scene import COORDINATE_RESOLUTION, Scene
from pages.plots.classification import draw_confusion_panel, draw_recall_panel

DIAGNOSES = (
    *("Hypertension stage 1", "Hypertension stage 2", "Hyperthyroidism", "Hyperglycaemia"),
    *("Hyperlipidaemia", "Hypothyroidism", "Hypotension"),
)


def get_ticks(scene, panel_index, **offset):
    return [
        mark
        for mark in scene.marks
        if mark.panel == panel_index and offset.items() <= mark.text_style._asdict().items()
    ]


def draw_class_labels(names):
    """Return the labels of the matrix's columns, of its rows, and of the recall panel's rows."""
    count = len(names)
    data = Dataset(np.zeros((count, 1)), np.arange(count), ("x",), "y", class_names=tuple(names))
    scene, confusions = Scene(""), np.eye(count, dtype=int)[None]
    draw_confusion_panel(scene, (0, 0, 0.4, 1), data, confusions)
    draw_recall_panel(scene, (0.4, 0, 0.6, 1), data, confusions)
    axes = get_ticks(scene, 0, dy=13), get_ticks(scene, 0, dx=-6), get_ticks(scene, 1, dx=-6)
    columns, rows, recall_rows = ([mark.texts[0] for mark in ticks] for ticks in axes)
    return columns, rows[::-1], recall_rows[::-1]


@pytest.mark.parametrize(
    "names",
    [
        DIAGNOSES,
        [f"{'long' * 5}{index}{'name' * 5}" for index in range(20)],
        ["very-long-name a_b", "very-long-name a-b", "very-long-name c"],
    ],
)
def test_class_labels_are_distinct(names):
    columns, rows, recall_rows = draw_class_labels(names)
    assert len(set(columns)) == len(set(rows)) == len(set(recall_rows)) == len(names)
    assert all(row.startswith(column) for column, row in zip(columns, rows, strict=True))


def test_short_class_names_are_unchanged():
    names = ["cat", "dog", "bird"]
    assert draw_class_labels(names) == (names, names, names)


@pytest.mark.parametrize("width_fraction", [0.19, 0.29, 0.42])
@pytest.mark.parametrize(
    ("low", "high"), [(90_000, 720_000), (-4e5, 4e5), (1e-4, 9e-4), (100_001, 100_009), (0, 9e7)]
)
def test_x_tick_labels_do_not_overlap(width_fraction, low, high):
    scene, axis = Scene(""), Axis("price", low, high)
    panel = scene.add_panel((0, 0, width_fraction, 0.5), "", axis, axis)
    pixel_width = 900 * width_fraction - panel.left_margin - 20
    ticks = get_ticks(scene, 0, dy=13)
    assert ticks
    for left, right in pairwise(ticks):
        distance = (right.us[0].item() - left.us[0].item()) / COORDINATE_RESOLUTION * pixel_width
        assert distance >= 6.5 * (len(left.texts[0]) + len(right.texts[0])) / 2
