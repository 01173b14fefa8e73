"""Propose fixes in rounds, ordered from the smallest change to the largest.

The proposals of one round differ only in a number, so they train as one vectorised stack.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from engine.diagnosis import Fault, Remedy
from engine.diagnosis.finding import round_down_to_one_digit
from engine.diagnosis.plateaus import find_start_in_best_basin
from engine.diagnosis.remedies import choose_initialisation, widen_layers
from engine.initialisations import INITIALISATIONS
from engine.network import Network
from pages.experiments.topic import Topic
from pages.settings.field import SettingChanges, SharedSettings, copy_settings, has_learning_rate

from .causes import convert_remedy
from .run_selection import DiagnosedRun

ProposalRound = list[SettingChanges]

# 1 and 3 times each power of ten.
_RATE_GRID = [float(f"{digit}e{power}") for power in range(-30, 6) for digit in (1, 3)]
_MAX_RATE_FACTOR = 35  # candidate rates lie within this factor of the reference rate
_ADAM_RATES = (0.003, 0.01, 0.03, 0.1)
_L2_STRENGTHS = (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_DROPOUT_RATES = (0.1, 0.3, 0.5)
_ACTIVATIONS = ("tanh", "leaky_relu")
_LBFGS: SettingChanges = {"optimizer": "lbfgs"}
_STANDARDISE: SettingChanges = {"standardise": True}
_PATIENCE_FRACTION = 0.1  # of the run's length
_SUFFICIENT_STEP_COUNT = 2000  # the run length that the last proposals use
# The rules infer these from the end of the run alone, so their remedies are unreliable.
_TENTATIVE_FAULTS = (Fault.RATE_TOO_HIGH, Fault.RATE_TOO_LOW, Fault.STUCK)


@dataclass(frozen=True)
class FixProposer[S: SharedSettings]:
    """Generates rounds of setting changes that may fix `diagnosed_run`."""

    topic: Topic[S]
    run_settings: S  # the diagnosed run's settings, as if it were the only run
    diagnosed_run: DiagnosedRun

    def propose_overfitting_fixes(self) -> Iterator[ProposalRound]:
        """Yield rounds of early stopping, L2, shorter runs, dropout, and L2 with new weights."""
        if self.diagnosed_run.result.model.validation:
            yield [{"patience": math.ceil(_PATIENCE_FRACTION * self._run_length)}]
        l2_proposals: ProposalRound = [
            {"l2": strength} for strength in _L2_STRENGTHS if strength > self.run_settings.l2
        ]
        yield l2_proposals
        yield [self._scale_run_length(1 / 3), self._scale_run_length(1 / 10)]
        yield [{"dropout": rate} for rate in _DROPOUT_RATES if rate > self.run_settings.dropout]
        yield [self._propose_initialisation({}) | changes for changes in l2_proposals]

    def propose_fixes(self) -> Iterator[ProposalRound]:
        """Yield rounds for any fault except overfitting, beginning with the rules' remedies."""
        finding = self.diagnosed_run.finding
        remedies = (
            [self._build_remedy_changes(remedy) for remedy in finding.remedies] if finding else []
        )
        remedy_changes = remedies[0] if remedies else {}
        if self.diagnosed_run.has_known_minimum or (finding and finding.name == Fault.NOISE_FLOOR):
            yield from ([remedy] for remedy in remedies)  # their values come from theory
        for changes in self.topic.suggest_fixes(
            self.run_settings, finding.name if finding else None
        ):
            yield [changes]
        yield from self._propose_less_regularisation()
        rate = remedy_changes.get("learning_rate", self.run_settings.learning_rate)
        # Each round sets these itself.
        per_round_settings = ("learning_rate", "learning_rate_changes", self.topic.length_setting)
        remedy_changes = {
            name: value for name, value in remedy_changes.items() if name not in per_round_settings
        }
        if (
            finding
            and finding.name in _TENTATIVE_FAULTS
            and not self.diagnosed_run.has_known_minimum
        ):
            remedy_changes, rate = (
                {},
                self.run_settings.learning_rate if "optimizer" in remedy_changes else rate,
            )
        if "initialisation" in remedy_changes or (
            "hidden_sizes" in remedy_changes
            and self.run_settings.initialisation not in INITIALISATIONS
        ):
            remedy_changes |= self._propose_initialisation(remedy_changes)

        single_changes = [{name: value} for name, value in remedy_changes.items()]
        # The experiment may have a network with the rule's activation already.
        activation_variants = [
            remedy_changes | {"activation": name}
            for name in _ACTIVATIONS
            if "activation" in remedy_changes
        ]
        for changes in (*single_changes, remedy_changes, *activation_variants):
            yield self._expand_learning_rates(changes, rate)
        if not finding or finding.name == Fault.STUCK:  # the run may only be too short
            yield from (
                [self._scale_run_length(factor)]
                for factor in (3, 10, 100)
                if self._is_length_factor_allowed(factor)
            )
        for additional_changes in self._list_additional_changes(remedy_changes):
            yield self._expand_learning_rates(remedy_changes | additional_changes, rate)

    def propose_hidden_layer(self) -> Iterator[ProposalRound]:
        """Yield the rounds that turn a linear model into a network, for when no other fix helps."""
        if (
            not self.diagnosed_run.is_linear_model
            or self.diagnosed_run.has_known_minimum
            or self.diagnosed_run.is_overfitting
        ):
            return
        if not self.diagnosed_run.finding or self.diagnosed_run.has_residual_pattern:
            for changes in self._propose_more_units({}):
                yield self._expand_learning_rates(changes, self.run_settings.learning_rate)

    def _propose_less_regularisation(self) -> Iterator[ProposalRound]:
        settings = self.run_settings
        if settings.patience:
            yield [
                {
                    "patience": max(
                        2 * settings.patience, math.ceil(_PATIENCE_FRACTION * self._run_length)
                    )
                }
            ]
        if settings.dropout:
            yield [{"dropout": dropout} for dropout in (0.1, 0.0) if dropout < settings.dropout]
        for name, strength in (("l1", settings.l1), ("l2", settings.l2)):
            if strength:
                yield [
                    {name: round_down_to_one_digit(strength / factor)} for factor in (10, 100, 1000)
                ]

    def _is_length_factor_allowed(self, factor: int) -> bool:
        """Return whether to scale the run length by `factor`. Only a short run may exceed 10."""
        return (
            factor <= 10
            or factor * self.diagnosed_run.result.config.step_count <= _SUFFICIENT_STEP_COUNT
        )

    def _list_additional_changes(self, remedy_changes: SettingChanges) -> list[SettingChanges]:
        """Return the changes to add to `remedy_changes` if those are not sufficient."""
        longer, far_longer = self._scale_run_length(3), self._scale_run_length(10)
        optimizer, sufficient_length = (
            self._robust_optimizer_changes,
            self._sufficient_length_changes,
        )
        if self.diagnosed_run.has_known_minimum:
            evidence = self.diagnosed_run.evidence
            start_changes = (
                _STANDARDISE
                if evidence.context.sampled_problem
                else {"point": find_start_in_best_basin(evidence)}
            )
            return [longer, far_longer, optimizer, _LBFGS, start_changes, optimizer | far_longer]
        initialisation = self._propose_initialisation(remedy_changes)
        keeps_shape = self.diagnosed_run.is_linear_model and "hidden_sizes" not in remedy_changes
        wider = [] if keeps_shape else self._propose_more_units(remedy_changes)
        return [
            longer,
            optimizer,
            initialisation,
            optimizer | initialisation,
            far_longer,
            *(
                [] if self.run_settings.dropout else [_LBFGS, _LBFGS | far_longer]
            ),  # L-BFGS does not support dropout
            *wider[:1],
            optimizer | sufficient_length,
            optimizer | _STANDARDISE,
            *wider[1:2],
            optimizer | initialisation | sufficient_length,
            *wider[2:],
        ]

    def _propose_more_units(self, remedy_changes: SettingChanges) -> list[SettingChanges]:
        """Return a wider network alone, with another optimizer, and with every other change."""
        wider: SettingChanges = {"hidden_sizes": widen_layers(self._network.hidden)}
        if (
            self.run_settings.initialisation not in INITIALISATIONS
            or self.diagnosed_run.is_linear_model
        ):
            wider |= self._propose_initialisation(
                remedy_changes | wider
            )  # the current one is specific to the current network
        with_optimizer = self._robust_optimizer_changes | wider
        initialisation = self._propose_initialisation(remedy_changes | wider | _STANDARDISE)
        return [
            wider,
            with_optimizer,
            with_optimizer | _STANDARDISE | self._sufficient_length_changes | initialisation,
        ]

    @property
    def _robust_optimizer_changes(self) -> SettingChanges:
        return {"optimizer": "adam" if has_learning_rate(self.run_settings.optimizer) else "lbfgs"}

    @property
    def _sufficient_length_changes(self) -> SettingChanges:
        return self._scale_run_length(
            math.ceil(_SUFFICIENT_STEP_COUNT / self.diagnosed_run.result.config.step_count)
        )

    def _propose_initialisation(self, changes: SettingChanges) -> SettingChanges:
        """Return the changes that select an initialisation for the network after `changes`."""
        hidden = changes.get("hidden_sizes", self._network.hidden)
        default_initialisation = choose_initialisation(
            hidden, changes.get("activation", self._network.activation)
        )
        topic_changes = {
            name: value for name, value in changes.items() if name in self.topic.schema.settings
        }
        initialisation = (
            self.topic.suggest_initialisation(copy_settings(self.run_settings, **topic_changes))
            or default_initialisation
        )
        # Reset the settings that would override the new initialisation.
        scale_reset = (
            {"init_scale": 1.0}
            if initialisation in INITIALISATIONS and self.run_settings.init_scale != 1
            else {}
        )
        values_reset = {"initial_values": ()} if self.run_settings.initial_values else {}
        return {"initialisation": initialisation, **scale_reset, **values_reset}

    def _expand_learning_rates(
        self, changes: SettingChanges, reference_rate: float
    ) -> ProposalRound:
        """Return `changes` combined with each learning rate around `reference_rate`.

        The closest rates come first, because a round over budget is truncated from the end.
        """
        optimizer = changes.get("optimizer", self.run_settings.optimizer)
        if not has_learning_rate(optimizer):
            return [changes]
        if "optimizer" in changes and optimizer == "adam":
            rates, reference_rate = list(_ADAM_RATES), 0.02
        else:
            max_rate = min(reference_rate * _MAX_RATE_FACTOR, max(1, reference_rate))
            rates = [
                rate for rate in _RATE_GRID if reference_rate / _MAX_RATE_FACTOR < rate <= max_rate
            ]
        rates.sort(key=lambda rate: abs(math.log(rate / reference_rate)))
        keeps_rate = [changes] if optimizer == self.run_settings.optimizer else []
        return [*keeps_rate, *(changes | self._build_rate_changes(rate) for rate in rates)]

    def _build_rate_changes(self, rate: float) -> SettingChanges:
        return (
            {"learning_rate": rate, "learning_rate_changes": ()}
            if self.run_settings.learning_rate_changes
            else {"learning_rate": rate}
        )

    def _build_remedy_changes(self, remedy: Remedy) -> SettingChanges:
        changes = convert_remedy(remedy)
        if steps := changes.pop("steps", None):
            # An epoch, or a comparison run's step, is a multiple of what the control shows.
            changes |= self._scale_run_length(steps / self.diagnosed_run.result.config.step_count)
        return changes | self._build_rate_changes(remedy.rate) if remedy.rate else changes

    def _scale_run_length(self, factor: float) -> SettingChanges:
        return {self.topic.length_setting: max(1, round(factor * self._run_length))}

    @property
    def _network(self) -> Network:
        return self.diagnosed_run.result.model.problem.network

    @property
    def _run_length(self) -> int:
        return int(getattr(self.run_settings, self.topic.length_setting))
