"""The generated and bundled data sets, and their split."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

from data.dataset import Dataset
from data.generators import regression
from data.generators.classics import CLASSIC_TABLES, load_classic_table
from data.generators.shapes import SHAPES, make_shape

GENERATORS = {
    "three_points": regression.make_three_points,
    "plane": regression.make_plane,
    "curve": regression.make_curve,
    "saddle": regression.make_saddle,
    **{
        name: lambda seed, name=name: make_shape(name, seed=seed)
        for name in SHAPES
        if name != "xor4"
    },
}


def stack_columns(data):
    return np.column_stack([data.all_x, data.all_y])


@pytest.mark.parametrize("name", GENERATORS)
def test_generators_are_deterministic_per_seed(name):
    lesson, first, repeated, other = (GENERATORS[name](seed=seed) for seed in (0, 1, 1, 999_999))
    assert_array_equal(stack_columns(first), stack_columns(repeated))
    assert len({stack_columns(data).tobytes() for data in (lesson, first, other)}) == 3
    assert first.x.shape == (len(first.y), len(first.feature_names)) == lesson.x.shape


def test_three_points_default_values():
    assert stack_columns(regression.make_three_points()).tolist() == [[1, 1], [2, 2], [3, 3]]


def test_plane_file_matches_seed_zero():
    rng, data = np.random.default_rng(0), regression.make_plane()
    x = rng.normal(2, 1, (100, 2))
    y = 0.5 + 3 * x[:, 0] - 3 * x[:, 1] + rng.normal(0, 0.3, 100)
    assert_allclose(stack_columns(data), np.column_stack([x, y]), atol=1e-14)
    assert_allclose(stack_columns(data), regression.sample_plane_rows(0), atol=1e-14)


def test_default_curve_values():
    data = regression.make_curve()
    assert_allclose(data.x[:, 0], np.arange(21) * 0.05)
    assert_allclose(data.y[[0, 10, 20]], [0.3, 0.3 / np.e**0.5 - 3 / 64, 0.3 / np.e + 0.5])


@pytest.mark.parametrize("name", regression.CURVES)
def test_curve_noise_level(name):
    data = regression.make_curve(name, points=2000, noise=0.2, test_points=2000, seed=3)
    assert (np.diff(data.x[:, 0]) > 0).all()
    assert (data.all_x.min(), data.all_x.max()) == (0, 1)
    errors = (data.all_y - data.true_function(data.all_x)).reshape(2, -1)
    assert_allclose(errors.std(axis=1), 0.2, 0.06)


def test_test_points_do_not_change_training_points():
    without_test, with_test = (
        regression.make_curve(noise=0.1, test_points=n, seed=2) for n in (0, 50)
    )
    assert_array_equal(stack_columns(with_test)[:21], stack_columns(without_test))


def test_saddle_distribution():
    data = regression.make_saddle()
    assert_allclose(np.std(data.y - data.x**2 @ [2, -1]), 0.01, 0.1)
    assert_allclose(np.cov(data.x.T), np.eye(2), atol=0.1)
    assert data.true_function(np.array([[2.0, 3.0]])) == -1


def test_default_shape_matches_sklearn_moons():
    assert_array_equal(
        stack_columns(make_shape()), np.column_stack(make_moons(200, noise=0.2, random_state=0))
    )


@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("name", [name for name in SHAPES if SHAPES[name].is_random])
def test_shape_classes_are_balanced_and_separable(name, classes):
    data, held_out_data = (make_shape(name, 1200, classes, 0.05, seed) for seed in (0, 1))
    classes = classes if SHAPES[name].is_multiclass else 2
    assert np.bincount(data.y).tolist() == [1200 // classes] * len(data.class_names)
    assert (
        KNeighborsClassifier(1).fit(data.x, data.y).score(held_out_data.x, held_out_data.y) > 0.97
    )


def test_xor_labels():
    four, many = make_shape("xor4"), make_shape("xor", noise=0)
    assert_array_equal(four.y, four.x[:, 0] != four.x[:, 1])
    assert_array_equal(many.y, many.x.prod(axis=1) < 0)


@pytest.mark.parametrize(
    ("rows", "share", "held_out"),
    [(1000, 0.3, 300), (10, 0, 0), (10, 0.9, 8), (2, 0.5, 0), (1, 0.9, 0)],
)
def test_split_keeps_all_points_and_two_for_training(rows, share, held_out):
    y = np.arange(rows)
    data = Dataset(np.column_stack([y, -y]), y, ("a", "b")).split(share, seed=0)
    assert data.x_test.shape == (held_out, 2)
    assert sorted(data.all_y) == y.tolist()
    assert_array_equal(data.all_x[:, 0], data.all_y)


def test_split_is_deterministic_per_seed():
    first, repeated, other = (
        regression.make_saddle().split(0.3, seed).y_test.tolist() for seed in (1, 1, 2)
    )
    assert first == repeated != other


@pytest.mark.parametrize("name", CLASSIC_TABLES)
def test_classic_tables_have_default_columns_and_credit(name):
    frame, classic = load_classic_table(name), CLASSIC_TABLES[name]
    assert np.isfinite(frame[list(classic.regression_columns)].to_numpy(float)).all()
    assert set(classic.classification_columns) <= set(frame)
    assert frame.attrs["notes"] == [classic.credit]


def test_classic_tables_keep_units_and_class_names():
    assert set(load_classic_table("iris")["target"]) == {"setosa", "versicolor", "virginica"}
    assert load_classic_table("diabetes")["age"].between(19, 79).all()
