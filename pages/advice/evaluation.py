"""Decide whether a trained candidate fixes the run. The test set is never used for this."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from data.dataset import DataSplit
from engine.diagnosis import Fault
from pages.experiments.results import ExperimentResult, RunResult
from pages.settings.field import SharedSettings

from .causes import get_opposite_faults
from .run_selection import DiagnosedRun
from .runner import SCREENING_SEED_COUNT, Candidate, CandidateRunner
from .scoring import (
    ERROR_TOLERANCE,
    MAX_ACCEPTABLE_ERROR,
    TARGET_ERROR,
    RecallScorer,
    Score,
    Scorer,
    build_run_evidence,
    has_residual_pattern,
)

_NEAR_BEST_FRACTION = 0.85  # of the largest gain; above it, a smaller change is preferred
_MAX_LOSS_FRACTION = 0.85  # of the initial loss; above it, a run has not learned
_MIN_RELIABLE_POINT_COUNT = 50  # fewer are soon memorised, and hide a sharp corner in noise
_MAX_PARTIAL_FIT_ERROR = 0.8  # a normalised error


class ScoredCandidate[S: SharedSettings](NamedTuple):
    """A candidate fix that has been trained, and its score."""

    candidate: Candidate[S]
    score: Score
    results: Sequence[RunResult]  # the diagnosed run, or one result per fold


class CandidateEvaluator[S: SharedSettings]:
    """Scores candidates against the diagnosed run, and selects and verifies the best."""

    def __init__(
        self,
        experiment: ExperimentResult[S],
        diagnosed_run: DiagnosedRun,
        runner: CandidateRunner[S],
    ) -> None:
        self._experiment, self._diagnosed_run, self._runner = experiment, diagnosed_run, runner
        run_result, fault = (
            diagnosed_run.result,
            diagnosed_run.finding and diagnosed_run.finding.name,
        )
        # Where the training loss could reward memorising, folds replace a validation set.
        may_memorise = diagnosed_run.is_overfitting or not (
            fault or diagnosed_run.can_test_residuals
        )
        self.uses_cross_validation = may_memorise and run_result.evaluation_split == DataSplit.TEST
        split = (
            DataSplit.VALIDATION
            if run_result.model.validation or self.uses_cross_validation
            else DataSplit.TRAINING
        )
        self.scorer = (
            RecallScorer(split)
            if fault == Fault.CLASS_IMBALANCE
            else diagnosed_run.create_scorer(split)
        )
        self._baseline = (
            runner.train_on_folds(experiment.settings)
            if self.uses_cross_validation
            else [run_result]
        )

    @property
    def has_baseline(self) -> bool:
        """Whether there are results to compare with. False if cross-validation was over budget."""
        return bool(self._baseline)

    @cached_property
    def baseline_score(self) -> Score:
        """The score of the diagnosed run without a fix."""
        return _compute_mean_score(self.scorer, self._baseline)

    def select_improvements(
        self, screening_results: dict[Candidate[S], list[RunResult]]
    ) -> list[ScoredCandidate[S]]:
        """Return the candidates that improve the diagnosed run and degrade no other run."""
        scored_candidates = (
            ScoredCandidate(candidate, _compute_mean_score(self.scorer, results), results)
            for candidate, results in screening_results.items()
        )
        return self._filter_by_other_runs(
            list(filter(self._improves_on_baseline, scored_candidates))
        )

    def _filter_by_other_runs(
        self, scored_candidates: list[ScoredCandidate[S]]
    ) -> list[ScoredCandidate[S]]:
        """Return the candidates that degrade no other run, and are near the best for those runs."""
        other_results = [
            result
            for result in self._experiment.run_results
            if result is not self._diagnosed_run.result
        ]
        if len(scored_candidates) < 2 or not other_results:
            return scored_candidates
        if not (
            screening_results := self._runner.screen_other_runs(
                [scored.candidate for scored in scored_candidates]
            )
        ):
            return scored_candidates
        original_results = [
            result.slice_runs(slice(SCREENING_SEED_COUNT), result.config)
            for result in other_results
        ]
        scorer = self._other_runs_scorer
        errors_by_index = {
            index: _compute_mean_score(scorer, screening_results[scored.candidate]).normalised_error
            for index, scored in enumerate(scored_candidates)
            if not any(
                map(
                    self._is_other_run_degraded,
                    original_results,
                    screening_results[scored.candidate],
                    strict=False,
                )
            )
        }
        return [
            scored_candidates[index]
            for index in errors_by_index
            if errors_by_index[index] <= min(errors_by_index.values()) + TARGET_ERROR
        ]

    @property
    def _other_runs_scorer(self) -> Scorer:
        """The scorer that checks that a fix does not degrade the comparison runs."""
        has_validation_set = self._diagnosed_run.result.model.validation
        return self._diagnosed_run.create_scorer(
            DataSplit.VALIDATION if has_validation_set else DataSplit.TRAINING
        )

    def _improves_on_baseline(self, scored: ScoredCandidate[S]) -> bool:
        if self._is_chance_gain(scored):
            return False
        # Avoiding divergence is not sufficient: the run must also improve on its initial loss.
        initial_score = _compute_mean_score(self.scorer, scored.results, record=0)
        if self._diagnosed_run.is_overfitting:
            is_better = scored.score.generalises_better_than(self.baseline_score)
            has_learned = scored.score.loss < _MAX_LOSS_FRACTION * initial_score.loss
            return is_better and (
                has_learned or scored.score.reduces_extreme_error(self.baseline_score)
            )
        is_by_recall = isinstance(self.scorer, RecallScorer)
        return scored.score.is_better_than(self.baseline_score) and (
            is_by_recall or scored.score.loss < initial_score.loss
        )

    def _is_chance_gain(self, scored: ScoredCandidate[S]) -> bool:
        """Return whether the choice of the scored points, not the fix, can explain the gain."""
        if self._diagnosed_run.has_known_minimum:
            return False
        split = self.scorer.split
        point_count = sum(run_result.model.problems[split].n_rows for run_result in self._baseline)
        if not scored.score.exceeds_noise(self.baseline_score, point_count):
            return True
        if self._diagnosed_run.is_overfitting or isinstance(self.scorer, RecallScorer):
            return False
        # Any other fix works by fitting better, so it must lower the training loss too.
        old, new = (
            _compute_mean_score(Scorer(DataSplit.TRAINING), run_results)
            for run_results in (self._baseline, scored.results)
        )
        return not new.loss < old.loss

    def select_near_best(
        self, scored_candidates: list[ScoredCandidate[S]]
    ) -> list[ScoredCandidate[S]]:
        """Return the candidates that achieve nearly the largest gain, in their original order."""
        min_error = min(scored.score.normalised_error for scored in scored_candidates)
        gain = max(0, min(self.baseline_score.normalised_error, 1) - min_error)
        return [
            scored
            for scored in scored_candidates
            if scored.score.normalised_error <= min_error + (1 - _NEAR_BEST_FRACTION) * gain
        ]

    def select_smallest_change(
        self, scored_candidates: list[ScoredCandidate[S]]
    ) -> ScoredCandidate[S]:
        """Return the successful candidate with the fewest changes. The lower error breaks a tie."""
        successful = [
            scored for scored in scored_candidates if scored.score.meets_target(self.baseline_score)
        ]
        return min(
            successful or self.select_near_best(scored_candidates),
            key=lambda scored: (
                len(scored.candidate.changes),
                max(scored.score.normalised_error, ERROR_TOLERANCE),
            ),
        )

    def is_sufficient(self, scored: ScoredCandidate[S]) -> bool:
        """Return whether `scored` is good enough that no larger change need be tried."""
        if scored.score.meets_target(self.baseline_score):
            return True
        if isinstance(self.scorer, RecallScorer):
            return scored.score.metric_value > 0.5
        if self._diagnosed_run.is_overfitting:
            return scored.score.loss < self.baseline_score.loss / 2
        if (
            self._diagnosed_run.result.diverging_mask.any()
            and len(self._experiment.run_results) > 1
        ):
            return True  # a larger change would alter what the experiment compares
        # On noisy data, a fit with no residual pattern cannot be improved.
        is_test_reliable = (
            self._diagnosed_run.can_test_residuals
            and len(self._experiment.data.y) >= _MIN_RELIABLE_POINT_COUNT
        )
        return is_test_reliable and not has_residual_pattern(build_run_evidence(scored.results[0]))

    def verify_candidate(self, scored: ScoredCandidate[S]) -> ScoredCandidate[S] | None:
        """Train all runs under the candidate, and return it with the score that the page will show.

        Return None if it overfits, causes the opposite fault, degrades another run or is no better.
        """
        candidate, index = scored.candidate, self._diagnosed_run.index
        if self._causes_overfitting(candidate):
            return None
        run_results = self._runner.train_all_runs(candidate)
        if not run_results or self._causes_opposite_fault(candidate, run_results[index]):
            return None
        pairs = list(zip(self._experiment.run_results, run_results, strict=True))
        if any(
            self._is_other_run_degraded(old, new)
            for old, new in pairs
            if old is not self._diagnosed_run.result
        ):
            return None
        if self.uses_cross_validation:
            first, last = (
                Scorer(DataSplit.TRAINING).score_result(run_results[index], record)
                for record in (0, -1)
            )
            return scored if last.loss < _MAX_LOSS_FRACTION * first.loss else None
        verified = ScoredCandidate(
            candidate, self.scorer.score_result(run_results[index]), [run_results[index]]
        )
        return verified if self._improves_on_baseline(verified) else None

    def _causes_opposite_fault(self, candidate: Candidate[S], run_result: RunResult) -> bool:
        """Return whether the advice on `run_result`, the fixed run, would be to undo the fix."""
        fixed = replace(self._diagnosed_run, result=run_result).drop_test_set()
        if fixed.finding:
            fault = fixed.finding.name
        elif fixed.is_improvable and fixed.is_overfitting:
            fault = Fault.OVERFITTING
        else:
            return False
        return fault in get_opposite_faults(self._diagnosed_run, candidate.changes)

    def _is_other_run_degraded(self, old: RunResult, new: RunResult) -> bool:
        scorer = self._other_runs_scorer
        before, after = scorer.score_result(old), scorer.score_result(new)
        if self._diagnosed_run.is_overfitting and scorer.split == DataSplit.TRAINING:
            # Any fix for overfitting raises the training loss slightly.
            return after.normalised_error > max(MAX_ACCEPTABLE_ERROR, before.normalised_error)
        return after.is_worse_than(before)

    def _causes_overfitting(self, candidate: Candidate[S]) -> bool:
        """Return whether `candidate` worsens the cross-validated fit to a small data set."""
        is_at_risk = (
            self._diagnosed_run.result.evaluation_split == DataSplit.TEST
            and not self.uses_cross_validation
            and len(self._experiment.data.y) < _MIN_RELIABLE_POINT_COUNT
            and self.baseline_score.normalised_error < _MAX_PARTIAL_FIT_ERROR
        )
        if not is_at_risk:
            return False
        old, new = self._baseline_fold_results, self._runner.train_on_folds(candidate.settings)
        scorer = Scorer(DataSplit.VALIDATION)
        return not (old and new) or _compute_mean_score(scorer, new).is_worse_than(
            _compute_mean_score(scorer, old)
        )

    @cached_property
    def _baseline_fold_results(self) -> list[RunResult]:
        return self._runner.train_on_folds(self._experiment.settings)


def _compute_mean_score(
    scorer: Scorer, run_results: Sequence[RunResult], record: int = -1
) -> Score:
    scores = [scorer.score_result(run_result, record) for run_result in run_results]
    return Score(*map(float, np.mean(scores, axis=0)))
