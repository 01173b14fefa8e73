"""Implement the `TopicRules` of `SettingsState` for a `Topic`, with data from the pipeline."""

from collections.abc import Sequence

from pages.settings.field import SettingChanges, SharedSettings
from pages.settings.state import SettingsState

from . import pipeline
from .errors import USER_ERRORS
from .requests import ExperimentRequest
from .tables import Table, replace_target_column, resolve_table, select_default_columns
from .topic import Topic

type TopicSettingsState[S: SharedSettings] = SettingsState[S, Table]


def create_settings_state[S: SharedSettings](topic: Topic[S]) -> TopicSettingsState[S]:
    """Return a `SettingsState` at the initial settings of `topic`, with no table loaded."""
    return SettingsState(_TopicAdapter(topic))


def accepts_table[S: SharedSettings](topic: Topic[S], table: Table) -> bool:
    """Return whether `topic` can build a data set from `table` with the suggested settings."""
    state = create_settings_state(topic)
    state.load_table(table)
    try:
        pipeline.get_dataset(ExperimentRequest(topic, state.settings, table))
    except USER_ERRORS:
        return False
    return True


class _TopicAdapter[S: SharedSettings]:
    """See `TopicRules` for the contract of each method."""

    def __init__(self, topic: Topic[S]) -> None:
        self._topic = topic
        self.schema, self.initial_settings, self.dependent_defaults = (
            topic.schema,
            topic.initial_settings,
            topic.dependent_defaults,
        )

    def get_table(self, source: str, user_table: Table | None) -> Table | None:
        return resolve_table(source, user_table)

    def list_data_dependent_settings(self) -> list[str]:
        lesson_data = pipeline.get_dataset(ExperimentRequest(self._topic, self.initial_settings))
        return list(self._topic.suggest_table_settings(self.initial_settings, lesson_data))

    def suggest_columns(self, table: Table) -> SettingChanges:
        try:
            return {"columns": select_default_columns(table, self._topic.table_requirements)}
        except USER_ERRORS:
            return {}

    def suggest_settings(self, settings: S, user_table: Table | None) -> SettingChanges:
        try:
            data = pipeline.get_dataset(ExperimentRequest(self._topic, settings, user_table))
        except USER_ERRORS:
            return {}
        return self._topic.suggest_table_settings(settings, data)

    def select_columns(self, table: Table, target: str, current: Sequence[int]) -> tuple[int, ...]:
        requirements, target_index = self._topic.table_requirements, table.get_column_index(target)
        if current:
            return replace_target_column(table, requirements, current, target_index)
        return select_default_columns(table, requirements, target)
