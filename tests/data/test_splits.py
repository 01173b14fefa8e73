"""Training, validation and test sets, fewer training points, and label noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from data.dataset import Dataset
from data.generators.classics import load_digits_dataset
from tests.support.oracles import build_hypothesis_settings


def build_indexed_dataset(counts):
    """Return a data set with `counts` points per class, whose one feature is the point's index."""
    y = np.repeat(np.arange(len(counts)), counts)
    return Dataset(np.arange(len(y))[:, None], y, ("n",), "class", tuple(map(str, set(y))))


@build_hypothesis_settings(60)
@given(
    counts=st.lists(st.integers(1, 200), min_size=2, max_size=6),
    test=st.floats(0, 0.9),
    validation=st.floats(0, 0.9),
    seed=st.integers(0, 99),
)
def test_splits_are_disjoint_and_stratified(counts, test, validation, seed):
    unsplit = build_indexed_dataset(counts)
    data = unsplit.split(test, seed, validation)
    assert sorted(data.all_x[:, 0]) == list(range(sum(counts)))
    assert_array_equal(data.all_y, unsplit.y[data.all_x[:, 0]])
    assert len(data.y) >= 2
    for _, y in data.splits.values():
        expected = len(y) * np.array(counts) / sum(counts)
        assert np.bincount(y, minlength=len(counts)) == pytest.approx(expected, abs=2.5)


def test_validation_share_does_not_change_test_split():
    data = build_indexed_dataset([50, 30])
    assert_array_equal(data.split(0.2, 1).x_test, data.split(0.2, 1, 0.3).x_test)


def test_training_subsets_are_nested():
    data = build_indexed_dataset([50, 30]).split(0.2, 0, 0.2)
    smaller, larger = data.limit_training_points(8, 0), data.limit_training_points(24, 0)
    assert set(smaller.x[:, 0]) < set(larger.x[:, 0]) < set(data.x[:, 0])
    assert np.bincount(smaller.y).tolist() == [5, 3]


@pytest.mark.parametrize("share", [0.2, 1])
def test_label_noise_changes_only_training_labels(share):
    data = build_indexed_dataset([5000] * 4).split(0.2, 0, 0.2)
    noisy = data.add_label_noise(share, 0)
    assert np.mean(noisy.y != data.y) == pytest.approx(share * 3 / 4, abs=0.015)
    assert_array_equal(noisy.all_y[len(data.y) :], data.all_y[len(data.y) :])


def test_digits_match_sklearn():
    actual, expected = load_digits_dataset(), load_digits()
    assert_array_equal(16 * actual.x, expected.data)
    assert_array_equal(actual.y, expected.target)
    assert "Alpaydin" in actual.notes[0]


@pytest.mark.parametrize(("point_count", "fold_count"), [(1, 0), (2, 2), (7, 3)])
def test_every_fold_has_training_points(point_count, fold_count):
    folds = build_indexed_dataset([point_count]).build_folds(3)
    assert len(folds) == fold_count
    assert all(len(fold.y) and len(fold.y_validation) for fold in folds)
