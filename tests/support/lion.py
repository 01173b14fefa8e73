"""The Lion optimizer, which the engine lacks, defined as a contributor would add it."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array
from engine.optimizers import CosineDecay, FixedRate
from engine.optimizers.fixed_rate import State
from pages.experiments.results import execute_runs


def lion(
    g: Array, theta: Array, state: State, t: int, fast: float, slow: float
) -> tuple[Array, State]:
    """Return Lion's update direction and new state."""
    # Its names are unlike those of the engine's rules.
    average = state.get("average", 0)
    blend = fast * average + (1 - fast) * g
    return np.sign(blend), {"average": slow * average + (1 - slow) * g}


@dataclass(frozen=True)
class Lion(FixedRate):
    """Updates by the sign of an interpolation between the momentum and the gradient."""

    fast: float = 0.9
    slow: float = 0.99

    rule = staticmethod(lion)
    label = "Lion"


def retrain_with_lion(experiment):
    """Return `experiment` with only its main run, retrained with `Lion`."""
    config = replace(experiment.main_result.config, optimizer=Lion(0.01, schedule=CosineDecay(30)))
    return replace(experiment, run_results=execute_runs([config]))
