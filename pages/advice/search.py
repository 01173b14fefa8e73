"""Search for a fix to a failed run. Only a fix that has been verified by training is offered."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data.dataset import DataSplit
from engine.diagnosis import Fault, Finding
from pages.experiments.results import ExperimentResult, execute_runs
from pages.experiments.topic import InjectedFault, Topic
from pages.settings.field import PipelineStage, SettingChanges, SharedSettings

from . import causes, messages
from .candidates import FixProposer, ProposalRound
from .evaluation import CandidateEvaluator, ScoredCandidate
from .run_selection import DiagnosedRun, select_run_to_fix
from .runner import CandidateRunner, TrainFunction

_TITLES = {
    Fault.NOT_UPDATED: "Weights never change",
    Fault.UNDEFINED_LOSS: "Undefined loss",
    Fault.UNDEFINED_GRADIENT: "Undefined gradient",
    Fault.UNSCALED_FEATURES: "Unscaled features",
    Fault.UNSCALED_TARGET: "Unscaled target",
    Fault.RATE_TOO_HIGH: "Learning rate too high",
    Fault.BATCH_TOO_SMALL: "Batch too small",
    Fault.SYMMETRIC_START: "Symmetric initialisation",
    Fault.SATURATED_UNITS: "Saturated units",
    Fault.DEAD_UNITS: "Dead units",
    Fault.EXPLODING_GRADIENTS: "Exploding gradients",
    Fault.VANISHING_GRADIENTS: "Vanishing gradients",
    Fault.OVERFITTING: "Overfitting",
    Fault.CLASS_IMBALANCE: "Class imbalance",
    Fault.RATE_TOO_LOW: "Learning rate too low",
    Fault.UNDERFITTING: "Underfitting",
    Fault.NOISE_FLOOR: "Noise floor",
    Fault.TOO_FEW_STEPS: "Too short a run",
    Fault.STUCK: "Stuck",
    Fault.NO_PATTERN: "No pattern learned",
    Fault.NO_MINIMUM: "No minimum",
}
# With these faults only the remedy can help, so no candidate is trained without one.
_FORMULA_FAULTS = (Fault.UNDEFINED_LOSS, Fault.UNDEFINED_GRADIENT, Fault.NO_MINIMUM)


class Fix(NamedTuple):
    """A verified change of settings, which the page offers as a button."""

    text: str  # the action, and the metric before and after it
    changes: SettingChanges  # of the page's settings


@dataclass(frozen=True)
class Advice:
    """A finding about one run, and its fix if one was found."""

    finding: Finding
    run_label: str  # the label of the run that it is about, if there are several
    fix: Fix | None
    blamed_settings: frozenset[str]  # the page's settings that the finding is about
    attempts_summary: str = ""  # what was tried, if there is no fix

    @property
    def text(self) -> str:
        """The title, the finding's message, and the fix or what was tried, as Markdown."""
        title = _TITLES[self.finding.name]
        if self.run_label:
            title = f"{title} ({self.run_label})"
        note = f"**Fix:** {self.fix.text}" if self.fix else self.attempts_summary
        return f"**{title}.** {self.finding.message} {note}"


@np.errstate(all="ignore")
def compute_advice[S: SharedSettings](
    topic: Topic[S], experiment: ExperimentResult[S], train: TrainFunction = execute_runs
) -> Advice | None:
    """Diagnose `experiment` and search for a fix, training the candidates with `train`.

    Return None if no run has a fault to report.
    """
    if injected_fault := topic.find_injected_fault(experiment):
        return _build_injected_fault_advice(topic, experiment, injected_fault, train)
    if not (diagnosed_run := select_run_to_fix(topic, experiment)):
        return None
    run_label = _get_run_label(experiment, diagnosed_run)
    finding = diagnosed_run.finding
    if finding and finding.name in _FORMULA_FAULTS and not finding.remedies:
        return Advice(finding, run_label, None, frozenset())

    settings = experiment.settings
    runner = CandidateRunner(topic, experiment, diagnosed_run.index, train)
    evaluator = CandidateEvaluator(experiment, diagnosed_run, runner)
    if not (best := _find_fix(topic, settings, diagnosed_run, runner, evaluator)):
        finding = causes.select_cause_without_fix(
            diagnosed_run, [candidate.changes for candidate in runner.screened_candidates]
        )
        if not finding:
            return None
        blamed = _resolve_blamed_settings(topic, settings, diagnosed_run.index, finding, {})
        attempts_summary = messages.describe_failed_candidates(
            topic.schema, settings, [candidate.settings for candidate in runner.screened_candidates]
        )
        if runner.screened_candidates and (validation := diagnosed_run.result.model.validation):
            caveat = messages.describe_small_validation_set(validation.n_rows)
            attempts_summary = f"{attempts_summary} {caveat}".strip()
        return Advice(finding, run_label, None, blamed, attempts_summary)

    changes = best.candidate.changes
    finding = causes.select_cause(diagnosed_run, changes)
    blamed = _resolve_blamed_settings(topic, settings, diagnosed_run.index, finding, changes)
    changed = _resolve_names(topic, settings, diagnosed_run.index, changes)
    result_text = messages.describe_fix_result(
        diagnosed_run, evaluator.scorer, evaluator.baseline_score, best.score
    )
    fix = Fix(
        f"{messages.describe_fix_action(changes)} {result_text}",
        _diff_training_settings(topic, settings, best.candidate.settings),
    )
    return Advice(finding, run_label, fix, blamed or changed)


def _find_fix[S: SharedSettings](
    topic: Topic[S],
    settings: S,
    diagnosed_run: DiagnosedRun,
    runner: CandidateRunner[S],
    evaluator: CandidateEvaluator[S],
) -> ScoredCandidate[S] | None:
    """Return the best fix. It changes the kind of model only if the model is the fault."""
    if not evaluator.has_baseline:
        return None
    run_settings = topic.schema.build_run_settings(settings)[
        diagnosed_run.index if settings.comparison_runs else 0
    ]
    proposer = FixProposer(topic, run_settings, diagnosed_run)
    rounds = (
        proposer.propose_overfitting_fixes()
        if diagnosed_run.is_overfitting
        else proposer.propose_fixes()
    )
    return _search_rounds(rounds, runner, evaluator) or _search_rounds(
        proposer.propose_hidden_layer(), runner, evaluator
    )


def _resolve_blamed_settings[S: SharedSettings](
    topic: Topic[S], settings: S, index: int, finding: Finding, changes: SettingChanges
) -> frozenset[str]:
    """Return the topic's names for the settings that `finding` blames in the run at `index`."""
    names = causes.get_blamed_settings(finding)
    values = causes.get_remedy_changes(finding) | changes
    blamed_changes = {name: values[name] for name in names & values.keys()}
    return _resolve_names(topic, settings, index, blamed_changes) | (names - values.keys())


def _resolve_names[S: SharedSettings](
    topic: Topic[S], settings: S, index: int, changes: SettingChanges
) -> frozenset[str]:
    """Return the topic's names for the settings that `changes` alter in the run at `index`."""
    return frozenset(
        name
        for name, value in topic.map_fix_to_settings(settings, index, changes).items()
        if name in topic.schema.settings and (name in changes or value != getattr(settings, name))
    )


def _search_rounds[S: SharedSettings](
    rounds: Iterator[ProposalRound], runner: CandidateRunner[S], evaluator: CandidateEvaluator[S]
) -> ScoredCandidate[S] | None:
    """Return the first sufficient fix, or else the smallest with nearly the largest gain."""
    partial_fixes: list[ScoredCandidate[S]] = []
    for proposals in rounds:
        screening_results = runner.screen_candidates(
            runner.build_candidates(proposals), evaluator.uses_cross_validation
        )
        if improvements := evaluator.select_improvements(screening_results):
            best = evaluator.select_smallest_change(improvements)
            if not evaluator.is_sufficient(best):
                partial_fixes.append(best)
            elif verified := evaluator.verify_candidate(best):
                return verified
    while partial_fixes:
        best = evaluator.select_near_best(partial_fixes)[0]
        if verified := evaluator.verify_candidate(best):
            return verified
        partial_fixes.remove(best)
    return None


def _build_injected_fault_advice[S: SharedSettings](
    topic: Topic[S],
    experiment: ExperimentResult[S],
    injected_fault: InjectedFault,
    train: TrainFunction,
) -> Advice:
    """Return the advice on a fault that the topic injected on purpose, with its known fix."""
    diagnosed_run = DiagnosedRun(
        injected_fault.run_index,
        experiment.run_results[injected_fault.run_index],
        has_known_minimum=False,
    )
    scorer = diagnosed_run.create_scorer(
        DataSplit.VALIDATION if experiment.main_result.model.validation else DataSplit.TRAINING
    )
    runner, before = (
        CandidateRunner(topic, experiment, injected_fault.run_index, train),
        scorer.score_result(diagnosed_run.result),
    )
    fix = None
    for candidate in runner.build_candidates([injected_fault.changes]):
        results = runner.train_all_runs(candidate)
        if not results:
            continue
        after = scorer.score_result(results[injected_fault.run_index])
        if "loss" in injected_fault.changes:  # two loss functions' values are not comparable
            is_better = after.normalised_error < before.normalised_error
            result_text = messages.describe_accuracy_change(scorer, before, after)
        else:
            is_better = after.loss < before.loss
            result_text = messages.describe_fix_result(diagnosed_run, scorer, before, after)
        if is_better:
            fix = Fix(f"{injected_fault.fix_label}. {result_text}", injected_fault.changes)
    return Advice(
        injected_fault.finding,
        _get_run_label(experiment, diagnosed_run),
        fix,
        frozenset(injected_fault.changes),
    )


def _get_run_label[S: SharedSettings](
    experiment: ExperimentResult[S], diagnosed_run: DiagnosedRun
) -> str:
    return diagnosed_run.result.label if len(experiment.run_results) > 1 else ""


def _diff_training_settings[S: SharedSettings](topic: Topic[S], old: S, new: S) -> SettingChanges:
    """Return the settings of `new` that differ from `old`, except display-only ones."""
    settings = topic.schema.settings
    differences = topic.schema.diff_settings(old, new).items()
    return {
        name: value for name, value in differences if settings[name].stage <= PipelineStage.TRAINING
    }
