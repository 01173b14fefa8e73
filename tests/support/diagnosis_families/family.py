"""`RunFamily`, and samplers and measures that define families independently of the diagnosis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np
from numpy.random import Generator

from data.dataset import DataArray, Dataset
from engine.inspection import measure_unit_activity
from pages.advice.search import Advice, Fix, compute_advice
from pages.experiments.results import ExperimentResult, RunResult, execute_runs
from pages.experiments.topic import Topic
from pages.settings.field import SharedSettings, copy_settings
from pages.topics import TOPICS

HEALTHY = "healthy"
MAX_DRAWS_PER_RUN = 40

SettingsAndData = tuple[Any, Dataset]  # a topic's settings, and its data set


def find_topic[S: SharedSettings](settings: S) -> Topic[S]:
    """Return the topic whose settings have the type of `settings`."""
    return next(
        topic for topic in TOPICS.values() if type(topic.initial_settings) is type(settings)
    )


def train_on_dataset[S: SharedSettings](settings: S, data: Dataset) -> ExperimentResult[S]:
    """Train `settings` on `data` in this process, with no cache or budget."""
    if not len(data.y_validation):
        data = data.split(0, settings.data_seed, settings.validation_share)
    return ExperimentResult(
        settings, data, execute_runs(find_topic(settings).build_configs(settings, data))
    )


def compute_result_advice[S: SharedSettings](experiment: ExperimentResult[S]) -> Advice | None:
    """Return the advice for `experiment`, or None if there is no finding."""
    return compute_advice(find_topic(experiment.settings), experiment)


def train_with_fix[S: SharedSettings](
    experiment: ExperimentResult[S], fix: Fix
) -> ExperimentResult[S]:
    """Train `experiment` again on the same data, with the changes of `fix`."""
    settings = copy_settings(experiment.settings, **fix.changes)
    return train_on_dataset(find_topic(settings).schema.resolve_settings(settings), experiment.data)


@dataclass(frozen=True)
class RunFamily:
    """A distribution of runs that should all be diagnosed as `expected_finding`."""

    expected_finding: str  # a finding's name, or HEALTHY
    draw: Callable[[Generator], SettingsAndData]
    # Some faults occur only for some seeds. This predicate selects the results that have it.
    has_fault: Callable[[RunResult], bool] = lambda result: True

    @property
    def name(self) -> str:
        """The name of the `draw` function without its verb. It seeds the runs."""
        return self.draw.__name__.removeprefix("draw_")

    def generate_results(self, count: int) -> Iterator[ExperimentResult[Any]]:
        """Yield up to `count` trained experiments that satisfy `has_fault`."""
        seeds = ([crc32(self.name.encode()), i] for i in range(count * MAX_DRAWS_PER_RUN))
        experiments = (train_on_dataset(*self.draw(np.random.default_rng(seed))) for seed in seeds)
        return islice(
            (experiment for experiment in experiments if self.has_fault(experiment.main_result)),
            count,
        )


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a float between `low` and `high`, uniformly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_integer(rng: Generator, low: int, high: int) -> int:
    """Draw an integer from `low` to `high` inclusive."""
    return int(rng.integers(low, high + 1))


def draw_choice(rng: Generator, *options: Any) -> Any:
    """Draw one of `options` uniformly."""
    return options[rng.integers(len(options))]


def draw_seed(rng: Generator) -> int:
    """Draw a valid value for a seed setting."""
    return draw_integer(rng, 1, 900_000)


def build_dataset(x: DataArray, y: DataArray) -> Dataset:
    """Return a regression data set whose features are named x1, x2 and so on."""
    x = np.reshape(x, (len(y), -1)).astype(float)
    return Dataset(x, np.asarray(y, float), tuple(f"x{i + 1}" for i in range(x.shape[1])))


def make_linear_dataset(rng: Generator, x: DataArray, noise: float) -> Dataset:
    """Return `x` with a linear target to which each column contributes about equal variance."""
    slopes = rng.uniform(1, 3, x.shape[1]) * rng.choice([-1, 1], x.shape[1]) / x.std(axis=0)
    return build_dataset(x, x @ slopes + rng.normal() + rng.normal(0, noise, len(x)))


def make_house_prices(rng: Generator, row_count: int = 47) -> Dataset:
    """Return house prices, with the floor area in square feet and the bedroom count as features."""
    area = rng.lognormal(7.55, 0.35, row_count).round()
    bedrooms = np.clip(area / 900 + rng.normal(1, 0.6, row_count), 1, 5).round()
    price = 90_000 + 140 * area - 9000 * bedrooms + rng.normal(0, 60_000, row_count)
    return build_dataset(np.column_stack([area, bedrooms]), price)


def compute_dataset_rate_limit(data: Dataset) -> float:
    """Return the largest stable learning rate for full-batch linear regression on `data`."""
    design = np.column_stack([data.x, np.ones(len(data.y))])
    return float(len(design) / np.linalg.norm(design, 2) ** 2)


def compute_training_accuracy(result: RunResult) -> float:
    """Return the final training accuracy of the first seed."""
    return float(result.model.problem.accuracy(result.run.final_params)[0])


def compute_unexplained_variance(result: RunResult) -> float:
    """Return the median training MSE over the seeds, divided by the target's variance."""
    problem = result.model.problem
    predictions = problem.network.predict(result.run.final_params, problem.x)[..., 0]
    return float(np.median(np.mean((predictions - problem.y) ** 2, axis=1)) / problem.y.var())


def compute_max_dead_fraction(result: RunResult) -> float:
    """Return the largest fraction of dead units in any layer after training."""
    problem = result.model.problem
    layers = measure_unit_activity(problem.network, result.run.final_params, problem.x)
    return float(max(layer.dead.mean() for layer in layers))
