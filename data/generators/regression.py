"""Data generators for the four regression lessons. Seed 0 gives each lesson's default data."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..dataset import DataArray, Dataset

PLANE_DATA_PATH = Path(__file__).with_name("plane_stand_in.csv")


def make_three_points(seed: int = 0) -> Dataset:
    """Return three points on y = x, or for a non-zero `seed` near a random line, to 1 decimal."""
    x = y = np.array([1.0, 2.0, 3.0])
    if seed:
        rng = np.random.default_rng(seed)
        y = np.round(rng.uniform(-2, 3) * x + rng.normal(0, 0.4, 3), 1)
    return Dataset(x[:, None], y, ("x",))


def make_line_with_outlier(outlier_x: float, outlier_y: float, seed: int = 0) -> Dataset:
    """Return 11 noisy points near y = x, to 2 decimals, followed by the outlier."""
    x = np.arange(-5, 6) / 2
    y = np.round(x + np.random.default_rng(seed).normal(0, 0.25, len(x)), 2)
    return Dataset(np.append(x, outlier_x)[:, None], np.append(y, outlier_y), ("x",))


def sample_plane_rows(seed: int) -> DataArray:
    """Return 100 rows of x₁, x₂ and y = θ₀ + θ₁x₁ + θ₂x₂ + noise."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(2, 1, (100, 2)), rng.normal(0, 0.3, 100)
    theta = np.array([0.5, 3, -3]) + (np.round(rng.uniform(-2, 2, 3), 1) if seed else 0)
    return np.column_stack([x, theta[0] + x @ theta[1:] + noise])


def make_plane(seed: int = 0) -> Dataset:
    """Return 100 noisy points on a plane."""
    # Seed 0 is stored in a file, so that it does not depend on NumPy's generator.
    table = (
        sample_plane_rows(seed) if seed else np.loadtxt(PLANE_DATA_PATH, delimiter=",", skiprows=1)
    )
    return Dataset(table[:, :2], table[:, 2], ("x₁", "x₂"))


@dataclass(frozen=True)
class Curve:
    """A labelled target function on [0, 1]."""

    label: str
    function: Callable[[DataArray], DataArray]


CURVES = {
    "lesson": Curve(
        "Waves and a rise",
        lambda x: 0.2 * np.sin(4 * np.pi * x) + 0.3 * np.exp(-x) + 4 * x**6 - 3.5 * x**5,
    ),
    "sine": Curve("One sine wave", lambda x: np.sin(2 * np.pi * x)),
    "chirp": Curve("A quickening wave", lambda x: np.sin(6 * np.pi * x**2)),
    "step": Curve("A step", lambda x: np.where(x < 0.5, 0.0, 1.0)),
    "vee": Curve("A V", lambda x: np.abs(2 * x - 1)),
    "bump": Curve("A narrow bump", lambda x: np.exp(-200 * (x - 0.5) ** 2)),
}


def make_curve(
    name: str = "lesson", points: int = 21, noise: float = 0.0, test_points: int = 0, seed: int = 0
) -> Dataset:
    """Return evenly spaced points on curve `name`.

    A non-zero `seed` jitters x, so that data sets differ even without noise.
    """
    f = CURVES[name].function
    # Separate streams, so that the training points do not depend on `test_points`.
    rng, test_rng = np.random.default_rng(seed).spawn(2)
    x = np.linspace(0, 1, points)
    errors = noise * rng.normal(size=points)
    if seed:
        x[1:-1] += rng.uniform(-0.4, 0.4, points - 2) / (points - 1)
    x_test = test_rng.uniform(0, 1, test_points)
    return Dataset(
        x[:, None],
        f(x) + errors,
        ("x",),
        x_test=x_test[:, None],
        y_test=f(x_test) + noise * test_rng.normal(size=test_points),
        true_function=lambda points: f(points[:, 0]),
    )


def make_curve_sample(name: str, points: int, noise: float, seed: int | list[int]) -> Dataset:
    """Return points on curve `name`, with x sampled uniformly from [0, 1]."""
    f, rng = CURVES[name].function, np.random.default_rng(seed)
    x = rng.uniform(0, 1, points)
    y = f(x) + noise * rng.normal(size=points)
    return Dataset(x[:, None], y, ("x",), true_function=lambda inputs: f(inputs[:, 0]))


def make_saddle(points: int = 1000, noise: float = 0.01, seed: int = 0) -> Dataset:
    """Return points on y = 2x₁² − x₂² + noise."""

    def compute_saddle(x: DataArray) -> DataArray:
        return np.asarray(2 * x[:, 0] ** 2 - x[:, 1] ** 2)

    rng = np.random.default_rng(seed)
    x = rng.normal(size=(points, 2))
    return Dataset(
        x,
        compute_saddle(x) + noise * rng.normal(size=points),
        ("x₁", "x₂"),
        true_function=compute_saddle,
    )
