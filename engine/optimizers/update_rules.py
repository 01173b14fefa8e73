"""How each fixed-rate optimizer turns the gradient g, at θ in step t, into a direction d.

A rule is a plain function. Whatever it keeps in `state` starts at zero. The rules are those of
`torch.optim`, and docs/engine.md compares the defaults.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from .fixed_rate import UPDATE, FixedRate, State

Update = tuple[Array, State]  # d, and the new state


def gradient_descent(g: Array, theta: Array, state: State, t: int) -> Update:
    """Straight downhill (Cauchy, 1847)."""
    return g, {}


def heavy_ball(g: Array, theta: Array, state: State, t: int, momentum: float) -> Update:
    """Momentum: keep a share of the velocity v (Polyak, 1964)."""
    v = momentum * state.get("v", 0) + g
    return v, {"v": v}


def nesterov(g: Array, theta: Array, state: State, t: int, momentum: float) -> Update:
    """Momentum that looks one step ahead (Nesterov, 1983), in PyTorch's form."""
    v = momentum * state.get("v", 0) + g
    return g + momentum * v, {"v": v}


def adagrad(g: Array, theta: Array, state: State, t: int, epsilon: float) -> Update:
    """Divide by the size of all gradients so far (Duchi, Hazan and Singer, 2011)."""
    s = state.get("s", 0) + g * g
    return g / (np.sqrt(s) + epsilon), {"s": s}


def rmsprop(g: Array, theta: Array, state: State, t: int, decay: float, epsilon: float) -> Update:
    """Divide by the size of recent gradients (Tieleman and Hinton, 2012)."""
    s = decay * state.get("s", 0) + (1 - decay) * g * g
    return g / (np.sqrt(s) + epsilon), {"s": s}


def adam(
    g: Array, theta: Array, state: State, t: int, beta1: float, beta2: float, epsilon: float
) -> Update:
    """Momentum and RMSProp together, corrected for starting at zero (Kingma and Ba, 2015)."""
    m = beta1 * state.get("m", 0) + (1 - beta1) * g
    s = beta2 * state.get("s", 0) + (1 - beta2) * g * g
    m_hat = m / (1 - beta1**t)
    s_hat = s / (1 - beta2**t)
    return m_hat / (np.sqrt(s_hat) + epsilon), {"m": m, "s": s}


def adamw(
    g: Array,
    theta: Array,
    state: State,
    t: int,
    beta1: float,
    beta2: float,
    epsilon: float,
    weight_decay: float,
) -> Update:
    """Adam, with a pull towards zero that it does not rescale (Loshchilov and Hutter, 2019)."""
    d, state = adam(g, theta, state, t, beta1, beta2, epsilon)
    return d + weight_decay * theta, state


# Each rule as an optimizer: its options with their defaults, its name, and its formula.

_VELOCITY = r"v \leftarrow \beta v + g = ($momentum) ($v_before) + ($g) = $v"
_AVERAGES = (
    r"m \leftarrow \beta_1 m + (1 - \beta_1)\,g = ($beta1) ($m_before) + (1 - $beta1) ($g) = $m",
    r"s \leftarrow \beta_2 s + (1 - \beta_2)\,g^2"
    " = ($beta2) ($s_before) + (1 - $beta2) ($g)^2 = $s",
)
_ADAM = r"\frac{m / (1 - \beta_1^t)}{\sqrt{s / (1 - \beta_2^t)} + 10^{-8}}"
_ADAM_IN_NUMBERS = (
    r"\frac{($m) / (1 - ($beta1)^{$step})}{\sqrt{($s) / (1 - ($beta2)^{$step})} + 10^{-8}}"
)


@dataclass(frozen=True)
class GradientDescent(FixedRate):
    """Gradient descent: the direction is the gradient."""

    rule = staticmethod(gradient_descent)
    label = "Gradient descent"
    formula = ("d = g = $d", UPDATE)
    usual_rate = 0.03


@dataclass(frozen=True)
class Momentum(FixedRate):
    """Heavy-ball momentum, where `momentum` is β."""

    momentum: ArrayLike = 0.9

    rule = staticmethod(heavy_ball)
    label = "Momentum"
    formula = (_VELOCITY, "d = v = $d", UPDATE)


@dataclass(frozen=True)
class Nesterov(Momentum):
    """Nesterov's momentum, in PyTorch's form."""

    rule = staticmethod(nesterov)
    label = "Nesterov"
    formula = (_VELOCITY, r"d = g + \beta v = ($g) + ($momentum) ($v) = $d", UPDATE)


@dataclass(frozen=True)
class AdaGrad(FixedRate):
    """AdaGrad: divides by the root of the sum of squared gradients."""

    epsilon: float = 1e-10

    rule = staticmethod(adagrad)
    label = "AdaGrad"
    formula = (
        r"s \leftarrow s + g^2 = ($s_before) + ($g)^2 = $s",
        r"d = g / (\sqrt{s} + 10^{-10}) = ($g) / (\sqrt{($s)} + 10^{-10}) = $d",
        UPDATE,
    )
    usual_rate = 0.1


@dataclass(frozen=True)
class RMSProp(FixedRate):
    """RMSProp: divides by the root of a moving average of squared gradients."""

    decay: float = 0.99
    epsilon: float = 1e-8

    rule = staticmethod(rmsprop)
    label = "RMSProp"
    formula = (
        r"s \leftarrow 0.99\,s + 0.01\,g^2 = 0.99\,($s_before) + 0.01\,($g)^2 = $s",
        r"d = g / (\sqrt{s} + 10^{-8}) = ($g) / (\sqrt{($s)} + 10^{-8}) = $d",
        UPDATE,
    )


@dataclass(frozen=True)
class Adam(FixedRate):
    """Adam: bias-corrected moving averages of the gradient and of its square."""

    learning_rate: ArrayLike = 0.001
    beta1: ArrayLike = 0.9
    beta2: ArrayLike = 0.999
    epsilon: float = 1e-8

    rule = staticmethod(adam)
    label = "Adam"
    formula = (*_AVERAGES, f"d = {_ADAM} = {_ADAM_IN_NUMBERS} = $d", UPDATE)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam with decoupled `weight_decay`."""

    weight_decay: ArrayLike = 0.01

    rule = staticmethod(adamw)  # type: ignore[assignment]
    label = "AdamW"
    formula = (
        *_AVERAGES,
        rf"d = {_ADAM} + \lambda \theta = {_ADAM_IN_NUMBERS} + ($weight_decay) ($θ_before) = $d",
        UPDATE,
    )


# The keys are stored in links, so they never change.
FIXED_RATE: dict[str, type[FixedRate]] = {
    "gd": GradientDescent,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "adagrad": AdaGrad,
    "rmsprop": RMSProp,
    "adam": Adam,
    "adamw": AdamW,
}
