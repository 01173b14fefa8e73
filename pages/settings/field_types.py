"""The value types of settings, with their parsing, serialisation and display formats.

Links store the serialised text, so its format must never change.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from data.errors import quote_text
from engine.formatting import format_number


def get_option_labels(registry: Mapping[str, Any]) -> dict[str, str]:
    """Return the label of each entry of `registry` by its id, as options for a `ChoiceField`."""
    return {name: entry.label for name, entry in registry.items()}


class FieldType(ABC):
    """The base class of a setting's value type."""

    @abstractmethod
    def parse_text(self, text: str) -> Any:
        """Parse a serialised value. Raise `ValueError`, with a message for the user, if invalid."""

    def serialise_value(self, value: Any) -> str:
        """Return `value` as the text that links store."""
        return str(value)

    def format_value(self, value: Any) -> str:
        """Return `value` as text for display."""
        return self.serialise_value(value) or "none"


@dataclass(frozen=True)
class NumberField(FieldType):
    """A number from `low` to `high`. Its slider covers only `slider_range`, if that is given."""

    low: float
    high: float
    step: float | None = None  # None makes the slider logarithmic
    slider_range: tuple[float, float] | None = None
    is_integer: bool = False
    zero_label: str | None = None  # the label for 0, if 0 has a special meaning
    zero_is_largest: bool = False  # e.g. batch size 0, which means all points
    is_ordered: bool = True  # False if adjacent values are unrelated, as seeds are

    def parse_text(self, text: str) -> float:
        """Parse a number. Raise `ValueError` if it is malformed or out of range."""
        try:
            value = int(text) if self.is_integer else float(text)
        except ValueError:
            expected = "whole numbers" if self.is_integer else "numbers"
            if not text:
                raise ValueError("A number is missing.") from None
            raise ValueError(f"{quote_text(text)} cannot be read: use {expected}.") from None
        if not self.low <= value <= self.high:
            raise ValueError(f"{quote_text(text)} is not from {self.low:g} to {self.high:g}.")
        return value

    def clamp_value(self, value: float) -> float:
        """Return `value` limited to the allowed range, and truncated if `is_integer`."""
        clamped = min(max(value, self.low), self.high)
        return int(clamped) if self.is_integer else float(clamped)

    def get_sort_key(self, value: float) -> float:
        """Return `value`, or infinity for 0 if `zero_is_largest`."""
        return math.inf if value == 0 and self.zero_is_largest else value

    def serialise_value(self, value: float) -> str:
        """Return the shortest exact text for `value`, without a trailing ".0"."""
        return repr(int(value) if self.is_integer else float(value)).removesuffix(".0")

    def format_value(self, value: float) -> str:
        """Return `value` rounded for display, or `zero_label` for 0."""
        if value == 0 and self.zero_label:
            return self.zero_label
        return f"{value:,.0f}" if self.is_integer else format_number(value, 5)


@dataclass(frozen=True)
class BooleanField(FieldType):
    """A boolean, serialised as 0 or 1."""

    def parse_text(self, text: str) -> bool:
        """Parse "0" or "1". Raise `ValueError` for any other text."""
        if text not in ("0", "1"):
            raise ValueError(f"{quote_text(text)} is neither 0 nor 1.")
        return text == "1"

    def serialise_value(self, value: bool) -> str:
        """Return "1" or "0"."""
        return str(int(value))

    def format_value(self, value: bool) -> str:
        """Return "on" or "off"."""
        return "on" if value else "off"


@dataclass(frozen=True)
class ChoiceField(FieldType):
    """One key of `options`, which maps stable ids to labels."""

    options: Mapping[str, str]
    is_option_allowed: Callable[[Any, str], bool] = lambda settings, option: True
    fallback: str | None = None  # replaces a disallowed option; None means the first allowed one
    get_thumbnail_url: Callable[[str], str] | None = None  # maps an option to its image URL

    def parse_text(self, text: str) -> str:
        """Return `text`. Raise `ValueError` if it is not a key of `options`."""
        if text not in self.options:
            raise ValueError(f"{quote_text(text)} is not one of the choices.")
        return text

    def format_value(self, value: str) -> str:
        """Return the label of the option `value`."""
        return self.options[value]

    def get_allowed_options(self, settings: Any) -> list[str]:
        """Return the ids of the options that `settings` allow."""
        return [option for option in self.options if self.is_option_allowed(settings, option)]


@dataclass(frozen=True)
class TextField(FieldType):
    """A string of at most `max_length` characters."""

    max_length: int

    def parse_text(self, text: str) -> str:
        """Return `text`. Raise `ValueError` if it is longer than `max_length`."""
        if len(text) > self.max_length:
            raise ValueError(f"Use up to {self.max_length} characters.")
        return text


@dataclass(frozen=True)
class ListField(FieldType):
    """A tuple of `min_count` to `max_count` values of `item_type`."""

    item_type: FieldType
    max_count: int
    min_count: int = 0
    separator: str = ","

    def parse_text(self, text: str) -> tuple[Any, ...]:
        """Parse the items. Raise `ValueError` for an invalid item or item count."""
        parts = text.split(self.separator) if text.strip() else []
        if not self.min_count <= len(parts) <= self.max_count:
            raise ValueError(f"Give from {self.min_count} to {self.max_count} entries.")
        return tuple(self.item_type.parse_text(part.strip()) for part in parts)

    def serialise_value(self, value: tuple[Any, ...]) -> str:
        """Return the serialised items, joined by `separator`."""
        return self.separator.join(map(self.item_type.serialise_value, value))

    def format_value(self, value: tuple[Any, ...]) -> str:
        """Return the formatted items joined by commas, or "none"."""
        return ", ".join(map(self.item_type.format_value, value)) or "none"


@dataclass(frozen=True)
class RangeField(ListField):
    """A pair of bounds, or an empty tuple for the default range."""

    max_count: int = 2

    def parse_text(self, text: str) -> tuple[float, ...]:
        """Parse two bounds or none. Raise `ValueError` for a single bound."""
        bounds = super().parse_text(text)
        if len(bounds) == 1:
            raise ValueError("Give both ends of the range.")
        return bounds

    def format_value(self, value: tuple[float, ...]) -> str:
        """Return the bounds joined by "to", or a label for the default range."""
        return " to ".join(map(self.item_type.format_value, value)) or "the usual one"


@dataclass(frozen=True)
class SubsetField(ListField):
    """A tuple of distinct options of a `ChoiceField`."""

    item_type: ChoiceField

    def parse_text(self, text: str) -> tuple[str, ...]:
        """Parse the options, and remove duplicates while preserving order."""
        return tuple(dict.fromkeys(super().parse_text(text)))


@dataclass(frozen=True)
class LayersField(ListField):
    """The widths of hidden layers: 8-8-2, or "none"."""

    item_type: NumberField
    separator: str = "-"

    def parse_text(self, text: str) -> tuple[int, ...]:
        """Parse the layer widths, where "none" means no hidden layer."""
        return super().parse_text("" if text == "none" else text)

    def serialise_value(self, value: tuple[int, ...]) -> str:
        """Return the widths joined by hyphens, or "none"."""
        return super().serialise_value(value) or "none"

    def format_value(self, value: tuple[int, ...]) -> str:
        """Return text such as "8-8-2 units", or "none"."""
        return f"{self.serialise_value(value)} units" if value else "none"


@dataclass(frozen=True)
class RecordField(FieldType):
    """A named tuple with a type for each field, serialised as in adam:0.1:0."""

    record_class: Callable[..., NamedTuple]
    field_types: tuple[FieldType, ...]

    def parse_text(self, text: str) -> NamedTuple:
        """Parse a `record_class`. Raise `ValueError` for an invalid field or field count."""
        parts = text.split(":")
        if len(parts) != len(self.field_types):
            raise ValueError(f"Each entry needs {len(self.field_types)} parts.")
        return self.record_class(
            *(
                field_type.parse_text(part)
                for field_type, part in zip(self.field_types, parts, strict=True)
            )
        )

    def serialise_value(self, value: tuple[Any, ...]) -> str:
        """Return the serialised fields, joined by colons."""
        return ":".join(
            field_type.serialise_value(item)
            for field_type, item in zip(self.field_types, value, strict=True)
        )

    def format_value(self, value: tuple[Any, ...]) -> str:
        """Return the formatted fields, joined by slashes."""
        return " / ".join(
            field_type.format_value(item)
            for field_type, item in zip(self.field_types, value, strict=True)
        )
