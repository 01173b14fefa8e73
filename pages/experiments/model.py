"""The model that a topic trains: its objective, scaling and initial weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from data.dataset import Dataset, DataSplit
from engine.arrays import Array
from engine.dropout import Dropout
from engine.inspection import collapse_linear_layers
from engine.losses import compute_balanced_weights
from engine.network import Network
from engine.objective import Objective, Penalised, unwrap_objective
from engine.problem import Problem
from engine.quadratic import Quadratic, is_quadratic
from engine.robust_fit import find_robust_minimum
from engine.scaling import Scaling
from pages.settings.field import (
    BIAS_SOURCE_ID,
    OUTPUT_LAYER_ID,
    InitialValue,
    SharedSettings,
    has_learning_rate,
)


def sample_initial_weights(
    settings: SharedSettings, network: Network, seed_count: int = 1
) -> Array:
    """Return `seed_count` rows of initial parameters, with the manually set values applied."""
    params = network.initial(
        range(settings.seed, settings.seed + seed_count),
        settings.initialisation,
        settings.init_scale,
    )
    return apply_initial_values(settings, network, params)


def apply_initial_values(settings: SharedSettings, network: Network, params: Array) -> Array:
    """Return a copy of `params` with `settings.initial_values` written to every row."""
    params = params.copy()
    for layer, unit, source, value in resolve_initial_values(settings, network):
        params[:, get_parameter_index(network, layer, unit, source)] = value
    return params


def get_parameter_index(network: Network, layer: int, unit: int, source: int) -> int:
    """Return an index into the parameter vector. Arguments are 1-based, or `BIAS_SOURCE_ID`."""
    return int(
        network.layer_indices[layer - 1][unit - 1, -1 if source == BIAS_SOURCE_ID else source - 1]
    )


def get_layer_id(network: Network, layer: int) -> int:
    """Return the `InitialValue.layer` id of the 1-based `layer`."""
    return OUTPUT_LAYER_ID if layer == len(network.sizes) - 1 else layer


def resolve_initial_values(settings: SharedSettings, network: Network) -> tuple[InitialValue, ...]:
    """Return the initial values that exist in `network`, with ids converted to 1-based positions.

    The others remain in `settings`, and apply again if their unit or input is restored.
    """
    resolved = []
    for entry in settings.initial_values:
        if entry.layer > len(network.hidden):
            continue
        if entry.layer == OUTPUT_LAYER_ID:
            entry = entry._replace(layer=len(network.hidden) + 1)
        if entry.layer == 1 and entry.source != BIAS_SOURCE_ID:
            if entry.source not in settings.input_ids:
                continue
            entry = entry._replace(source=settings.input_ids.index(entry.source) + 1)
        n_inputs, n_units = network.sizes[entry.layer - 1 : entry.layer + 1]
        if entry.unit <= n_units and entry.source <= n_inputs:
            resolved.append(entry)
    return tuple(resolved)


_MAX_CHUNK_VALUE_COUNT = 300_000  # units × points in one forward pass for a chart


@dataclass(frozen=True, eq=False)
class Model:
    """An objective with its initialiser, held-out sets and conversions to the user's units."""

    objective: Objective
    create_initial_params: Callable[[], Array]  # deferred until the config passes the budget check
    seed_count: int = 1  # the number of rows of the initial parameters
    test: Problem | None = None  # the same network on the test set
    validation: Problem | None = None
    x_scale: Scaling = field(default_factory=Scaling)
    y_scale: Scaling = field(default_factory=Scaling)
    expand: Callable[[Array], Array] = np.asarray  # from scaled features to the network's inputs
    custom_parameter_names: tuple[str, ...] = ()  # if given, they replace the network's names
    loss_unit: float = 1.0  # the factor that converts a loss to the displayed units

    @property
    def has_data(self) -> bool:
        """Return whether the objective is a network on a data set, unlike a formula."""
        return isinstance(unwrap_objective(self.objective), Problem)

    @property
    def problem(self) -> Problem:
        """Return the unregularised training problem. Raise `TypeError` if there is no data."""
        problem = unwrap_objective(self.objective)
        if not isinstance(problem, Problem):
            raise TypeError("This model has no data.")
        return problem

    @property
    def problems(self) -> dict[DataSplit, Problem]:
        """Return the problem of each data split that exists."""
        problems = {
            DataSplit.TRAINING: self.problem,
            DataSplit.VALIDATION: self.validation,
            DataSplit.TEST: self.test,
        }
        return {split: problem for split, problem in problems.items() if problem}

    @property
    def parameter_names(self) -> Sequence[str]:
        """Return the display name of each parameter."""
        return self.custom_parameter_names or self.problem.network.parameter_names

    @cached_property
    def quadratic(self) -> Quadratic:
        """Return the training loss as a `Quadratic`, for a linear least-squares model."""
        return Quadratic(self.problem)

    @cached_property
    def minimum(self) -> Array:
        """Return the parameters with the lowest training loss, for a linear regression model."""
        if is_quadratic(self.problem):
            return self.quadratic.minimum
        return find_robust_minimum(self.problem)

    def transform_inputs(self, x: Array) -> Array:
        """Return the features `x` scaled, expanded and cast for input to the network."""
        return self.expand(self.x_scale.transform(x)).astype(self.objective.dtype, copy=False)

    @np.errstate(all="ignore")
    def predict(self, params: Array, x: Array) -> Array:
        """Return predictions of shape `(runs, n, outputs)`, in the user's units, like `x`."""
        return self.y_scale.inverse_transform(self.compute_outputs(params, x))

    def compute_outputs(self, params: Array, x: Array) -> Array:
        """Return the raw network outputs, computed in chunks to bound the activations' memory."""
        network = self.problem.network
        chunk_size = max(1, _MAX_CHUNK_VALUE_COUNT // sum(network.sizes))
        chunks = (
            self.transform_inputs(x[start : start + chunk_size])
            for start in range(0, len(x), chunk_size)
        )
        return np.concatenate([network.predict(params, chunk) for chunk in chunks], axis=1)

    @np.errstate(all="ignore")
    def compute_coefficients(self, params: Array, output: int = 0) -> Array:
        """Return the intercept and then the slopes of a linear `output`, in the user's units."""
        w, b = collapse_linear_layers(self.problem.network, params)
        slopes = w[..., output, :] / self.x_scale.spread
        intercept = b[..., output] - np.sum(slopes * self.x_scale.mean, axis=-1)
        parts = self.y_scale.inverse_transform(intercept)[..., None], slopes * self.y_scale.spread
        return np.concatenate(parts, axis=-1)

    def unscale_params(self, params: Array) -> Array:
        """Return a linear model's `params` in the user's units, and any other's unchanged."""
        if not (self.has_data and self.problem.network.sizes[1:] == (1,)):
            return params
        return np.roll(self.compute_coefficients(params), -1, axis=-1)[..., : params.shape[-1]]


def add_regularisation(settings: SharedSettings, problem: Problem) -> Objective:
    """Return `problem` wrapped with the dropout and the L1 and L2 penalties of `settings`."""
    objective: Objective = problem
    if settings.dropout and problem.network.hidden:
        objective = Dropout(problem, settings.dropout, settings.seed)
    if settings.l1 or settings.l2:
        objective = Penalised(objective, problem.network.is_weight, settings.l1, settings.l2)
    return objective


def build_regression_model(
    settings: SharedSettings,
    data: Dataset,
    network: Network,
    loss: str,
    expand: Callable[[Array], Array] | None = None,
) -> Model:
    """Return a regression model. Standardisation applies to both the features and the target.

    `expand` computes the network's inputs from the features, which are then not standardised.
    """
    x_scale = Scaling.from_values(data.x, settings.standardise and not expand, centre=network.bias)
    expand = expand or np.asarray
    y_scale = Scaling.from_values(data.y, settings.standardise, centre=network.bias)
    problems = {
        split: Problem(network, expand(x_scale.transform(x)), y_scale.transform(y), loss)
        for split, (x, y) in data.splits.items()
    }
    scales = {"x_scale": x_scale, "y_scale": y_scale, "loss_unit": float(y_scale.spread) ** 2}
    return _build_model(settings, problems, expand=expand, **scales)


def build_classification_model(
    settings: SharedSettings,
    data: Dataset,
    network: Network,
    expand: Callable[[Array], Array] = np.asarray,
    *,
    balance_classes: bool = False,
    loss: str = "cross_entropy",
) -> Model:
    """Return a classifier. `balance_classes` weights every set's loss by the training classes."""
    x_scale = Scaling.from_values(data.x, settings.standardise)
    # Search optimizers need float64, because they compare nearly equal losses.
    dtype = np.float32 if has_learning_rate(settings.optimizer) else np.float64
    weights = compute_balanced_weights(data.y, len(data.class_names)) if balance_classes else None
    problems = {
        split: Problem(network, expand(x_scale.transform(x)).astype(dtype), y, loss, weights)
        for split, (x, y) in data.splits.items()
    }
    return _build_model(settings, problems, x_scale=x_scale, expand=expand)


def _build_model(
    settings: SharedSettings, problems: dict[DataSplit, Problem], **model_fields: Any
) -> Model:
    training = problems[DataSplit.TRAINING]
    return Model(
        add_regularisation(settings, training),
        partial(sample_initial_weights, settings, training.network),
        validation=problems.get(DataSplit.VALIDATION),
        test=problems.get(DataSplit.TEST),
        **model_fields,
    )
