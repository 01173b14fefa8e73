"""Generators of classification data with one or two features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..dataset import DataArray, Dataset
from ..scikit import import_sklearn_module

Points = tuple[DataArray, DataArray]


@dataclass(frozen=True)
class Shape:
    """A labelled point generator, and the parameters that it supports."""

    label: str
    make_points: Callable[[int, int, float, int], Points]  # (points, classes, noise, seed)
    is_multiclass: bool = True
    is_random: bool = True  # whether the number of points, the noise and the seed matter


def _make_moons(points: int, classes: int, noise: float, seed: int) -> Points:
    x, y = import_sklearn_module("datasets").make_moons(points, noise=noise, random_state=seed)
    return x, y


def _make_blobs(points: int, classes: int, noise: float, seed: int) -> Points:
    centres = _convert_polar_to_cartesian(2.0, 2 * np.pi * (np.arange(classes) / classes + 1 / 8))
    x, y = import_sklearn_module("datasets").make_blobs(
        points, centers=centres, cluster_std=0.3 + noise, random_state=seed
    )
    return x, y


def _make_circles(points: int, classes: int, noise: float, seed: int) -> Points:
    rng, y = np.random.default_rng(seed), np.arange(points) % classes
    return rng.normal(
        _convert_polar_to_cartesian(0.6 + 1.2 * y, rng.uniform(0, 2 * np.pi, points)), noise
    ), y


def _make_spirals(points: int, classes: int, noise: float, seed: int) -> Points:
    rng, y = np.random.default_rng(seed), np.arange(points) % classes
    position = np.sqrt(rng.uniform(0.01, 1, points))  # the root spreads points evenly along an arm
    turns = 3 / classes  # keeps the arms equally far apart for any number of them
    return rng.normal(
        _convert_polar_to_cartesian(5 * position, 2 * np.pi * (turns * position + y / classes)),
        noise,
    ), y


def _make_xor(points: int, classes: int, noise: float, seed: int) -> Points:
    rng = np.random.default_rng(seed)
    corners, y = _make_xor_corners(points, classes, noise, seed)
    quadrant = np.arange(points) % 4
    x = (2 * corners[quadrant] - 1) * rng.uniform(0.2, 2, (points, 2))
    return rng.normal(x, noise), y[quadrant]


def _make_xor_corners(points: int, classes: int, noise: float, seed: int) -> Points:
    return np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]), np.array([0, 1, 1, 0])


def _convert_polar_to_cartesian(radius: DataArray | float, angle: DataArray) -> DataArray:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


SHAPES = {
    "moons": Shape("Moons", _make_moons, is_multiclass=False),
    "circles": Shape("Circles", _make_circles),
    "xor": Shape("XOR", _make_xor, is_multiclass=False),
    "blobs": Shape("Blobs", _make_blobs),
    "spirals": Shape("Spirals", _make_spirals),
    "xor4": Shape("The four XOR points", _make_xor_corners, is_multiclass=False, is_random=False),
}


def make_shape(
    name: str = "moons", points: int = 200, classes: int = 2, noise: float = 0.2, seed: int = 0
) -> Dataset:
    """Return the data set of `SHAPES[name]`, with classes named A, B, …."""
    x, y = SHAPES[name].make_points(points, classes, noise, seed)
    return Dataset(x, y, ("x₁", "x₂"), "class", tuple("ABCDEF"[: y.max() + 1]))


def make_exam_results(points: int, seed: int) -> Dataset:
    """Return hours of study from 0 to 6, and results whose log-odds of a pass are 1.5·(x − 3)."""
    rng = np.random.default_rng(seed)
    hours = 6 * (np.arange(points) + rng.uniform(size=points)) / points
    has_passed = 1.5 * (hours - 3) > rng.logistic(size=points)
    return Dataset(
        hours[:, None], has_passed.astype(int), ("Hours studied",), "Result", ("Fail", "Pass")
    )


def make_imbalanced_classes(points: int, share: float, seed: int) -> Dataset:
    """Return a narrow cluster with `share` of the points, inside a wide majority cluster."""
    rng = np.random.default_rng(seed)
    is_rare = np.arange(points) < round(share * points)
    common, rare = rng.normal(0, 1, (points, 2)), rng.normal([0.8, 0.4], 0.5, (points, 2))
    x = np.where(is_rare[:, None], rare, common)
    return Dataset(x, is_rare.astype(int), ("x₁", "x₂"), "class", ("Common", "Rare"))
