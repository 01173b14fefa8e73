"""The report of an experiment: its summary text, and its metrics by run."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.formatting import format_number, format_percent, round_significant
from pages.charts.palette import Style

from ..results import RunResult


@dataclass(frozen=True)
class Metric:
    """A labelled value in a report, with its display format."""

    key: str  # two metrics can be compared if, and only if, they have the same key
    label: str
    value: float | int | str  # a measurement, a count or a word
    digits: int = 3
    is_fraction: bool = False
    is_headline: bool = True  # if not, it is only for tables
    is_only_loss: bool = False  # if so, its label need not say which loss it is

    @property
    def text(self) -> str:
        """Return the value formatted for display."""
        if isinstance(self.value, str):
            return self.value
        if self.is_fraction:
            return format_percent(self.value)
        return (
            f"{self.value:,}"
            if isinstance(self.value, int)
            else format_number(self.value, self.digits)
        )

    @property
    def cell_value(self) -> float | str:
        """Return the displayed number for a spreadsheet. Percentages and non-numbers stay text."""
        if isinstance(self.value, str) or self.is_fraction or not math.isfinite(self.value):
            return self.text
        return (
            self.value
            if isinstance(self.value, int)
            else round_significant(self.value, self.digits)
        )

    def with_run_name(self, name: str) -> Metric:
        """Return a copy with the run's `name` appended to the label."""
        return replace(self, label=f"{self.label}: {name}")


class SweepMetric(NamedTuple):
    """A metric that a sweep plots against the swept parameter."""

    key: str  # its column in a table
    label: str  # as it stands in a sentence
    value: float
    style: Style
    # The sweep's best value minimises the last metric that has this flag.
    is_selection_metric: bool = False


class RunMetrics(NamedTuple):
    """The metrics of one run."""

    name: str
    style_family: str  # its optimizer or activation
    metrics: tuple[Metric, ...]  # the primary metric comes first

    @staticmethod
    def from_result(result: RunResult, *metrics: Metric) -> RunMetrics:
        """Return `metrics` under the label and style family of `result`."""
        return RunMetrics(result.label, result.config.style_family, metrics)


@dataclass(frozen=True)
class Report:
    """The summary text and the metrics of an experiment."""

    text: str  # Markdown
    runs: tuple[RunMetrics, ...]
    shared_metrics: tuple[Metric, ...] = ()  # those of no run, such as the exact solution
    uses_run_name_labels: bool = False  # whether a headline metric's label is only its run's name

    @property
    def has_run_names(self) -> bool:
        """Return whether metric labels must identify their run."""
        return len(self.runs) > 1 or self.uses_run_name_labels

    @property
    def headline_metrics(self) -> list[Metric]:
        """Return a single run's headline metrics or each run's first, and then the shared ones."""
        if self.uses_run_name_labels:
            run_metrics = [replace(run.metrics[0], label=run.name) for run in self.runs]
        elif self.has_run_names:
            run_metrics = [run.metrics[0].with_run_name(run.name) for run in self.runs]
        else:
            run_metrics = [metric for metric in self.runs[0].metrics if metric.is_headline]
        return [*run_metrics, *self.shared_metrics]

    @property
    def all_metrics(self) -> dict[tuple[int | None, str], Metric]:
        """Return every metric by `(run index, key)`. A shared metric has None as its index."""
        metrics: dict[tuple[int | None, str], Metric] = {}
        for index, run in enumerate(self.runs):
            for metric in run.metrics:
                metrics[index, metric.key] = (
                    metric.with_run_name(run.name) if self.has_run_names else metric
                )
        for metric in self.shared_metrics:
            metrics[None, metric.key] = metric
        return metrics
