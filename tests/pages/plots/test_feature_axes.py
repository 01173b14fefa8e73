"""The axes of a decision region plot."""

from types import SimpleNamespace

import numpy as np

from pages.plots.classification import build_feature_axes


def test_features_with_different_units_each_fill_their_axis():
    points = np.array([[0.0, 36.0], [12.0, 97.0]])
    axes = build_feature_axes(SimpleNamespace(all_x=points, feature_names=("hours", "score")))
    for axis, data_span in zip(axes, np.ptp(points, axis=0), strict=True):
        assert data_span / (axis.high - axis.low) > 0.8
