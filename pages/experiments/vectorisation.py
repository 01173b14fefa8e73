"""Merge configs that differ only in per-run values, to train them on the engine's run axis."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.arrays import Array
from engine.dropout import Dropout
from engine.objective import EditedGradient, Objective, Penalised, find_wrapper
from engine.optimizers import FixedRate
from engine.problem import Problem
from engine.samples import Samples
from engine.surfaces import Surface

from .results import RunResult
from .run_config import RunConfig

# Values in the layers of one stack. A larger one no longer fits the processor's cache.
_MAX_STACK_VALUE_COUNT = 150_000


@dataclass(frozen=True, eq=False)
class RunStack:
    """Configs that train as one vectorised run. The configs within each group are equivalent."""

    config_groups: list[list[RunConfig]]

    @property
    def merged_config(self) -> RunConfig:
        """Return one config that trains the first config of every group, along the run axis."""
        configs = [first for first, *_ in self.config_groups]
        first = configs[0]
        if len(configs) == 1:
            return first
        seed_counts = [config.model.seed_count for config in configs]

        def merge_options(all_options: list[dict[str, Any]]) -> dict[str, Any]:
            columns = {name: [options[name] for options in all_options] for name in all_options[0]}
            return {
                name: values[0] if len(set(values)) == 1 else np.repeat(values, seed_counts)
                for name, values in columns.items()
            }

        assert isinstance(first.optimizer, FixedRate)
        optimizer = replace(
            first.optimizer, **merge_options([_get_optimizer_options(config) for config in configs])
        )
        objective = _strip_regularisation(first.model.objective)
        # Dropout inside a gradient edit is not stripped, and is the same for all the configs.
        if first.model.objective.is_random_in_training and not objective.is_random_in_training:
            rates = merge_options([_get_dropout_options(config) for config in configs])
            objective = Dropout(first.model.problem, **rates, seed=_get_dropout_seed(first) or 0)
        if any(isinstance(config.model.objective, Penalised) for config in configs):
            strengths = merge_options([_get_penalty_strengths(config) for config in configs])
            objective = Penalised(objective, first.model.problem.network.is_weight, **strengths)
        model = replace(
            first.model,
            objective=objective,
            create_initial_params=lambda: np.vstack(
                [config.model.create_initial_params() for config in configs]
            ),
            seed_count=sum(seed_counts),
        )
        return replace(first, model=model, optimizer=optimizer)

    def split_results(self, result: RunResult) -> dict[RunConfig, RunResult]:
        """Split the `result` of `merged_config` into a result for each original config."""
        results: dict[RunConfig, RunResult] = {}
        first_run = 0
        for group in self.config_groups:
            runs = slice(first_run, first_run + group[0].run_count)
            results |= {config: result.slice_runs(runs, config) for config in group}
            first_run = runs.stop
        return results


class RunStacker:
    """Groups configs into stacks. It computes each config's keys once, for use in many subsets."""

    def __init__(self, configs: Sequence[RunConfig]) -> None:
        self._stack_keys = {config: _build_stack_key(config) for config in configs}
        self._member_keys = {config: _build_member_key(config) for config in configs}

    def build_stacks(self, configs: Sequence[RunConfig]) -> list[RunStack]:
        """Return stacks that cover `configs`, a subset of those given to the constructor."""
        groups: dict[Hashable, dict[Hashable, list[RunConfig]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for config in configs:
            groups[self._stack_keys[config]][self._member_keys[config]].append(config)
        stacks = []
        for group in groups.values():
            members = list(group.values())
            size = _compute_max_stack_size(members[0][0])
            stacks += [RunStack(members[i : i + size]) for i in range(0, len(members), size)]
        return stacks


def _compute_max_stack_size(config: RunConfig) -> int:
    """Return how many configs like `config` one stack may merge."""
    if not isinstance(config.optimizer, FixedRate):
        return 1  # a search optimizer is not vectorised
    if config.optimizer.run_count > 1 or config.model.objective.run_count > 1:
        return 1  # a grid of settings, or a set of samples, is a stack already
    value_count = config.model.objective.n_params
    if config.model.has_data:
        problem = config.model.problem
        value_count += sum(problem.network.sizes[1:]) * min(
            config.batch_size, problem.tile_point_count
        )
    return max(1, _MAX_STACK_VALUE_COUNT // (value_count * config.run_count))


def _build_stack_key(config: RunConfig) -> Hashable:
    """Return a key of everything that the runs of one stack must have in common."""
    model, optimizer = config.model, config.optimizer
    return (
        _build_objective_key(_strip_regularisation(model.objective)),
        _get_dropout_seed(config),
        model.validation and _build_objective_key(model.validation),
        model.test and _build_objective_key(model.test),
        model.loss_unit,
        (type(optimizer), optimizer.schedule) if isinstance(optimizer, FixedRate) else optimizer,
        (config.step_count, config.batches, config.max_evaluations, config.record_terms),
        (config.patience, config.steps_per_epoch),
        None if config.recorded_steps is None else config.recorded_steps.tobytes(),
    )


def _build_member_key(config: RunConfig) -> Hashable:
    """Return a key of the per-run values: initial parameters and numeric hyperparameters."""
    numbers = [
        *_get_optimizer_options(config).values(),
        *_get_penalty_strengths(config).values(),
        *_get_dropout_options(config).values(),
    ]
    return _hash_arrays(config.model.create_initial_params(), *map(np.asarray, numbers))


def _get_optimizer_options(config: RunConfig) -> dict[str, Any]:
    if not isinstance(config.optimizer, FixedRate):
        return {}
    return {"learning_rate": config.optimizer.learning_rate, **config.optimizer.options}


def _get_penalty_strengths(config: RunConfig) -> dict[str, Any]:
    objective = config.model.objective
    if isinstance(objective, Penalised):
        return {"l1": objective.l1, "l2": objective.l2}
    return {"l1": 0.0, "l2": 0.0}


def _get_dropout_options(config: RunConfig) -> dict[str, Any]:
    dropout = find_wrapper(config.model.objective, Dropout)
    return {"rate": dropout.rate} if dropout else {}


def _get_dropout_seed(config: RunConfig) -> int | None:
    dropout = find_wrapper(config.model.objective, Dropout)
    return dropout.seed if dropout else None


def _strip_regularisation(objective: Objective) -> Objective:
    while isinstance(objective, Penalised | Dropout):
        objective = objective.inner
    return objective


def _build_objective_key(objective: Objective) -> Hashable:
    """Return a key that is equal only for objectives that compute the same function."""
    match objective:
        case Samples():
            return tuple(map(_build_objective_key, objective.problems))
        case Problem():
            weights = () if objective.class_weights is None else (objective.class_weights,)
            arrays = _hash_arrays(objective.x, objective.y, *weights)
            return objective.network, objective.loss_name, objective.huber_delta, arrays
        case Surface():
            return objective.text
        case EditedGradient():
            return (
                _build_objective_key(objective.inner),
                objective.edit,
                objective.amount,
                objective.seed,
            )
    return objective


def _hash_arrays(*arrays: Array) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.digest()
