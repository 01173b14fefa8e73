"""Diagnose an experiment's runs, and select the one to search fixes for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from data.dataset import DataSplit
from engine.diagnosis import Fault, Finding, diagnose
from engine.diagnosis.evidence import RunEvidence
from pages.experiments.results import ExperimentResult, RunResult
from pages.experiments.topic import Topic
from pages.settings.field import SharedSettings

from .scoring import (
    MAX_ACCEPTABLE_ERROR,
    OVERFITTING_GAP_THRESHOLD,
    KnownMinimumScorer,
    Scorer,
    build_run_evidence,
    has_residual_pattern,
)

# The limits within which the nearest-neighbour test for a residual pattern is reliable.
_MAX_FEATURE_COUNT, _MIN_POINT_COUNT = 7, 12
_HIGH_ERROR_THRESHOLD = 0.4  # a normalised error
_FAULTS_HIDDEN_BY_SCORE = (
    Fault.SYMMETRIC_START,
    Fault.SATURATED_UNITS,
    Fault.VANISHING_GRADIENTS,
    Fault.CLASS_IMBALANCE,
)

_NO_MINIMUM = Finding(
    Fault.NO_MINIMUM,
    "This surface falls without end, or to where it is undefined. So no run can reach a lowest "
    "point, and one that stops has found only a local minimum or a flat region.",
    (),
)


@dataclass(frozen=True, eq=False)
class DiagnosedRun:
    """The run at `index` of an experiment, with the finding of the diagnosis rules."""

    index: int
    result: RunResult
    has_known_minimum: bool  # see `Topic.knows_lowest_loss`

    @cached_property
    def evidence(self) -> RunEvidence:
        """The evidence that the rules use, for the median seed."""
        return build_run_evidence(self.result)

    def create_scorer(self, split: DataSplit) -> Scorer:
        """Return a scorer on `split`, which is relative to the minimum loss if that is known."""
        if not self.has_known_minimum or self.evidence.is_network:
            return Scorer(split)
        evidence, unit = self.evidence, self.result.model.loss_unit
        # The lower bound stops a start near the minimum from inflating the normalised error.
        initial_loss_gap = np.clip(
            evidence.initial_excess_loss, evidence.initial_loss_gap / 10, evidence.initial_loss_gap
        )
        return KnownMinimumScorer(
            split, unit * evidence.best_known_point.loss, unit * initial_loss_gap
        )

    def drop_test_set(self) -> DiagnosedRun:
        """Return a copy whose finding does not depend on the test set."""
        config = replace(self.result.config, model=replace(self.result.model, test=None))
        losses = dict(self.result.losses_by_split)
        losses.pop(DataSplit.TEST, None)
        return replace(self, result=replace(self.result, config=config, losses_by_split=losses))

    @property
    def is_linear_model(self) -> bool:
        """Whether the run is linear or logistic regression, with no hidden layer."""
        return self.result.model.has_data and not self.result.model.problem.network.hidden

    def compute_normalised_error(self, split: DataSplit) -> float:
        """Return the final `Score.normalised_error` on `split`."""
        return self.create_scorer(split).score_result(self.result).normalised_error

    @cached_property
    def is_poor(self) -> bool:
        """Whether the normalised error on the evaluation split exceeds `MAX_ACCEPTABLE_ERROR`."""
        return self.compute_normalised_error(self.result.evaluation_split) > MAX_ACCEPTABLE_ERROR

    @cached_property
    def finding(self) -> Finding | None:
        """The rules' first finding that should be reported, or None."""
        model = self.result.model
        findings = diagnose(
            model.objective,
            self.result.run,
            model.validation or model.test,
            model.loss_unit,
            is_test=model.validation is None,
        )
        if not findings and self.evidence.has_no_minimum:
            return _NO_MINIMUM
        return next((finding for finding in findings if self._should_report(finding)), None)

    def _should_report(self, finding: Finding) -> bool:
        """Return whether to report `finding`. A run that scores well gets only hidden faults."""
        if self.is_poor or finding.name in _FAULTS_HIDDEN_BY_SCORE:
            return True
        if finding.name == Fault.OVERFITTING:
            return self.overfitting_gap > OVERFITTING_GAP_THRESHOLD
        if finding.name == Fault.UNDERFITTING:
            return self.evidence.context.network.is_linear
        if finding.name == Fault.RATE_TOO_HIGH:
            is_unstable = (
                self.evidence.is_step_proportional
                and self.evidence.learning_rate > self.evidence.max_stable_rate
            )
            return self.has_known_minimum and is_unstable
        # The other faults stop a linear model or a surface from converging at any run length.
        return self.has_known_minimum and finding.name != Fault.RATE_TOO_LOW

    @property
    def overfitting_gap(self) -> float:
        """The normalised error on the evaluation split minus that on the training split."""
        return self.compute_normalised_error(
            self.result.evaluation_split
        ) - self.compute_normalised_error(DataSplit.TRAINING)

    @property
    def can_test_residuals(self) -> bool:
        """Whether the data has few enough features and enough points for the residual test."""
        if self.has_known_minimum:
            return False
        point_count, feature_count = self.result.model.problem.x.shape
        return bool(feature_count <= _MAX_FEATURE_COUNT and point_count >= _MIN_POINT_COUNT)

    @property
    def has_residual_pattern(self) -> bool:
        """Whether the residuals have a pattern that noise does not explain."""
        return has_residual_pattern(self.evidence)

    @property
    def has_low_training_error(self) -> bool:
        """Whether the normalised training error is below `OVERFITTING_GAP_THRESHOLD`."""
        return self.compute_normalised_error(DataSplit.TRAINING) < OVERFITTING_GAP_THRESHOLD

    @property
    def is_overfitting(self) -> bool:
        """Whether the finding is overfitting or, with no finding, the errors indicate it."""
        if self.finding:
            return self.finding.name == Fault.OVERFITTING
        if self.result.config.patience:  # early stopping kept the best validation loss
            return False
        has_moderate_error = (
            self.compute_normalised_error(DataSplit.TRAINING) < _HIGH_ERROR_THRESHOLD / 2
        )
        has_only_noise_left = (
            has_moderate_error and self.can_test_residuals and not self.has_residual_pattern
        )
        return self.overfitting_gap > OVERFITTING_GAP_THRESHOLD and (
            self.has_low_training_error or has_only_noise_left
        )

    @property
    def is_improvable(self) -> bool:
        """Whether the run is poor for a reason other than noise, which no fix can learn."""
        if not (self.is_poor and np.isfinite(self.result.losses[0]).any()):
            return False
        if not self.can_test_residuals:
            return True
        # A few points can hide a pattern, but a validation set will show whether there was one.
        has_high_validation_error = (
            self.result.model.validation
            and self.compute_normalised_error(DataSplit.VALIDATION) > _HIGH_ERROR_THRESHOLD
        )
        return bool(self.has_residual_pattern or self.is_overfitting or has_high_validation_error)


@np.errstate(all="ignore")
def select_run_to_fix[S: SharedSettings](
    topic: Topic[S], experiment: ExperimentResult[S]
) -> DiagnosedRun | None:
    """Return the run with the highest-priority fault, or None. The lower index breaks a tie."""
    runs = [
        DiagnosedRun(index, result, topic.knows_lowest_loss)
        for index, result in enumerate(experiment.run_results)
        if result.config.is_diagnosable
    ]

    def get_fault_priority(run: DiagnosedRun) -> int:
        return list(Fault).index(run.finding.name if run.finding else Fault.STUCK)

    # Where some runs do well, that others do worse is the point of comparing them.
    all_are_poor = all(run.is_poor for run in runs)
    faulty_runs = (run for run in runs if run.finding or (all_are_poor and run.is_improvable))
    return min(faulty_runs, key=get_fault_priority, default=None)
