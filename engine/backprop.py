"""The forward and the backward pass.

Each example is a column. Every layer's input has an extra row of ones, which makes the bias b one
more column of the layer's matrix W. So W·a is the whole of "weights times inputs, plus bias".

L is the loss, f the activation, and δ a layer's ∂L/∂z. The mark ⊙ multiplies entry by entry.

With dropout, a layer passes on a ⊙ mask in place of a. The mask is 0 for a unit that is dropped.
With a residual connection, it adds its own inputs to what it passes on.

Each line writes its result into `out`, an array of the workspace, because a new array would cost
more than the arithmetic. Each array holds one matrix for each run, and `layer.flat` has the same
numbers in one long row, where NumPy goes through them fastest.
"""

import numpy as np

from .activations import Activation
from .arrays import Array
from .normalisation import normalise, normalise_backward
from .workspace import Workspace


def forward(layers: Workspace, f: Activation, x: Array, is_training: bool = False) -> Array:
    """The network's outputs for the inputs x. The last layer has no activation."""
    inputs = x
    for layer in layers.hidden:
        # z = W·inputs
        np.matmul(layer.w, inputs, out=layer.z)
        if layer.norm:
            # z ← γ ⊙ ẑ + β
            normalise(layer.norm, layer.z, is_training)
        # a = f(z)
        f.apply(layer.flat.z, out=layer.flat.a)
        if layer.mask is not None:
            # a ⊙ mask
            np.multiply(layer.a, layer.mask, out=layer.passed_on)
        if layer.is_residual:
            # that + inputs, without their row of ones
            branch = layer.a if layer.mask is None else layer.passed_on
            np.add(branch, inputs[..., : layer.a.shape[1], :], out=layer.passed_on)
        inputs = layer.a_and_ones
    # z = W·inputs
    np.matmul(layers.output.w, inputs, out=layers.output.z)
    return layers.output.z


def backward(layers: Workspace, f: Activation, x: Array) -> None:
    """Every layer's ∂L/∂W, once `forward` has run and the loss has given the last layer its δ."""
    following = layers.output
    for layer in reversed(layers.hidden):
        # The following layer's ∂L/∂W = its δ·aᵀ
        np.matmul(following.delta, layer.a_and_ones_transposed, out=following.w_gradient)
        # slope = f′(z)
        f.slope(layer.flat.z, layer.flat.a, out=layer.flat.slope)
        # ∂L/∂a = the following layer's Wᵀ·δ
        np.matmul(following.w_transposed, following.delta, out=layer.passed_gradient)
        if following.is_residual:
            # plus the gradient that skips the following layer
            layer.passed_gradient += following.passed_gradient
        if layer.mask is not None:
            # No gradient reaches a unit that was dropped: ∂L/∂a = that ⊙ mask
            np.multiply(layer.passed_gradient, layer.mask, out=layer.a_gradient)
        # δ = ∂L/∂a ⊙ slope
        np.multiply(layer.flat.a_gradient, layer.flat.slope, out=layer.flat.delta)
        if layer.norm:
            # δ ← ∂L/∂z before the normalisation
            normalise_backward(layer.norm, layer.delta)
        following = layer
    # The first layer's ∂L/∂W = its δ·xᵀ
    np.matmul(following.delta, x.mT, out=following.w_gradient)
