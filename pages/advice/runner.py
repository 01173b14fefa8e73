"""Train candidate fixes within a time budget."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pages.experiments.cost_estimation import estimate_cost, estimate_cost_with_data
from pages.experiments.results import ExperimentResult, RunResult
from pages.experiments.run_config import RunConfig
from pages.experiments.topic import Topic
from pages.experiments.vectorisation import RunStacker
from pages.runtime.config import get_budget
from pages.settings.common import COORDINATE_FIELD
from pages.settings.field import SettingChanges, SharedSettings, copy_settings
from pages.settings.field_types import NumberField

TrainFunction = Callable[[Sequence[RunConfig]], tuple[RunResult, ...]]

SCREENING_SEED_COUNT = 3  # seeds trained per run when candidates are screened
FOLD_COUNT = 3
_MAX_VERIFICATION_COUNT = 4
_MAX_RUN_BUDGET_FRACTION = 0.25  # a fix may exceed it only if the run was already slow
_MAX_ROUND_FRACTION = 0.3  # of the search budget, for a round of several candidates
_SEARCH_COST_FACTOR = 8  # the search budget, as a multiple of the experiment's cost
_MIN_SEARCH_BUDGET_FRACTION = 0.5  # of the time budget


@dataclass(frozen=True, eq=False)
class Candidate[S: SharedSettings]:
    """A proposed fix that the topic can apply, with the resulting settings and run configs."""

    changes: SettingChanges  # only those that alter the settings
    settings: S
    configs: list[RunConfig]


class CandidateRunner[S: SharedSettings]:
    """Builds and trains the candidates for the run at `index`.

    The budget counts estimated cost, not elapsed time, so advice is the same on every machine.
    """

    def __init__(
        self, topic: Topic[S], experiment: ExperimentResult[S], index: int, train: TrainFunction
    ) -> None:
        self._topic, self._experiment, self._index, self._train = topic, experiment, index, train
        self._original_seconds = estimate_cost(
            [result.config for result in experiment.run_results]
        ).seconds
        max_seconds = get_budget().seconds
        self._search_budget_seconds = min(
            max_seconds,
            max(
                _MIN_SEARCH_BUDGET_FRACTION * max_seconds,
                _SEARCH_COST_FACTOR * self._original_seconds,
            ),
        )
        self._remaining_seconds = self._search_budget_seconds
        self._remaining_verification_count = _MAX_VERIFICATION_COUNT
        self._seen_settings: set[Hashable] = {experiment.settings}
        self.screened_candidates: list[Candidate[S]] = []

    def build_candidates(self, proposals: Sequence[SettingChanges]) -> list[Candidate[S]]:
        """Return a candidate for each proposal that is new, applicable and within the budget."""
        candidates = []
        for changes in proposals:
            changes = {name: self._clamp_value(name, value) for name, value in changes.items()}
            new_settings = self._apply_changes(changes)
            if new_settings is None or new_settings in self._seen_settings:
                continue
            self._seen_settings.add(new_settings)
            configs = self._topic.build_configs(new_settings, self._experiment.data)
            if len(configs) == len(self._experiment.run_results) and self._is_within_budget(
                new_settings, configs
            ):
                candidates.append(
                    Candidate(
                        self._filter_effective_changes(changes, new_settings), new_settings, configs
                    )
                )
        return candidates

    def screen_candidates(
        self, candidates: list[Candidate[S]], cross_validates: bool
    ) -> dict[Candidate[S], list[RunResult]]:
        """Train the diagnosed run under each candidate, once per fold if `cross_validates`.

        Candidates are dropped from the end until the round is within the budget.
        """
        configs = {
            candidate: self._build_screening_configs(candidate, cross_validates)
            for candidate in candidates
        }
        while configs:
            all_configs = [
                config for candidate_configs in configs.values() for config in candidate_configs
            ]
            max_seconds = (
                _MAX_ROUND_FRACTION * self._search_budget_seconds if len(configs) > 1 else np.inf
            )
            if results := self._train_stacked(all_configs, max_seconds):
                self.screened_candidates += configs
                return {
                    candidate: [results[config] for config in candidate_configs]
                    for candidate, candidate_configs in configs.items()
                }
            configs.popitem()
        return {}

    def screen_other_runs(
        self, candidates: list[Candidate[S]]
    ) -> dict[Candidate[S], list[RunResult]]:
        """Train the other runs under each candidate. Return an empty dict if over budget."""
        configs = {
            candidate: [
                _reduce_for_screening(config)
                for i, config in enumerate(candidate.configs)
                if i != self._index
            ]
            for candidate in candidates
        }
        all_configs = [
            config for candidate_configs in configs.values() for config in candidate_configs
        ]
        results = self._train_stacked(
            all_configs, _MAX_ROUND_FRACTION * self._search_budget_seconds
        )
        return {
            candidate: [results[config] for config in candidate_configs]
            for candidate, candidate_configs in configs.items()
            if results
        }

    def train_on_folds(self, settings: S) -> list[RunResult]:
        """Return the diagnosed run's result on each fold, or an empty list if over budget."""
        return list(self._train_stacked(self._build_fold_configs(settings)).values())

    def train_all_runs(self, candidate: Candidate[S]) -> tuple[RunResult, ...]:
        """Train all runs as the page would. Return () after `_MAX_VERIFICATION_COUNT` calls."""
        if not self._remaining_verification_count:
            return ()
        self._remaining_verification_count -= 1
        configs = [_record_only_endpoints(config) for config in candidate.configs]
        configs[self._index] = candidate.configs[self._index]  # the rules need its records
        return self._train(configs)

    def _build_screening_configs(
        self, candidate: Candidate[S], cross_validates: bool
    ) -> list[RunConfig]:
        if cross_validates:
            return self._build_fold_configs(candidate.settings)
        return [_reduce_for_screening(candidate.configs[self._index])]

    def _build_fold_configs(self, settings: S) -> list[RunConfig]:
        return [
            _reduce_for_screening(self._topic.build_configs(settings, fold)[self._index])
            for fold in self._experiment.data.build_folds(FOLD_COUNT)
        ]

    def _train_stacked(
        self, configs: list[RunConfig], max_seconds: float = np.inf
    ) -> dict[RunConfig, RunResult]:
        """Train `configs` in vectorised stacks. Return an empty dict if they are over budget."""
        stacks = RunStacker(configs).build_stacks(configs)
        merged_configs = [stack.merged_config for stack in stacks]
        cost = estimate_cost_with_data(self._experiment.data, merged_configs)
        if (
            cost.seconds > min(max_seconds, self._remaining_seconds)
            or cost.compute_budget_fraction(get_budget()) > 1
        ):
            return {}
        self._remaining_seconds -= cost.seconds
        results: dict[RunConfig, RunResult] = {}
        for stack, result in zip(stacks, self._train(merged_configs), strict=True):
            results |= stack.split_results(result)
        return results

    def _clamp_value(self, name: str, value: Any) -> Any:
        if name == "point":
            return tuple(map(COORDINATE_FIELD.clamp_value, value))
        setting = self._topic.schema.settings.get(name)
        return (
            setting.field_type.clamp_value(value)
            if setting and isinstance(setting.field_type, NumberField)
            else value
        )

    def _apply_changes(self, changes: SettingChanges) -> S | None:
        """Return the changed settings, or None if a changed setting is unknown or inapplicable."""
        schema, old_settings = self._topic.schema, self._experiment.settings
        topic_changes = self._topic.map_fix_to_settings(old_settings, self._index, changes)
        if not topic_changes.keys() <= schema.settings.keys():
            return None
        new_settings = copy_settings(old_settings, **topic_changes)
        changed_names = [
            name
            for name in topic_changes
            if getattr(new_settings, name) != getattr(old_settings, name)
        ]
        all_apply = all(schema.is_available(name, new_settings) for name in changed_names)
        return schema.resolve_settings(new_settings) if all_apply else None

    def _filter_effective_changes(self, changes: SettingChanges, new_settings: S) -> SettingChanges:
        """Return the entries of `changes` that have an effect on `new_settings`."""

        def omit_change(name: str) -> SettingChanges:
            return {key: value for key, value in changes.items() if key != name}

        differences = self._topic.schema.diff_settings(self._experiment.settings, new_settings)
        return {
            name: value
            for name, value in changes.items()
            if name in differences or self._apply_changes(omit_change(name)) != new_settings
        }

    def _is_within_budget(self, new_settings: S, configs: list[RunConfig]) -> bool:
        data, build_auxiliary_configs = (
            self._experiment.data,
            self._topic.auxiliary_builders.get(new_settings.view),
        )
        max_seconds = max(
            _MAX_RUN_BUDGET_FRACTION * get_budget().seconds, 1.5 * self._original_seconds
        )
        costs = [
            estimate_cost_with_data(data, config_group)
            for config_group in (
                configs,
                build_auxiliary_configs(new_settings, data) if build_auxiliary_configs else [],
            )
        ]
        return costs[0].seconds <= max_seconds and all(
            cost.compute_budget_fraction(get_budget()) <= 1 for cost in costs
        )


def _record_only_endpoints(config: RunConfig) -> RunConfig:
    """Return a copy of `config` that records only the first and the last step."""
    return replace(config, recorded_steps=np.array([0, config.step_count]), record_terms=())


def _reduce_for_screening(config: RunConfig) -> RunConfig:
    """Return `config` with at most `SCREENING_SEED_COUNT` seeds and only its endpoints recorded."""
    model = config.model
    if model.seed_count > SCREENING_SEED_COUNT:
        model = replace(
            model,
            create_initial_params=lambda: config.model.create_initial_params()[
                :SCREENING_SEED_COUNT
            ],
            seed_count=SCREENING_SEED_COUNT,
        )
    return _record_only_endpoints(replace(config, model=model))
