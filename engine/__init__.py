"""Gradient descent in plain NumPy, for many runs at once. See docs/engine.md."""

from .batches import Batches
from .diagnosis import Finding, diagnose
from .dropout import Dropout
from .early_stopping import EarlyStopping
from .network import Network
from .objective import EditedGradient, Objective, Penalised
from .problem import Problem
from .run import Run
from .training import replay, train

__all__ = [
    "Batches",
    "Dropout",
    "EarlyStopping",
    "EditedGradient",
    "Finding",
    "Network",
    "Objective",
    "Penalised",
    "Problem",
    "Run",
    "diagnose",
    "replay",
    "train",
]
