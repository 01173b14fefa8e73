"""Initial weights that space the units evenly over the range of a network's single input."""

import numpy as np

from .arrays import Array
from .network import Network

STEEPNESS = 2.0  # how far z moves from one unit's centre to the next


def build_evenly_spaced_params(network: Network, low: float, high: float, seed: int = 0) -> Array:
    """Return parameters whose first-layer units have z = 0 evenly from `low` to `high`.

    The output layer is zero. Intermediate layers use Glorot initialisation with `seed`.
    """
    layers = network.unpack(network.initial(seed, "glorot")[0])
    if network.hidden:
        unit_count = network.hidden[0]
        spacing = ((high - low) or 1.0) / unit_count
        centres = low + spacing * (np.arange(unit_count) + 0.5)
        w = np.full(unit_count, STEEPNESS / spacing)
        layers[0] = w[:, None], -w * centres
    output_w, output_b = layers[-1]
    layers[-1] = np.zeros_like(output_w), output_b
    return network.pack(layers)
