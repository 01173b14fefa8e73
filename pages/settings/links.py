"""Serialisation of an experiment to a URL query, and parsing of such queries.

A link contains every applicable setting under its stable id, so it depends on no label and no
default. A new setting's default must reproduce the results of the links that lack it.
An inapplicable setting with a non-default value is also written, so that a reload preserves it.
A pinned run is one field, which holds a nested query of the settings in which it differs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qsl, urlencode, urlsplit

from pages.text.escaping import truncate_text

from .field import SharedSettings, copy_settings
from .field_types import ChoiceField
from .schema import Schema
from .sources import USER_SOURCE

LINK_VERSION = "1"
MAX_QUESTION_LENGTH = 300
NON_SETTING_FIELDS = ("v", "show", "present", "quiz", "ask", "pin")  # beside the settings
NO_PIN = "none"


class LinkTarget[S: SharedSettings](Protocol):
    """The interface to `resolve_topic_query` of the topic that a link opens."""

    @property
    def schema(self) -> Schema[S]:
        """Return the declarations of the settings."""

    @property
    def initial_settings(self) -> S:
        """Return the settings for a query that names none."""

    @property
    def migrate_query(self) -> Callable[[Mapping[str, str]], Mapping[str, str]]:
        """Return a function that rewrites a query which uses a removed option."""


@dataclass(frozen=True)
class ViewOptions:
    """The presentation options that an instructor sets in a link."""

    controls: tuple[str, ...] | None = None  # the field names that get a control; None is all
    present: bool = False
    quiz: bool = False
    ask: str = ""

    def allows_settings(self, *names: str) -> bool:
        """Return whether the user may change all the settings in `names`."""
        return self.controls is None or set(names) <= set(self.controls)


@dataclass(frozen=True)
class Link[S: SharedSettings]:
    """A parsed link. `notices` are messages for the user about its invalid values."""

    raw_settings: S
    settings: S  # `raw_settings` after `Schema.resolve_settings`
    view_options: ViewOptions
    notices: tuple[str, ...] = ()
    pinned_settings: S | None = None

    def build_query(self, schema: Schema[S]) -> dict[str, str]:
        """Return the URL query that encodes this link."""
        return build_link_query(schema, self.raw_settings, self.view_options, self.pinned_settings)


def build_link_query[S: SharedSettings](
    schema: Schema[S],
    raw_settings: S,
    view_options: ViewOptions | None = None,
    pinned: S | None = None,
) -> dict[str, str]:
    """Return the query that encodes `raw_settings`, `view_options` and the `pinned` settings."""
    query, settings = {"v": LINK_VERSION}, schema.resolve_settings(raw_settings)
    for name, setting in schema.settings.items():
        if setting.applies(settings):
            query[setting.link_id] = setting.field_type.serialise_value(getattr(settings, name))
        elif getattr(raw_settings, name) != getattr(schema.defaults, name):
            query[setting.link_id] = setting.field_type.serialise_value(getattr(raw_settings, name))
    if pinned:
        pin_query = diff_queries(
            build_link_query(schema, pinned), build_link_query(schema, settings)
        )
        query["pin"] = urlencode(pin_query, safe=",:")
    options = view_options or ViewOptions()
    if options.controls is not None:
        query["show"] = ",".join(map(schema.get_link_id, options.controls))
    if options.present:
        query["present"] = "1"
    if options.quiz:
        query["quiz"] = "1"
    if options.ask:
        query["ask"] = options.ask
    return query


def diff_queries(query: Mapping[str, str], base_query: Mapping[str, str]) -> dict[str, str]:
    """Return the fields of `query` that are absent from `base_query`, or differ from it."""
    return {name: text for name, text in query.items() if base_query.get(name) != text}


def build_query_url(base: str, query: Mapping[str, str]) -> str:
    """Return the URL `base` with `query` appended. Commas and colons are not percent-encoded."""
    return f"{base}?{urlencode(query, safe=',:')}"


def split_url(url: str) -> tuple[str, str, dict[str, str]]:
    """Return the part of `url` before its query, its page's slug, and its parsed query."""
    without_fragment, _, _ = url.strip().partition("#")
    base, _, query = without_fragment.partition("?")
    slug = base.rstrip("/").rpartition("/")[2]
    return base, slug, dict(parse_qsl(query, keep_blank_values=True))


def is_local_url(url: str) -> bool:
    """Return whether the host of `url` is local, and so unreachable from other computers."""
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1", "0.0.0.0") or host.startswith("127.")


def parse_link_query[S: SharedSettings](schema: Schema[S], query: Mapping[str, str]) -> Link[S]:
    """Parse `query` without raising: an invalid value yields a notice and the default value."""
    values, notices = {}, []
    if query.get("v", LINK_VERSION) != LINK_VERSION:
        notices.append("This link comes from another version, so it may not open as it was meant.")

    def add_invalid_notice(name: str) -> None:
        setting = schema.settings[name]
        invalid_text = truncate_text(query[setting.link_id], 30)
        notices.append(
            f"The link's “{invalid_text}” cannot be used for {setting.label}: using the default."
        )

    for name, setting in schema.settings.items():
        try:
            if setting.link_id in query:
                values[name] = setting.field_type.parse_text(query[setting.link_id])
        except ValueError:
            add_invalid_notice(name)
    raw_settings = copy_settings(schema.defaults, **values)
    settings = schema.resolve_settings(raw_settings)
    for name, setting in schema.iter_applicable_settings(settings):
        # Replace an option that the other settings disallow with the first allowed one.
        if isinstance(setting.field_type, ChoiceField) and getattr(raw_settings, name) != getattr(
            settings, name
        ):
            raw_settings = copy_settings(
                raw_settings, **{name: setting.field_type.get_allowed_options(settings)[0]}
            )
            if name in values:
                add_invalid_notice(name)

    controls = None
    if "show" in query:
        shown_link_ids = query["show"].split(",")
        controls = tuple(
            name for name in schema.settings if schema.get_link_id(name) in shown_link_ids
        )
    view_options = ViewOptions(
        controls=controls,
        present=query.get("present") == "1",
        quiz=query.get("quiz") == "1",
        ask=query.get("ask", "")[:MAX_QUESTION_LENGTH],
    )
    settings = schema.resolve_settings(raw_settings)
    pinned = None
    if query.get("pin", NO_PIN) != NO_PIN:
        pinned = _parse_pinned_settings(schema, query, settings)
        if not pinned:
            notices.append("The link's pinned run cannot be used, so it is left out.")
    return Link(raw_settings, settings, view_options, tuple(notices), pinned)


def _parse_pinned_settings[S: SharedSettings](
    schema: Schema[S], query: Mapping[str, str], main_settings: S
) -> S | None:
    """Return `main_settings` with the query's "pin" field applied, or None if that is invalid."""
    pin_query = dict(parse_qsl(query["pin"], keep_blank_values=True))
    if not pin_query.keys() <= schema.names_by_link_id.keys():
        return None
    link = parse_link_query(schema, build_link_query(schema, main_settings) | pin_query)
    lacks_table = link.settings.source == USER_SOURCE and main_settings.source != USER_SOURCE
    return None if link.notices or lacks_table else link.settings


def has_known_field[S: SharedSettings](schema: Schema[S], query: Mapping[str, str]) -> bool:
    """Return whether `query` has a setting of `schema`, a view option or a version."""
    return bool(query.keys() & {*NON_SETTING_FIELDS, *schema.names_by_link_id})


def resolve_topic_query[S: SharedSettings](
    topic: LinkTarget[S], query: Mapping[str, str]
) -> Link[S]:
    """Return the parsed `query`, or the topic's initial settings if it has no known field."""
    if has_known_field(topic.schema, query):
        return parse_link_query(topic.schema, topic.migrate_query(query))
    return Link(topic.initial_settings, topic.initial_settings, ViewOptions())
