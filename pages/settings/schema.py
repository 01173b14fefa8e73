"""The schema of a topic's settings: their applicability, pipeline stages and sweep parameters."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any

from data.errors import quote_text
from engine.formatting import format_number
from pages.text.escaping import truncate_text

from .field import (
    NO_SWEEP,
    ControlGroup,
    PipelineStage,
    RunOverride,
    Setting,
    SettingChanges,
    SharedSettings,
    copy_settings,
)
from .field_types import (
    ChoiceField,
    FieldType,
    LayersField,
    ListField,
    NumberField,
    get_option_labels,
)

DEFAULT_LAYER_WIDTH = 4  # of a new hidden layer, if there is no previous one to copy


@dataclass(frozen=True)
class SweepParameter:
    """A numeric quantity that a sweep can vary. This base class maps directly to one setting."""

    setting_name: str  # of the field that it changes, not the link id
    setting: Setting
    label: str
    field_type: NumberField

    def is_applicable(self, settings: SharedSettings) -> bool:
        """Return whether the parameter can be swept with `settings`."""
        return self.setting.applies(settings)

    def get_value(self, settings: SharedSettings) -> float:
        """Return the parameter's value in `settings`."""
        return self.field_type.clamp_value(getattr(settings, self.setting_name))

    def build_changes(self, value: float, settings: SharedSettings) -> SettingChanges:
        """Return the changes to `settings` that set the parameter to `value`."""
        return {self.setting_name: value}

    def format_value(self, settings: SharedSettings) -> str:
        """Return the parameter's value in `settings` as text for display."""
        value = self.get_value(settings)
        return format_number(value, 6) if value else self.field_type.format_value(value)


class WidthSweepParameter(SweepParameter):
    """The units of the widest hidden layer. The other layers keep their proportions."""

    def is_applicable(self, settings: SharedSettings) -> bool:
        """Return whether the setting applies and there is a hidden layer."""
        return super().is_applicable(settings) and bool(settings.hidden_sizes)

    def get_value(self, settings: SharedSettings) -> float:
        """Return the width of the widest hidden layer."""
        return max(settings.hidden_sizes)

    def build_changes(self, value: float, settings: SharedSettings) -> SettingChanges:
        """Return the changes that scale all hidden layers so that the widest has `value` units."""
        return {
            self.setting_name: tuple(
                max(1, round(value * width / max(settings.hidden_sizes)))
                for width in settings.hidden_sizes
            )
        }

    def format_value(self, settings: SharedSettings) -> str:
        """Return the common width of the hidden layers, or all the widths if they differ."""
        return (
            str(settings.hidden_sizes[0])
            if len(set(settings.hidden_sizes)) == 1
            else self.setting.field_type.serialise_value(settings.hidden_sizes)
        )


class DepthSweepParameter(SweepParameter):
    """The number of hidden layers. An added layer has the width of the last one."""

    def get_value(self, settings: SharedSettings) -> float:
        """Return the number of hidden layers."""
        return len(settings.hidden_sizes)

    def build_changes(self, value: float, settings: SharedSettings) -> SettingChanges:
        """Return the changes that truncate or extend the hidden layers to a count of `value`."""
        depth, last = int(value), settings.hidden_sizes[-1:] or (DEFAULT_LAYER_WIDTH,)
        return {self.setting_name: (settings.hidden_sizes + last * depth)[:depth]}


def build_sweep_parameters(settings: Mapping[str, Setting]) -> dict[str, SweepParameter]:
    """Return a sweep parameter for each number that affects data or training, by link id."""
    parameters: dict[str, SweepParameter] = {}
    for name, setting in settings.items():
        if setting.stage > PipelineStage.TRAINING:
            continue
        match field_type := setting.field_type:
            case NumberField():
                parameters[setting.link_id] = SweepParameter(
                    name, setting, setting.label, field_type
                )
            case LayersField():
                depth_field = NumberField(0, field_type.max_count, step=1, is_integer=True)
                parameters[setting.link_id] = WidthSweepParameter(
                    name, setting, "Units", replace(field_type.item_type, step=None)
                )
                parameters["layers"] = DepthSweepParameter(
                    name, setting, setting.label, depth_field
                )
    return parameters


@dataclass(frozen=True)
class OverrideField(FieldType):
    """A `RunOverride`, serialised as in 2:momentum:0.5. `Schema` supplies `settings`."""

    settings: Mapping[str, Setting] = field(default_factory=dict)

    def parse_text(self, text: str) -> RunOverride:
        """Parse an override. Raise `ValueError` if it is malformed or not one of `settings`."""
        run_text, _, rest = text.partition(":")
        link_id, _, value = rest.partition(":")
        name = _index_by_link_id(self.settings).get(link_id)
        if name is None:
            raise ValueError(f"A comparison run cannot differ in {quote_text(link_id)}.")
        run_number = NumberField(1, 99, is_integer=True).parse_text(run_text)
        return RunOverride(int(run_number), name, self.settings[name].field_type.parse_text(value))

    def serialise_value(self, value: RunOverride) -> str:
        """Return the run number, link id and serialised value, joined by colons."""
        setting = self.settings[value.setting_name]
        value_text = setting.field_type.serialise_value(value.value)
        return f"{value.run_number}:{setting.link_id}:{value_text}"

    def format_value(self, value: RunOverride) -> str:
        """Return the setting's label and its formatted value."""
        setting = self.settings[value.setting_name]
        return f"{setting.label} = {setting.field_type.format_value(value.value)}"


class Schema[S: SharedSettings]:
    """The declarations of a settings class.

    `settings` and `comparable_settings` are keyed by field name. `names_by_link_id` and
    `sweep_parameters` are keyed by link id.
    """

    def __init__(self, defaults: S) -> None:
        self.defaults = defaults
        declared: dict[str, Setting] = {}
        for declaration in fields(defaults):
            name, setting = declaration.name, declaration.metadata["setting"]
            declared[name] = replace(setting, link_id=setting.link_id or name)
        indices = {name: index for index, name in enumerate(declared)}

        def get_sort_key(name: str) -> tuple[bool, float]:
            """Sort the sweep's settings last, because they depend on all the others."""
            setting = declared[name]
            index = (
                indices.get(setting.before, len(indices)) - 0.5 if setting.before else indices[name]
            )
            return setting.group == ControlGroup.SWEEP, index

        self.settings = {name: declared[name] for name in sorted(declared, key=get_sort_key)}
        self.names_by_link_id = _index_by_link_id(self.settings)
        if len(self.names_by_link_id) < len(self.settings):
            raise ValueError(f"Two settings of {type(defaults).__module__} have the same link_id.")
        self.sweep_parameters = build_sweep_parameters(self.settings)
        self.settings["sweep"] = _add_sweep_options(self.sweep_parameters, self.settings["sweep"])
        self.comparable_settings = {
            name: setting for name, setting in self.settings.items() if setting.comparable
        }
        override_field = OverrideField(self.comparable_settings)
        for name, setting in self.settings.items():
            list_type = setting.field_type
            if isinstance(list_type, ListField) and isinstance(list_type.item_type, OverrideField):
                list_type = replace(list_type, item_type=override_field)
                self.settings[name] = replace(setting, field_type=list_type)

    def get_link_id(self, name: str) -> str:
        """Return the link id of the setting whose field is called `name`."""
        return self.settings[name].link_id

    def sort_overrides(self, overrides: Iterable[RunOverride]) -> tuple[RunOverride, ...]:
        """Return `overrides` in the order that links use: by run, and then by link id."""
        return tuple(
            sorted(
                overrides,
                key=lambda item: item._replace(setting_name=self.get_link_id(item.setting_name)),
            )
        )

    def iter_applicable_settings(self, values: S) -> Iterator[tuple[str, Setting]]:
        """Yield the name and declaration of each setting that applies to `values`."""
        return (
            (name, setting) for name, setting in self.settings.items() if setting.applies(values)
        )

    def is_available(self, name: str, values: S) -> bool:
        """Return whether the setting `name` applies to `values`, and offers its value there."""
        setting = self.settings[name]
        return setting.applies(values) and (
            not isinstance(setting.field_type, ChoiceField)
            or getattr(values, name) in setting.field_type.get_allowed_options(values)
        )

    def resolve_settings(self, values: S) -> S:
        """Return `values` with inapplicable settings at their defaults, so they have no effect.

        An option that the other settings disallow is replaced with its field's fallback.
        """
        for name, setting in self.settings.items():
            value = raw_value = getattr(values, name)
            if not setting.applies(values):
                value = getattr(self.defaults, name)
            elif isinstance(
                setting.field_type, ChoiceField
            ) and not setting.field_type.is_option_allowed(values, value):
                value = (
                    setting.field_type.fallback or setting.field_type.get_allowed_options(values)[0]
                )
            if value != raw_value:
                values = copy_settings(values, **{name: value})
        return values

    def build_run_settings(self, values: S) -> list[S]:
        """Return standalone settings for the main run, and then for each comparison run."""
        run_settings = []
        for index, method in enumerate(values.methods):
            changes: SettingChanges = {
                **method._asdict(),
                "comparison_runs": (),
                "comparison_overrides": (),
            }
            if index > 0:
                changes["learning_rate_changes"] = ()  # they apply only to the main run
            changes |= {
                override.setting_name: override.value
                for override in values.comparison_overrides
                if override.run_number == index
            }
            declared = {name: value for name, value in changes.items() if name in self.settings}
            run_settings.append(self.resolve_settings(copy_settings(values, **declared)))
        return run_settings

    def restrict_to_stage(self, stage: PipelineStage, values: S) -> S:
        """Return `values` with the settings of all stages after `stage` at their defaults."""
        changes = {
            name: default
            for name, setting in self.settings.items()
            if setting.stage > stage
            and getattr(values, name) != (default := getattr(self.defaults, name))
        }
        return copy_settings(values, **changes) if changes else values

    def diff_settings(self, old: S, new: S) -> SettingChanges:
        """Return the changes that turn `old` into `new`, whatever inapplicable settings hold."""
        return {
            name: getattr(new, name)
            for name, setting in self.iter_applicable_settings(new)
            if not setting.applies(old) or getattr(old, name) != getattr(new, name)
        }

    def describe_side_effects(self, old: S, new: S, explicit_names: Collection[str]) -> list[str]:
        """Return a "label → value" text for each changed control not in `explicit_names`."""
        return [
            f"{setting.label} → "
            f"{truncate_text(setting.field_type.format_value(getattr(new, name)), 30)}"
            for name, setting in self.iter_applicable_settings(new)
            if name not in explicit_names
            and (setting.group != ControlGroup.ELSEWHERE or setting.scope)
            and setting.applies(old)
            and getattr(old, name) != getattr(new, name)
        ]


def _index_by_link_id(settings: Mapping[str, Setting]) -> dict[str, str]:
    return {setting.link_id: name for name, setting in settings.items()}


def _add_sweep_options(parameters: Mapping[str, SweepParameter], sweep: Setting) -> Setting:
    """Return the `sweep` setting with an option for each of `parameters`."""
    assert isinstance(sweep.field_type, ChoiceField)
    field_type = replace(
        sweep.field_type,
        options={**sweep.field_type.options, **get_option_labels(parameters)},
        is_option_allowed=lambda settings, option: (
            option == NO_SWEEP or parameters[option].is_applicable(settings)
        ),
    )
    return replace(sweep, field_type=field_type)


def get_schema[S: SharedSettings](values: S) -> Schema[S]:
    """Return the cached schema of the class of `values`."""
    return _get_cached_schema(type(values))  # type: ignore[arg-type]


@cache
def _get_cached_schema(settings_class: type) -> Schema[Any]:
    return Schema(settings_class())
