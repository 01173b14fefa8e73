"""The workloads on which the engine and its peers are timed, and the engine's implementation."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from data.generators import regression, shapes
from engine import Batches, Network, Problem, train
from engine.arrays import Array, Indices
from engine.optimizers import GradientDescent

Layers = list[tuple[Array, Array]]  # each (w, b), with one leading entry for each seed


@dataclass(frozen=True, eq=False)
class Workload:
    """Gradient descent on one network for each of `activations` and each of `seeds`."""

    label: str
    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    x: Array
    y: np.ndarray
    learning_rate: float
    step_count: int
    batches: Batches | None = None
    seeds: range = range(1)
    initialisation: str = "glorot"
    normalisation: str | None = None
    residual: bool = False

    def build_network(self, activation: str = "linear") -> Network:
        """Return the engine's network with `activation`."""
        return Network(
            self.sizes, activation, normalisation=self.normalisation, residual=self.residual
        )

    @property
    def is_classification(self) -> bool:
        """Whether the targets are class indices."""
        return self.y.dtype.kind == "i"

    @cached_property
    def initial_params(self) -> Array:
        """The flat initial parameters, with one row for each seed."""
        return self.build_network().initial(self.seeds, self.initialisation).astype(self.x.dtype)

    @cached_property
    def layers(self) -> Layers:
        """The initial parameters as the weights and biases of each layer."""
        return self.build_network().unpack(self.initial_params)

    @cached_property
    def batch_indices(self) -> Indices | None:
        """The engine's batches as `(step_count, batch_size)` row indices, precomputed for peers."""
        if self.batches is None:
            return None
        return np.array(list(islice(self.batches.iterate_rows(len(self.x)), self.step_count)))


def train_engine(workload: Workload) -> Array:
    """Return the final losses, ordered by activation and then by seed, as the peers do.

    Unlike its peers, the engine also records its default 100 steps and checks for divergence.
    """
    loss, runs = "cross_entropy" if workload.is_classification else "mse", []
    for activation in workload.activations:
        problem = Problem(workload.build_network(activation), workload.x, workload.y, loss)
        runs.append(
            train(
                problem,
                GradientDescent(workload.learning_rate),
                workload.initial_params,
                workload.step_count,
                workload.batches,
            )
        )
    return np.concatenate([run.final_loss for run in runs])


def multiply_matrices(workload: Workload) -> Array:
    """Compute only the matrix products of a full-batch run, and return the last layer's outputs.

    They take all the points at once, without biases, and write into preallocated arrays.
    """
    weights = [np.ascontiguousarray(w[0]) for w, _ in workload.layers]
    values, deltas = (
        [np.ones((size, len(workload.x)), workload.x.dtype) for size in workload.sizes]
        for _ in range(2)
    )
    gradients = [np.empty_like(w) for w in weights]
    for _ in range(workload.step_count):
        for index, w in enumerate(weights):
            np.matmul(w, values[index], out=values[index + 1])
        for index, w in reversed(list(enumerate(weights))):
            np.matmul(deltas[index + 1], values[index].T, out=gradients[index])
            if index:  # the inputs need no gradient
                np.matmul(w.T, deltas[index + 1], out=deltas[index])
    return values[-1]


def _make_moons(point_count: int) -> tuple[Array, Indices]:
    data = shapes.make_shape("moons", point_count)
    return data.x.astype(np.float32), data.y


_SADDLE = regression.make_saddle().split(0.3, 0)

LESSON_5_WORKLOAD = Workload(
    "Lesson 5: 2-100-2, 1,000 epochs",
    (2, 100, 2),
    ("relu",),
    *_make_moons(200),
    learning_rate=0.07,
    step_count=1000,
)
SMALL_BATCH_WORKLOAD = Workload(
    "2-4-2-2 tanh, 250 points, batches of 10, 200 epochs",
    (2, 4, 2, 2),
    ("tanh",),
    *_make_moons(250),
    learning_rate=0.03,
    step_count=200 * 25,
    batches=Batches(10, 0, "shuffle"),
)
LESSON_4_WORKLOAD = Workload(
    "Lesson 4: four networks × 20 seeds",
    (2, 4, 1),
    ("linear", "sigmoid", "tanh", "relu"),
    _SADDLE.x,
    _SADDLE.y[:, None],
    learning_rate=0.03,
    step_count=20 * 70,
    batches=Batches(10, 929, "shuffle"),
    seeds=range(929, 949),
    initialisation="pytorch",
)
LARGE_WORKLOAD = Workload(
    "2-64-64-2, 5,000 points, 200 epochs",
    (2, 64, 64, 2),
    ("relu",),
    *_make_moons(5000),
    learning_rate=0.07,
    step_count=200,
)
WIDE_WORKLOADS = [
    LARGE_WORKLOAD,
    *(
        Workload(
            f"{'-'.join(map(str, sizes))} {activation}, {point_count:,} points, 200 epochs",
            sizes,
            (activation,),
            *_make_moons(point_count),
            learning_rate=0.07,
            step_count=200,
        )
        for sizes, activation, point_count in [
            ((2, 100, 2), "relu", 3000),
            ((2, 50, 50, 50, 2), "tanh", 3000),
            ((2, 128, 128, 2), "relu", 2000),
        ]
    ),
]
# At a higher learning rate, batch normalisation this deep amplifies rounding errors.
DEEP_WORKLOADS = [
    Workload(
        f"16 layers of 16, {label}, 200 points, 500 epochs",
        (2, *[16] * 16, 2),
        ("tanh",),
        *_make_moons(200),
        learning_rate=1e-5,
        step_count=500,
        normalisation=normalisation,
        residual=residual,
    )
    for label, normalisation, residual in [
        ("batch normalisation", "batch", False),
        ("layer normalisation", "layer", False),
        ("residual", None, True),
        ("batch normalisation and residual", "batch", True),
    ]
]
