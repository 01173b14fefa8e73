"""Initialisation schemes for a layer's weights and biases."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Initialisation:
    """Weights are uniform in ±bound(fan_in, fan_out), or normal with that deviation."""

    label: str
    code: str  # the bound in Python, for exported scripts
    bound: Callable[[int, int], float]
    is_normal: bool = False
    has_random_biases: bool = False  # like the weights; otherwise they are zero


INITIALISATIONS = {
    "pytorch": Initialisation(
        "PyTorch's default",
        "1 / np.sqrt(n_in)",
        lambda n_in, _: 1 / np.sqrt(n_in),
        has_random_biases=True,
    ),
    # Glorot and Bengio (2010): preserves the variance through tanh layers.
    "glorot": Initialisation(
        "Glorot", "np.sqrt(6 / (n_in + n_out))", lambda n_in, n_out: np.sqrt(6 / (n_in + n_out))
    ),
    # He et al. (2015): compensates for the half of the variance that ReLU removes.
    "he": Initialisation(
        "He", "np.sqrt(2 / n_in)", lambda n_in, _: np.sqrt(2 / n_in), is_normal=True
    ),
    "zero": Initialisation("All zero", "0", lambda *_: 0.0),
    "small": Initialisation("Too small", "0.01", lambda *_: 0.01, is_normal=True),
    "large": Initialisation("Too large", "10", lambda *_: 10.0, is_normal=True),
}
