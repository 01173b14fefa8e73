"""The `Dataset` container, and its training, validation and test splits."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .scikit import import_sklearn_module

DataArray = NDArray[Any]


class DataSplit(StrEnum):
    """The role of a subset of the data."""

    TRAINING = "training"  # fits the weights
    VALIDATION = "validation"  # selects the hyperparameters and the stopping step
    TEST = "test"  # influences no choice, so its score is unbiased


def choose_evaluation_split(splits: Container[DataSplit]) -> DataSplit:
    """Return the split to monitor during training: validation, else test, else training."""
    return next(
        split_name
        for split_name in (DataSplit.VALIDATION, DataSplit.TEST, DataSplit.TRAINING)
        if split_name in splits
    )


class DataPoints(NamedTuple):
    """The features and targets of one split."""

    x: DataArray
    y: DataArray


@dataclass(frozen=True, eq=False)
class Dataset:
    """An immutable data set. `x` and `y` are the training split."""

    x: DataArray  # (n, features)
    y: DataArray  # (n,): target values, or class indices
    feature_names: tuple[str, ...]
    target_name: str = "y"
    class_names: tuple[str, ...] = ()
    x_test: DataArray = field(default_factory=lambda: np.empty((0, 0)))
    y_test: DataArray = field(default_factory=lambda: np.empty(0, int))
    x_validation: DataArray = field(default_factory=lambda: np.empty((0, 0)))
    y_validation: DataArray = field(default_factory=lambda: np.empty(0, int))
    true_function: Callable[[DataArray], DataArray] | None = None  # noise-free y, if known
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.y_test):
            object.__setattr__(self, "x_test", np.empty((0, self.x.shape[1])))

    @property
    def splits(self) -> dict[DataSplit, DataPoints]:
        """Return the points of each non-empty split."""
        splits = {
            DataSplit.TRAINING: DataPoints(self.x, self.y),
            DataSplit.VALIDATION: DataPoints(self.x_validation, self.y_validation),
            DataSplit.TEST: DataPoints(self.x_test, self.y_test),
        }
        return {split_name: points for split_name, points in splits.items() if len(points.y)}

    @property
    def evaluation_split(self) -> DataSplit:
        """Return the split to monitor during training."""
        return choose_evaluation_split(self.splits)

    @property
    def all_x(self) -> DataArray:
        """Return the features of all splits, in the order training, validation, test."""
        return np.vstack([points.x for points in self.splits.values()])

    @property
    def all_y(self) -> DataArray:
        """Return the targets of all splits, in the same order as `all_x`."""
        return np.concatenate([points.y for points in self.splits.values()])

    def split(
        self, test_share: float, seed: int, validation_share: float = 0, stratify_test: bool = True
    ) -> Dataset:
        """Return a copy with random test and validation splits, and at least 2 training points.

        The test split is drawn first, so it does not depend on `validation_share`. Both splits are
        stratified by class, except the test split if `stratify_test` is false.
        """
        data, point_count, is_stratified = self, len(self.y), bool(self.class_names)
        if (held_out_count := min(round(test_share * point_count), point_count - 2)) > 0:
            kept, test = _split_points(
                DataPoints(data.x, data.y), held_out_count, seed, is_stratified and stratify_test
            )
            data = replace(data, x=kept.x, y=kept.y, x_test=test.x, y_test=test.y)
        if (held_out_count := min(round(validation_share * point_count), len(data.y) - 2)) > 0:
            kept, validation = _split_points(
                DataPoints(data.x, data.y), held_out_count, seed, is_stratified
            )
            data = replace(
                data, x=kept.x, y=kept.y, x_validation=validation.x, y_validation=validation.y
            )
        return data

    def build_folds(self, count: int) -> list[Dataset]:
        """Return `count` cross-validation folds. Each training point is held out in exactly one."""
        classes = self.y if self.class_names else np.zeros(len(self.y), int)
        fold_indices = np.empty(len(self.y), int)
        fold_indices[_shuffle_stratified(classes, 0)] = (
            np.arange(len(self.y)) * count // len(self.y)
        )
        return [
            replace(
                self,
                x=self.x[~is_validation],
                y=self.y[~is_validation],
                x_validation=self.x[is_validation],
                y_validation=self.y[is_validation],
            )
            for is_validation in (fold_indices == fold for fold in np.unique(fold_indices))
            if not is_validation.all()  # a single point leaves nothing to train on
        ]

    def limit_training_points(self, count: int, seed: int) -> Dataset:
        """Return a copy with at most `count` training points. A larger `count` gives a superset."""
        if not 0 < count < len(self.y):
            return self
        classes = self.y if self.class_names else np.zeros(len(self.y), int)
        indices = _shuffle_stratified(classes, seed)[:count]
        return replace(self, x=self.x[indices], y=self.y[indices])

    def add_missing_class_notes(self) -> Dataset:
        """Return a copy with a note for each split that lacks a class."""
        notes = []
        for split_name, (_, y) in self.splits.items() if self.class_names else ():
            missing = np.setdiff1d(np.arange(len(self.class_names)), y)
            if len(missing) == 1:
                notes.append(
                    f"The {split_name} set has no point of class {self.class_names[missing[0]]}."
                )
            elif len(missing):
                notes.append(
                    f"The {split_name} set has no points of {len(missing)} of the classes."
                )
        return replace(self, notes=(*self.notes, *notes))

    def add_label_noise(self, share: float, seed: int) -> Dataset:
        """Return a copy in which `share` of the training labels are resampled uniformly.

        A resampled label may equal the original. Validation and test labels are unchanged.
        """
        if not (share and self.class_names):
            return self
        rng = np.random.default_rng([seed, 1])
        random_labels = rng.integers(len(self.class_names), size=len(self.y))
        is_redrawn = rng.permutation(len(self.y)) < round(share * len(self.y))
        y = np.where(is_redrawn, random_labels, self.y)
        note = f"Label noise makes {np.sum(y != self.y):,} of the {len(y):,} training labels wrong."
        return replace(self, y=y, notes=(*self.notes, note))


def _split_points(
    points: DataPoints, held_out_count: int, seed: int, is_stratified: bool
) -> tuple[DataPoints, DataPoints]:
    """Return the remaining points, and `held_out_count` randomly held-out points."""
    if is_stratified:
        kept_indices, held_out_indices = np.split(
            _shuffle_stratified(points.y, seed), [len(points.y) - held_out_count]
        )
    else:
        kept_indices, held_out_indices = import_sklearn_module("model_selection").train_test_split(
            np.arange(len(points.y)), test_size=held_out_count, random_state=seed
        )
    return DataPoints(points.x[kept_indices], points.y[kept_indices]), DataPoints(
        points.x[held_out_indices], points.y[held_out_indices]
    )


def _shuffle_stratified(classes: DataArray, seed: int) -> DataArray:
    """Return a random permutation in which every slice keeps the class proportions.

    scikit-learn's stratified split rejects a class of one point. Here it is placed in the middle.
    """
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    quantiles = np.empty(len(classes))  # from 0 to 1, evenly spaced within each class
    for class_index in np.unique(classes):
        is_member = classes[shuffled] == class_index
        quantiles[is_member] = (np.arange(is_member.sum()) + 0.5) / is_member.sum()
    return shuffled[np.argsort(quantiles, kind="stable")]
