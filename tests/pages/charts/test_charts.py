"""The base spec, axes and polyline geometry."""

import json

import altair as alt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pages.charts import layers
from pages.charts.axes import Axis
from pages.charts.chart_data import ChartData
from pages.charts.hit_target import HitTarget
from pages.charts.polylines import clip_polyline, simplify_polyline
from pages.charts.scene import FULL_BOX, Scene

deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.mark.parametrize("is_3d", [False, True])
def test_base_spec_is_valid_vega_lite(is_3d):
    kinds = frozenset(kind for kind, _ in layers._LAYERS)
    alt.LayerChart.validate(json.loads(json.dumps(layers.build_base_spec(kinds, 3, is_3d))))


@deterministic_settings
@given(
    st.lists(st.floats(), min_size=1, max_size=5),
    st.sampled_from([Axis.from_values, Axis.from_magnitudes]),
)
def test_axis_covers_values_with_distinct_ticks(values, build_axis):
    axis = build_axis("", values)
    labels = [text for _, text in axis.compute_ticks()]
    assert 1 <= len(labels) == len(set(labels)) <= 8
    finite = [value for value in values if np.isfinite(value)]
    assert (np.abs(axis.normalise_values(finite) - 0.5) <= 0.5 + 1e-9).all()


def test_clip_polyline_splits_at_boundary():
    u, v, source = clip_polyline(np.array([0, 0.5, 1.0]), np.array([0.5, 1.5, 0.5]))
    assert u == pytest.approx([0, 0.25, np.nan, 0.75, 1, np.nan], abs=1e-5, nan_ok=True)
    assert v == pytest.approx([0.5, 1, np.nan, 1, 0.5, np.nan], abs=1e-5, nan_ok=True)
    assert source.tolist() == [1, 1, 1, 2, 2, 2]


def test_simplify_polyline_drops_collinear_points_but_keeps_overshoot():
    line = np.linspace(0, 1, 17)
    assert simplify_polyline(line, line)[0].tolist() == [0, 1]
    assert simplify_polyline(np.array([0, 0.9, 0.5]), np.zeros(3))[0].tolist() == [0, 0.9, 0.5]


def test_hit_target_fields_are_serialised():
    scene = Scene("")
    target = HitTarget("Bias", True, "{0} {1}", (["1", "2"], ["3", "4"]), 7, "add", "hidden", "+")
    scene.add_panel(FULL_BOX, "").add_hit_target((0, 0, 1, 1), target)
    (row,) = ChartData.from_scene(scene).read_tables()["target"].to_pylist()
    expected = {"name": "Bias", "isEdge": True, "readout": "{0} {1}", "readoutSeries0": "1|2"}
    expected |= {
        "readoutSeries1": "3|4",
        "focusId": 7,
        "action": "add",
        "requiredSetting": "hidden",
        "buttonLabel": "+",
    }
    assert {column: row[column] for column in expected} == expected
