"""A trained sweep, and the final metrics at each of its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from data.dataset import DataSplit
from engine.divergence import exceeds_rate_limit, find_diverging_runs_by_limit, is_at_least_half
from engine.formatting import format_number
from engine.optimizers import FixedRate
from pages.charts.palette import Style
from pages.experiments.reports import sentences
from pages.experiments.reports.metrics import SweepMetric
from pages.experiments.results import ExperimentResult, RunResult
from pages.experiments.run_config import RunConfig
from pages.experiments.topic import Topic
from pages.plots.curves import SPLIT_STYLES, assign_run_styles
from pages.runtime.config import Cost
from pages.settings.field import SharedSettings
from pages.settings.schema import SweepParameter

_TIE_TOLERANCE = 1e-24  # relative to the initial loss: the rounding error of an exact fit
VALIDATION_LOSS_KEY, TEST_LOSS_KEY = "validation_loss", "test_loss"
_METRIC_KEYS = {
    DataSplit.TRAINING: "loss",
    DataSplit.VALIDATION: VALIDATION_LOSS_KEY,
    DataSplit.TEST: TEST_LOSS_KEY,
}


class StabilityLimit(NamedTuple):
    """The value of the swept setting at which theory says that descent begins to diverge."""

    value: float
    is_upper: bool  # whether the stable values are below it


@dataclass(frozen=True, eq=False)
class SweepResult[S: SharedSettings]:
    """The trained experiment at each value of the swept setting."""

    topic: Topic[S]
    parameter: SweepParameter
    current_value: float  # of the swept setting, in the experiment's settings
    values: list[float]
    experiment_results: list[ExperimentResult[S]]
    requested_count: int  # the number of values before any were dropped
    stability_limit: StabilityLimit | None  # of the main run, if it is within the range
    unswept_configs: frozenset[RunConfig]  # of the runs that the setting does not affect
    cost: Cost  # estimated, of training and drawing


class SweepEntry(NamedTuple):
    """The final metrics of one run at one value. With several seeds, the losses are medians."""

    frame_index: int
    run_index: int  # 0 for the main one
    label: str
    style: Style
    initial_loss: float  # the training loss at the start
    metrics: tuple[SweepMetric, ...]
    has_diverged: bool  # whether at least half of its runs are diverging; see `engine.divergence`
    is_past_limit: bool  # whether theory says that it is unstable, though it has not diverged
    is_swept: bool  # if not, it is the same run at every value

    def get_metric_value(self, key: str) -> float | None:
        """Return the value of the metric `key`, or None if the entry has no such metric."""
        return next((metric.value for metric in self.metrics if metric.key == key), None)


@dataclass(frozen=True)
class SweepSummary:
    """The entries of a sweep and their ranking, shared by the panel, the caption and reports."""

    entries: list[SweepEntry]
    value_labels: list[str]  # each value, formatted for display
    is_per_point: bool  # whether summed losses were converted to means, to be comparable
    has_medians: bool

    @staticmethod
    def from_sweep[S: SharedSettings](sweep: SweepResult[S]) -> SweepSummary:
        """Return a summary with an entry for each run at each value of `sweep`."""
        main_results = [experiment.main_result for experiment in sweep.experiment_results]
        summed_row_counts = {
            main.model.problem.n_rows
            for main in main_results
            if main.model.has_data and not main.model.problem.criterion.is_averaged
        }
        is_per_point = len(summed_row_counts) > 1 or any(
            main.has_incomparable_sums for main in main_results
        )
        is_only_loss = not any(main.has_evaluation_set for main in main_results)
        entries = []
        for frame, experiment in enumerate(sweep.experiment_results):
            results = (experiment.with_mean_losses() if is_per_point else experiment).run_results
            topic_metrics = tuple(sweep.topic.compute_sweep_metrics(experiment))
            for run_index, (result, style) in enumerate(
                zip(results, assign_run_styles(results), strict=True)
            ):
                initial_loss, metrics = (
                    sentences.compute_median_loss(result.losses[0]),
                    topic_metrics or _compute_loss_metrics(result, is_only_loss),
                )
                stability = _assess_stability(
                    experiment.auxiliary_results if topic_metrics else [result]
                )
                is_swept = result.config not in sweep.unswept_configs
                entries.append(
                    SweepEntry(
                        frame,
                        run_index,
                        result.label,
                        style,
                        initial_loss,
                        metrics,
                        *stability,
                        is_swept,
                    )
                )
        value_labels = [
            sweep.parameter.format_value(experiment.settings)
            for experiment in sweep.experiment_results
        ]
        return SweepSummary(
            entries,
            value_labels,
            is_per_point,
            any(main.config.run_count > 1 for main in main_results),
        )

    @property
    def has_multiple_runs(self) -> bool:
        """Return whether any value has more than one run."""
        return len(self.entries) > len(self.value_labels)

    @cached_property
    def metrics(self) -> dict[str, SweepMetric]:
        """Return one instance of each metric that any entry has, by key."""
        sorted_entries = sorted(self.entries, key=lambda entry: -len(entry.metrics))
        return {metric.key: metric for entry in sorted_entries for metric in entry.metrics}

    @property
    def selection_metric(self) -> SweepMetric:
        """Return the metric that ranks the values, which is the validation loss if there is one."""
        return [metric for metric in self.metrics.values() if metric.is_selection_metric][-1]

    @property
    def plotted_metrics(self) -> list[SweepMetric]:
        """Return the metrics to plot. The test loss is hidden if there is a validation loss."""
        hidden_key = TEST_LOSS_KEY if VALIDATION_LOSS_KEY in self.metrics else None
        return [metric for metric in self.metrics.values() if metric.key != hidden_key]

    def format_metric_label(self, metric: SweepMetric) -> str:
        """Return the label of `metric`, with "median" and "per point" where they apply."""
        return _METRIC_LABEL_TEMPLATES[self.has_medians, self.is_per_point].format(metric.label)

    def get_score(self, entry: SweepEntry) -> float | None:
        """Return the value of the selection metric for `entry`, or None if it has none."""
        return entry.get_metric_value(self.selection_metric.key)

    @property
    def swept_entries(self) -> list[SweepEntry]:
        """Return the entries of the runs that the swept setting affects."""
        return [entry for entry in self.entries if entry.is_swept]

    @property
    def diverged_frames(self) -> list[int]:
        """Return the sorted indices of the frames at which a swept run diverged."""
        return sorted({entry.frame_index for entry in self.swept_entries if entry.has_diverged})

    @property
    def unstable_entries(self) -> list[SweepEntry]:
        """Return the swept entries that are past the stability limit but have not diverged."""
        return [entry for entry in self.swept_entries if entry.is_past_limit]

    @property
    def has_lower_unstable_score(self) -> bool:
        """Return whether an unstable entry, which is not ranked, scores below the best entry."""
        scores = [
            self.get_score(entry) for entry in (*self.best_entries[:1], *self.unstable_entries)
        ]
        best_score, *others = [score for score in scores if score is not None] or [0]
        return any(score < best_score for score in others)

    @cached_property
    def best_entries(self) -> list[SweepEntry]:
        """Return the stable, swept entries that tie for the lowest score, in ascending order."""
        scores = {
            entry: score
            for entry in self.swept_entries
            if not (entry.has_diverged or entry.is_past_limit)
            and (score := self.get_score(entry)) is not None
        }
        ranked = sorted(scores, key=scores.__getitem__)
        return [
            entry
            for entry in ranked
            if format_number(scores[entry], 4) == format_number(scores[ranked[0]], 4)
            or abs(scores[entry] - scores[ranked[0]]) <= _TIE_TOLERANCE * abs(entry.initial_loss)
        ]


# Keyed by (`has_medians`, `is_per_point`).
_METRIC_LABEL_TEMPLATES = {
    (False, False): "{}",
    (False, True): "{} per point",
    (True, False): "median {}",
    (True, True): "median {} per point",
}


def _compute_loss_metrics(result: RunResult, is_only_loss: bool) -> tuple[SweepMetric, ...]:
    return tuple(
        SweepMetric(
            _METRIC_KEYS[split],
            "loss" if is_only_loss else f"{split} loss",
            sentences.compute_median_loss(losses[-1]),
            SPLIT_STYLES[split],
            is_selection_metric=split != DataSplit.TEST,
        )
        for split, losses in result.losses_by_split.items()
    )


def _assess_stability(results: Sequence[RunResult]) -> tuple[bool, bool]:
    """Return `has_diverged` and `is_past_limit` for the `SweepEntry` that summarises `results`."""
    diverged = is_past_limit = False
    for result in results:
        optimizer, limit = result.config.optimizer, result.config.max_stable_rate
        if limit and isinstance(optimizer, FixedRate):
            is_unstable = exceeds_rate_limit(optimizer.learning_rate, limit)
            diverging = find_diverging_runs_by_limit(result.run, is_unstable)
            is_past_limit |= bool(is_unstable.any())
        else:
            diverging = result.diverging_mask
        diverged |= is_at_least_half(diverging)
    return diverged, is_past_limit and not diverged
