"""The `Topic` interface: the metadata and hooks through which shared code runs a topic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from data.dataset import Dataset
from engine.diagnosis import Fault, Finding
from pages.charts.scene import Scene
from pages.settings.field import NO_SWEEP, PipelineStage, SettingChanges, SharedSettings
from pages.settings.schema import Schema
from pages.settings.sources import TableRequirements

from .reports.metrics import Report, SweepMetric
from .results import ExperimentResult
from .run_config import RunConfig

type ConfigBuilder[S: SharedSettings] = Callable[[S, Dataset], list[RunConfig]]


@dataclass(frozen=True)
class Preset[S: SharedSettings]:
    """A named experiment, with a prediction question and an explanation of its result."""

    name: str
    settings: S
    controls: tuple[str, ...]  # the names of the one or two settings that it is about
    question: str
    explanation: str


@dataclass(frozen=True)
class InjectedFault:
    """A fault that a setting introduces deliberately, and that the rules would misdiagnose."""

    finding: Finding
    run_index: int  # of a run that it affects
    fix_label: str
    changes: SettingChanges


def map_changes_to_run(
    settings: SharedSettings, index: int, changes: SettingChanges
) -> SettingChanges:
    """Return `changes` rewritten to target the run at `index`, where 0 is the main run.

    For a comparison run, they go to its optimizer, learning rate and existing overrides. The
    remaining changes apply to all runs.
    """
    if index == 0:
        return changes
    remaining = dict(changes)
    method = {
        name: remaining.pop(name) for name in ("optimizer", "learning_rate") if name in remaining
    }
    comparisons = list(settings.comparison_runs)
    comparisons[index - 1] = comparisons[index - 1]._replace(**method)
    overrides = tuple(
        override._replace(value=remaining.pop(override.setting_name, override.value))
        if override.run_number == index
        else override
        for override in settings.comparison_overrides
    )
    return remaining | {"comparison_runs": tuple(comparisons), "comparison_overrides": overrides}


@dataclass(frozen=True, eq=False, kw_only=True)
class Topic[S: SharedSettings]:
    """The definition of one topic page: its settings, data, training, output and fixes."""

    slug: str  # the name of its package, its page's file and its URL
    title: str
    short_title: str = ""  # for the navigation, if `title` is long
    icon: str
    question: str
    summary: str  # for the home page
    thumbnail_source: tuple[S, int]  # the settings and panel index of the home page's thumbnail

    # Settings
    schema: Schema[S]
    course: Mapping[str, Preset[S]]  # the core presets in order, by id; the page opens on the first
    more_experiments: Mapping[str, Preset[S]] = field(default_factory=dict)
    # The preset of a link that names no setting, in a lesson or a command. By default, the first.
    bare_link_preset: str = ""
    length_setting: str  # the name of the setting for the run's length
    # For each setting that others depend on: their initial values after it changes.
    dependent_defaults: Mapping[str, Callable[[S], SettingChanges]] = field(default_factory=dict)

    # Rewrites a link's query that uses a removed option.
    migrate_query: Callable[[Mapping[str, str]], Mapping[str, str]] = lambda query: query

    # Data
    generate_dataset: Callable[[S], Dataset]
    table_requirements: TableRequirements
    # Whether a table's target is read as classes or as a number: a key of TARGET_TYPE_LABELS.
    get_target_type: Callable[[S], str] = lambda settings: "auto"
    # Returns values that train well on a table. The keys must be the same for every table.
    suggest_table_settings: Callable[[S, Dataset], SettingChanges]
    stratifies_test_set: bool = True
    # Applied after the split and cached with the data, so it sees only data-stage settings.
    transform_training_set: Callable[[S, Dataset], Dataset] = lambda settings, data: data
    # Returns the data that is trained on, including what the settings add to it.
    get_effective_dataset: Callable[[S, Dataset], Dataset] = lambda settings, data: data

    # Training
    build_configs: ConfigBuilder[S]
    # Builders of the auxiliary runs that a view needs, by view id.
    auxiliary_builders: Mapping[str, ConfigBuilder[S]] = field(default_factory=dict)

    # Results
    # The second argument is the pinned experiment.
    build_scene: Callable[[ExperimentResult[S], ExperimentResult[S] | None], Scene]
    # Whether the chart for these settings can show a pinned run.
    supports_pinned_run: Callable[[S], bool] = lambda settings: True
    build_report: Callable[[ExperimentResult[S]], Report]
    # The metrics that a sweep plots for an experiment. If empty, it plots the final losses.
    compute_sweep_metrics: Callable[[ExperimentResult[S]], Sequence[SweepMetric]] = lambda _: ()
    # Further quantities that a lesson's goals can bound, by key of GOAL_QUANTITIES.
    compute_goal_quantities: Callable[[ExperimentResult[S]], dict[str, float]] = lambda _: {}
    # Returns a Python script that reproduces the run with the given index.
    build_script: Callable[[ExperimentResult[S], int], str]

    # Fixes
    # Whether the lowest loss is known, as for a linear model or a surface. The advice then scores
    # a run by its distance from that loss, and proposes no hidden layer.
    knows_lowest_loss: bool = False
    # An initialisation of the topic's own, if it is likelier to work than a random one.
    suggest_initialisation: Callable[[S], str | None] = lambda settings: None
    # Fixes that use the topic's own settings, for a run with the given fault. They are tried first.
    suggest_fixes: Callable[[S, Fault | None], Sequence[SettingChanges]] = lambda *_: ()
    find_injected_fault: Callable[[ExperimentResult[S]], InjectedFault | None] = lambda _: None
    # The faults that the advice does not report with these settings' view.
    get_omitted_faults: Callable[[S], tuple[Fault, ...]] = lambda settings: ()
    # Converts a fix's changes to this topic's settings, for the run with the given index.
    map_fix_to_settings: Callable[[S, int, SettingChanges], SettingChanges] = map_changes_to_run

    @cached_property
    def presets(self) -> dict[str, Preset[S]]:
        """Return all the presets in order, by id."""
        return {**self.course, **self.more_experiments}

    @cached_property
    def _preset_training_settings(self) -> dict[str, S]:
        """Each preset's settings without those that do not affect training, by id."""
        return {
            name: self.schema.restrict_to_stage(PipelineStage.TRAINING, preset.settings)
            for name, preset in self.presets.items()
        }

    @cached_property
    def initial_settings(self) -> S:
        """Return the resolved settings of a link that names none."""
        preset = self.presets[self.bare_link_preset or self.first_preset_id]
        return self.schema.resolve_settings(preset.settings)

    @property
    def first_preset_id(self) -> str:
        """The id of the preset that the page opens on."""
        return next(iter(self.course))

    def find_matching_preset(self, settings: S) -> str | None:
        """Return the id of the preset that equals `settings` except in display options, or None."""
        training_settings = self.schema.restrict_to_stage(PipelineStage.TRAINING, settings)

        def matches_preset(preset: S) -> bool:
            # A view that has auxiliary runs is part of the experiment, not a display option.
            is_same_view = (
                preset.view == settings.view or preset.view not in self.auxiliary_builders
            )
            return is_same_view and preset.sweep in (settings.sweep, NO_SWEEP)

        matching_names = [
            name
            for name, preset_settings in self._preset_training_settings.items()
            if preset_settings == training_settings and matches_preset(self.presets[name].settings)
        ]
        return self.find_nearest_preset(settings, matching_names) if matching_names else None

    def find_nearest_preset(self, settings: S, candidates: Sequence[str] = ()) -> str:
        """Return the id of the preset with the fewest differences, of `candidates` or of all."""

        def count_differences(name: str) -> int:
            return len(self.schema.diff_settings(self.presets[name].settings, settings))

        return min(candidates or self.presets, key=count_differences)
