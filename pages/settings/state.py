"""A session's settings for one topic, including inapplicable ones. Independent of Streamlit."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol

from .field import SettingChanges, SharedSettings, copy_settings
from .schema import Schema
from .sources import LESSON_SOURCE, USER_SOURCE


class TableIdentity(Protocol):
    """The interface of a table to `SettingsState`."""

    @property
    def token(self) -> str:
        """Return an id that is unique to this copy of the table."""

    @property
    def fingerprint(self) -> str:
        """Return the checksum by which links identify the table."""

    def matches_columns(self, fingerprint: str, columns: Sequence[int]) -> bool:
        """Return whether a link's `fingerprint` and `columns` refer to this table."""


class TopicRules[S: SharedSettings, T: TableIdentity](Protocol):
    """The interface of a topic to `SettingsState`: its settings, and suggestions for a table."""

    @property
    def schema(self) -> Schema[S]:
        """Return the declarations of the settings."""

    @property
    def initial_settings(self) -> S:
        """Return the settings of a page that is opened without a query."""

    @property
    def dependent_defaults(self) -> Mapping[str, Callable[[S], SettingChanges]]:
        """Return, by controlling setting, a function that gives its dependents' initial values."""

    def get_table(self, source: str, user_table: T | None) -> T | None:
        """Return the table that `source` names, or None if it names none."""

    def list_data_dependent_settings(self) -> list[str]:
        """Return the names of the settings that `suggest_settings` sets."""

    def suggest_columns(self, table: T) -> SettingChanges:
        """Return a value for `columns`, or no changes if `table` has no usable columns."""

    def suggest_settings(self, settings: S, user_table: T | None) -> SettingChanges:
        """Return values that suit the data of `settings`, or no changes if the data is invalid."""

    def select_columns(self, table: T, target: str, current: Sequence[int]) -> tuple[int, ...]:
        """Return columns that predict `target`, with the `current` features if there are any.

        Raise `Refusal` if `table` has no such column, or no features for it.
        """


class SettingsState[S: SharedSettings, T: TableIdentity]:
    """The user's settings and table. An inapplicable setting keeps its value in `raw_settings`.

    Some settings depend on a controlling one: the start point on the surface, the learning rate on
    the table. They are saved per surface and per table, and restored when the user returns to it.
    """

    def __init__(self, rules: TopicRules[S, T]) -> None:
        self._rules = rules
        self.raw_settings: S = rules.initial_settings
        self.table: T | None = None  # the user's table
        # The settings that others depend on.
        self._controlling_names = tuple(
            dict.fromkeys(("source", "columns", *rules.dependent_defaults))
        )
        self._last_settings_by_context: dict[Hashable, S] = {}
        self._scoped_values: dict[Hashable, Any] = {}  # by the keys of `_get_scope_keys`
        self._unmatched_links: dict[str, S] = {}  # by the fingerprint of the table that each needs
        self._user_set_names: set[str] = set()  # since the source changed; new columns keep them

    @property
    def settings(self) -> S:
        """Return the effective settings, with inapplicable ones at their defaults."""
        return self._rules.schema.resolve_settings(self.raw_settings)

    @property
    def is_awaiting_table(self) -> bool:
        """Return whether the settings need a user's table, and none is loaded."""
        return self.settings.source == USER_SOURCE and self.table is None

    @property
    def has_mismatched_table(self) -> bool:
        """Return whether the settings need a user's table other than the loaded one."""
        table = self.table
        return (
            table is not None
            and self.raw_settings.source == USER_SOURCE
            and not self.matches_table(table)
        )

    def matches_table(self, table: T) -> bool:
        """Return whether the chosen columns were chosen in `table`, or in a copy of it."""
        return table.matches_columns(self.raw_settings.table_id, self.raw_settings.columns)

    def replace_settings(self, raw_settings: S) -> None:
        """Replace all the settings, as for a link or a preset."""
        self.set_values(**vars(raw_settings))

    def set_values(self, **changes: Any) -> None:
        """Apply `changes` without updating the settings that depend on them."""
        self._store_settings(copy_settings(self.raw_settings, **changes))
        self._user_set_names |= changes.keys()

    def apply_changes(self, changes: SettingChanges) -> None:
        """Apply `changes`, and update the settings that depend on them.

        The update is atomic, so the call can be retried if its task is cancelled.
        """
        new = copy_settings(self.raw_settings, **changes)
        for controlling_name in self._controlling_names:
            if controlling_name in changes and changes[controlling_name] != getattr(
                self.raw_settings, controlling_name
            ):
                new = copy_settings(
                    self._apply_dependents(controlling_name, new, self.table), **changes
                )
        self._store_settings(copy_settings(self._apply_scopes(new, self.table), **changes))
        self._user_set_names = (
            set() if "source" in changes else self._user_set_names | changes.keys()
        )

    def load_table(self, table: T) -> None:
        """Switch to `table` with suggested settings, or with those of a link that needs it."""
        if self.is_awaiting_table and self.matches_table(table):
            self.table = table
            return
        if self.is_awaiting_table or self.has_mismatched_table:
            self._unmatched_links[self.raw_settings.table_id] = self.raw_settings
        if link_settings := self._unmatched_links.pop(table.fingerprint, None):
            self._store_settings(link_settings)
            self.table = table
            return
        new = self._apply_dependents(
            "source", copy_settings(self.raw_settings, source=USER_SOURCE), table
        )
        self._store_settings(self._apply_scopes(new, table))
        self.table, self._user_set_names = table, set()

    def update_table(self, table: T) -> None:
        """Switch to a revision of the table. Suggest settings only if the old one was unusable."""
        was_usable = self._suggest_for_table(self.raw_settings, self.table)
        new = copy_settings(self.raw_settings, table_id=table.fingerprint)
        if not was_usable:
            if "columns" not in self._user_set_names:
                new = copy_settings(new, **self._rules.suggest_columns(table))
            new = copy_settings(
                new,
                **self._exclude_user_set_settings(self._suggest_for_table(new, table)),
            )
        self._store_settings(new)
        self.table = table

    def replace_table(self, corrected: T) -> None:
        """Use a corrected copy of the table, with the same settings."""
        if self.raw_settings.table_id:
            self.raw_settings = copy_settings(self.raw_settings, table_id=corrected.fingerprint)
        self.table = corrected

    def select_target(self, name: str, keep_settings: bool) -> None:
        """Make column `name` the target. Suggest features and settings unless `keep_settings`."""
        settings = self.settings
        table = self._rules.get_table(settings.source, self.table)
        assert table is not None
        if keep_settings:
            self.set_values(columns=self._rules.select_columns(table, name, settings.columns))
        else:
            self.apply_changes({"columns": self._rules.select_columns(table, name, ())})

    def unload_table(self) -> None:
        """Remove the user's table, and switch to the lesson's data if the table was in use."""
        if self.table and self.raw_settings.source == USER_SOURCE:
            self.apply_changes({"source": LESSON_SOURCE})
        self.table = None

    def _store_settings(self, new: S) -> None:
        """Save the current settings under their context and scope keys, then switch to `new`."""
        for controlling_name in () if self.has_mismatched_table else self._controlling_names:
            self._last_settings_by_context[
                self._get_context_key(controlling_name, self.raw_settings, self.table)
            ] = self.raw_settings
        for name, key in self._get_scope_keys(self.raw_settings, self.table).items():
            self._scoped_values[key] = getattr(self.raw_settings, name)
        self.raw_settings = new

    def _get_scope_keys(self, raw_settings: S, user_table: T | None) -> dict[str, Hashable]:
        """Return the key of the current scope of each setting that has a `SettingScope`."""
        task_key = tuple(
            self._get_context_key(controlling_name, raw_settings, user_table)
            for controlling_name in self._controlling_names
        )
        return {
            name: (
                name,
                scope.is_per_task and task_key,
                *(getattr(raw_settings, scope_name) for scope_name in scope.setting_names),
            )
            for name, setting in self._rules.schema.settings.items()
            if (scope := setting.scope)
        }

    def _apply_scopes(self, new: S, user_table: T | None) -> S:
        """Return `new`, with the remembered value of each setting whose scope it changes."""
        schema, old_keys = self._rules.schema, self._get_scope_keys(self.raw_settings, self.table)
        for name, key in self._get_scope_keys(new, user_table).items():
            if key != old_keys[name] and (scope := schema.settings[name].scope):
                initial_value = getattr(schema.defaults if scope.is_per_task else new, name)
                new = copy_settings(new, **{name: self._scoped_values.get(key) or initial_value})
        return new

    def _get_context_key(
        self, controlling_name: str, raw_settings: S, user_table: T | None
    ) -> Hashable:
        """Return a key for a controlling setting's value, whose meaning depends on the table."""
        source = raw_settings.source
        table = user_table.token if user_table and source == USER_SOURCE else source
        return controlling_name, getattr(raw_settings, controlling_name), table

    def _apply_dependents(self, controlling_name: str, new: S, user_table: T | None) -> S:
        """Return `new` with the dependents of `controlling_name` restored, or else suggested."""
        dependents = self._rules.dependent_defaults
        suggested = dependents[controlling_name](new) if controlling_name in dependents else {}
        if controlling_name == "source":
            suggested |= self._suggest_for_source(new, user_table)
        elif controlling_name == "columns":
            suggested |= self._exclude_user_set_settings(self._suggest_for_table(new, user_table))
        if last_seen := self._last_settings_by_context.get(
            self._get_context_key(controlling_name, new, user_table)
        ):
            suggested = {name: getattr(last_seen, name) for name in suggested}
        return copy_settings(new, **suggested)

    def _exclude_user_set_settings(self, changes: SettingChanges) -> SettingChanges:
        return {name: value for name, value in changes.items() if name not in self._user_set_names}

    def _suggest_for_source(self, new: S, user_table: T | None) -> SettingChanges:
        """Return the columns, table id and data-dependent settings for the source of `new`."""
        rules = self._rules
        names = ("columns", *rules.list_data_dependent_settings())
        suggested = {name: getattr(rules.initial_settings, name) for name in names}
        suggested["table_id"] = (
            user_table.fingerprint if user_table and new.source == USER_SOURCE else ""
        )
        if table := rules.get_table(new.source, user_table):
            suggested |= rules.suggest_columns(table)
            suggested |= self._suggest_for_table(copy_settings(new, **suggested), user_table)
        return suggested

    def _suggest_for_table(self, new: S, user_table: T | None) -> SettingChanges:
        """Return suggested settings, or none for unusable columns, which the page then reports."""
        return self._rules.suggest_settings(self._rules.schema.resolve_settings(new), user_table)
