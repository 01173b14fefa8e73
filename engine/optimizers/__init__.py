"""The optimizers. Controls and tests offer whatever `OPTIMIZERS` lists."""

from .base import Optimizer, Step, StopReason
from .descent_with_search import LBFGS, LineSearchDescent
from .fixed_rate import FixedRate
from .nelder_mead import NelderMead
from .scan import Scan
from .schedules import (
    SCHEDULES,
    Combined,
    CosineDecay,
    ExponentialDecay,
    RateChanges,
    Restarting,
    StepDecay,
    WarmUp,
)
from .search import Search
from .update_rules import (
    FIXED_RATE,
    AdaGrad,
    Adam,
    AdamW,
    GradientDescent,
    Momentum,
    Nesterov,
    RMSProp,
)

# The keys are stored in links, so they never change.
OPTIMIZERS: dict[str, type[Optimizer]] = {
    **FIXED_RATE,
    "line_search": LineSearchDescent,
    "lbfgs": LBFGS,
    "nelder_mead": NelderMead,
}

__all__ = [
    "LBFGS",
    "OPTIMIZERS",
    "SCHEDULES",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Combined",
    "CosineDecay",
    "ExponentialDecay",
    "FixedRate",
    "GradientDescent",
    "LineSearchDescent",
    "Momentum",
    "NelderMead",
    "Nesterov",
    "Optimizer",
    "RMSProp",
    "RateChanges",
    "Restarting",
    "Scan",
    "Search",
    "Step",
    "StepDecay",
    "StopReason",
    "WarmUp",
]
