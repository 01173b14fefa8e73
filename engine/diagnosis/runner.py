"""Apply the diagnosis rules to a run or a stack of runs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..objective import Objective
from ..problem import Problem
from ..run import Run
from .context import DiagnosisContext
from .domain import find_undefined_point
from .evidence import RunEvidence
from .finding import Fault, Finding
from .fit import detect_overfitting, detect_underfitting
from .imbalance import detect_class_imbalance
from .plateaus import detect_plateau
from .rates import detect_noise_floor, detect_rate_too_high, detect_rate_too_low
from .scales import detect_unscaled_features, detect_unscaled_target
from .units import (
    detect_dead_units,
    detect_exploding_gradients,
    detect_saturated_units,
    detect_small_batches,
    detect_symmetric_start,
    detect_vanishing_gradients,
)

Rule = Callable[[RunEvidence], Finding | None]

MAX_SAMPLED_RUN_COUNT = 7  # of a stack
MAX_STACK_COST = 3_000_000  # runs times rows times parameters


@np.errstate(all="ignore")
def diagnose(
    problem: Objective,
    run: Run,
    held_out: Problem | None = None,
    loss_unit: float = 1.0,
    *,
    is_test: bool = False,
) -> list[Finding]:
    """Return the findings for `run`, the most important first. A healthy run has none.

    Overfitting is detected only with `held_out`, a validation set. If `is_test` marks it as a test
    set, no remedy is tuned on it. Quoted losses are multiplied by `loss_unit`.
    """
    first_context = DiagnosisContext(problem.select_run(0), held_out, loss_unit, is_test)

    def get_run_context(index: int) -> DiagnosisContext:
        if problem.run_count == 1:
            return first_context
        return DiagnosisContext(problem.select_run(index), held_out, loss_unit, is_test)

    run_count = len(run.stop_reasons)
    samples = [
        RunEvidence(get_run_context(index), run, index)
        for index in _select_sample_indices(first_context, run)
    ]
    run_findings = [finding for evidence in samples for finding in _apply_diagnosis_rules(evidence)]
    findings = []
    for fault in Fault:
        matches = [finding for finding in run_findings if finding.name == fault]
        if 2 * len(matches) > len(samples):
            findings.append(
                _summarise_findings(matches, len(samples), run_count)
                if run_count > 1
                else matches[0]
            )
    return findings


def build_median_evidence(problem: Objective, run: Run, loss_unit: float = 1.0) -> RunEvidence:
    """Return the evidence for the run with the median final loss."""
    index = int(np.argsort(run.final_loss, kind="stable")[len(run.final_loss) // 2])
    return RunEvidence(DiagnosisContext(problem.select_run(index), None, loss_unit), run, index)


def _select_sample_indices(context: DiagnosisContext, run: Run) -> list[int]:
    """Return run indices at evenly spaced ranks of the final loss."""
    ranked = np.argsort(run.final_loss, kind="stable")
    max_count = MAX_STACK_COST // (
        max(context.base_objective.n_rows, 1) * context.base_objective.n_params
    )
    odd_count = 2 * (max(3, max_count) // 2) + 1  # so that there is no tie
    count = min(len(ranked), MAX_SAMPLED_RUN_COUNT, odd_count)
    return [int(ranked[int((i + 0.5) * len(ranked) / count)]) for i in range(count)]


def _summarise_findings(matches: list[Finding], sample_count: int, run_count: int) -> Finding:
    typical = matches[len(matches) // 2]
    if sample_count < run_count:
        summary = (
            f"{sample_count} of the {run_count:,} runs were checked, and {len(matches)} have this "
            "fault."
        )
    else:
        summary = f"{len(matches)} of {sample_count} runs show the same fault."
    return replace(typical, message=f"{typical.message} That is one typical run. {summary}")


def _apply_diagnosis_rules(evidence: RunEvidence) -> list[Finding]:
    if undefined := find_undefined_point(evidence):
        return [undefined]
    if not np.isfinite(evidence.losses[0]):  # nothing was trained, so only the data can be at fault
        return _apply_first_matching_rule(evidence, detect_unscaled_features)
    if evidence.has_no_minimum and not (
        evidence.has_diverged and evidence.losses[-1] > evidence.losses[0]
    ):
        return []  # there is no minimum that it failed to reach
    findings = _apply_first_matching_rule(
        evidence, detect_unscaled_features, detect_unscaled_target
    ) + _apply_first_matching_rule(evidence, detect_rate_too_high)
    if evidence.has_diverged:  # its last state says nothing about the model
        return findings
    if evidence.context.sampled_problem and evidence.context.network.hidden:
        findings += _apply_first_matching_rule(
            evidence,
            detect_small_batches,
            detect_symmetric_start,
            detect_saturated_units,
            detect_exploding_gradients,
            detect_vanishing_gradients,
            detect_dead_units,
        )
    findings += _apply_first_matching_rule(evidence, detect_overfitting)
    # These judge by the outcome alone, which any fault above would explain better.
    return findings or _apply_first_matching_rule(
        evidence,
        detect_class_imbalance,
        detect_underfitting,
        detect_noise_floor,
        detect_rate_too_low,
        detect_plateau,
    )


def _apply_first_matching_rule(evidence: RunEvidence, *rules: Rule) -> list[Finding]:
    """Return the finding of the first of `rules` that matches, as a list of at most one."""
    return next(([finding] for rule in rules if (finding := rule(evidence))), [])
