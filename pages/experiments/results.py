"""The results of training runs and of whole experiments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from data.dataset import Dataset, DataSplit, choose_evaluation_split
from engine.arrays import Array, Mask
from engine.divergence import find_diverging_runs
from engine.optimizers import StopReason
from engine.problem import Problem
from engine.run import Run
from pages.charts.sweep_context import SweepFrameContext
from pages.runtime.worker_process import WorkerTask
from pages.settings.field import SharedSettings

from .model import Model
from .run_config import RunConfig
from .worker_tasks import TaskOutput, run_tasks


@dataclass(frozen=True, eq=False)
class RunResult:
    """The result of training a `RunConfig`: the engine's run, and its losses on each data split."""

    config: RunConfig
    run: Run
    # `(records, runs)` arrays in the displayed units, without regularisation, in `DataSplit` order.
    losses_by_split: Mapping[DataSplit, Array]
    before_rollback: RunResult | None = None  # the full run, if early stopping was on

    @staticmethod
    def from_task_output(config: RunConfig, output: TaskOutput) -> RunResult:
        """Build the result from the output of the task that `config.build_task` returned."""
        run, losses, full_losses = output
        full_result = None
        if run.before_going_back and full_losses:
            full_result = RunResult.from_task_output(
                config, (run.before_going_back, full_losses, None)
            )
        losses_by_split = {DataSplit(name): values for name, values in losses.items()}
        return RunResult(config, replace(run, before_going_back=None), losses_by_split, full_result)

    @property
    def model(self) -> Model:
        """Return the model that was trained."""
        return self.config.model

    @property
    def label(self) -> str:
        """Return the run's display name."""
        return self.config.label

    @property
    def losses(self) -> Array:
        """Return the losses on the training set, of shape `(records, runs)`."""
        return self.losses_by_split[DataSplit.TRAINING]

    @property
    def evaluation_split(self) -> DataSplit:
        """Return the data split on which the run is evaluated."""
        return choose_evaluation_split(self.losses_by_split)

    @property
    def has_evaluation_set(self) -> bool:
        """Return whether the run is evaluated on a held-out set."""
        return self.evaluation_split != DataSplit.TRAINING

    @property
    def evaluation_losses(self) -> Array:
        """Return the losses on `evaluation_split`, of shape `(records, runs)`."""
        return self.losses_by_split[self.evaluation_split]

    @property
    def best_seed_index(self) -> int:
        """Return the index of the seed with the lowest final training loss."""
        return int(np.nan_to_num(self.losses[-1], nan=np.inf).argmin())

    @property
    def diverging_mask(self) -> Mask:
        """Return a mask of the runs that have diverged or are about to. See `engine.divergence`."""
        return find_diverging_runs(self.run)

    @property
    def has_incomparable_sums(self) -> bool:
        """Return whether the losses are sums over different splits, and so not comparable."""
        return self.has_evaluation_set and not self.model.problem.criterion.is_averaged

    def with_mean_losses(self) -> RunResult:
        """Return a copy with summed losses converted to means, so that splits are comparable."""
        problems, full_result = self.model.problems, self.before_rollback
        averaged = self._map_losses(
            lambda split, losses: losses * _get_mean_factor(problems[split])
        )
        return replace(averaged, before_rollback=full_result and full_result.with_mean_losses())

    def slice_runs(self, runs: slice, config: RunConfig) -> RunResult:
        """Return the slice `runs` of a stacked result, as the result of `config`."""
        run = self.run.select_runs(runs, config.optimizer)
        sliced = self._map_losses(lambda _, losses: losses[: len(run.steps), runs])
        return replace(sliced, config=config, run=run)

    def _map_losses(self, transform: Callable[[DataSplit, Array], Array]) -> RunResult:
        """Return a copy with each split's losses transformed, and no `before_rollback`."""
        losses_by_split = {
            split: transform(split, losses) for split, losses in self.losses_by_split.items()
        }
        return RunResult(self.config, self.run, losses_by_split)

    def truncate_to_initial_state(self) -> RunResult:
        """Return a copy that has only the record before the first step."""
        run, run_count = self.run, len(self.run.stop_steps)
        initial_run = replace(
            run,
            steps=run.steps[:1],
            params=run.params[:1],
            losses=run.losses[:1],
            spent=run.spent[:1],
            examples=run.examples[:1],
            terms={name: values[:1] for name, values in run.terms.items()},
            stop_steps=np.zeros(run_count, int),
            stop_reasons=(StopReason.STEP_LIMIT,) * run_count,
        )
        return replace(self._map_losses(lambda _, losses: losses[:1]), run=initial_run)

    def compute_progress(self, axis: str) -> Array:
        """Return each record's position on `axis`: steps, epochs, examples or evaluations."""
        run = self.run
        if axis in ("steps", "epochs"):
            return run.steps / (self.config.steps_per_epoch if axis == "epochs" else 1)
        return np.asarray((run.examples if axis == "examples" else run.spent).max(axis=1), float)


@dataclass(frozen=True, eq=False)
class ExperimentResult[S: SharedSettings]:
    """An experiment's settings, data set and run results."""

    settings: S
    data: Dataset
    run_results: tuple[RunResult, ...]
    auxiliary_results: tuple[RunResult, ...] = ()  # further runs that the selected view needs
    sweep_context: SweepFrameContext | None = None  # set if the chart is a frame of a sweep

    @property
    def main_result(self) -> RunResult:
        """Return the main run's result."""
        return self.run_results[0]

    @property
    def all_results(self) -> tuple[RunResult, ...]:
        """Return the run results, followed by the auxiliary results."""
        return *self.run_results, *self.auxiliary_results

    def with_mean_losses(self) -> ExperimentResult[S]:
        """Return a copy in which the summed losses of `run_results` are converted to means."""
        return replace(
            self, run_results=tuple(result.with_mean_losses() for result in self.run_results)
        )

    def truncate_to_initial_state(self) -> ExperimentResult[S]:
        """Return a copy in which every result has only the record before the first step."""
        run_results, auxiliary_results = (
            tuple(map(RunResult.truncate_to_initial_state, results))
            for results in (self.run_results, self.auxiliary_results)
        )
        return replace(self, run_results=run_results, auxiliary_results=auxiliary_results)


def execute_runs(
    configs: Sequence[RunConfig],
    run_task: Callable[[WorkerTask[list[TaskOutput]]], list[TaskOutput]] | None = None,
) -> tuple[RunResult, ...]:
    """Train `configs` and return their results, through `run_task` or else in this thread."""
    task = partial(run_tasks, [config.build_task() for config in configs])
    outputs = run_task(task) if run_task else task(lambda fraction: None)
    return tuple(
        RunResult.from_task_output(config, output)
        for config, output in zip(configs, outputs, strict=True)
    )


def _get_mean_factor(problem: Problem) -> float:
    """Return the factor that converts a loss on `problem` to a mean per row."""
    return 1.0 if problem.criterion.is_averaged else 1 / problem.n_rows
