"""The data sources of a topic, and its requirements for a table."""

from dataclasses import dataclass, replace

from data.columns import DEFAULT_MAX_CLASS_COUNT
from data.generators.classics import CLASSIC_TABLES

from .field_types import ChoiceField, get_option_labels

LESSON_SOURCE = "lesson"
USER_SOURCE = "own"
TABLE_MISMATCH_MESSAGE = (
    "The link was made with a table that has other columns, so the columns and settings are "
    "chosen again for this one. If it is the same file, check how it is read, under Data."
)
FEATURES_LABEL = "Features"  # of the control that chooses a table's features
TARGET_TYPE_LABELS = {"auto": "As its values suggest", "classes": "Classes", "number": "A number"}


@dataclass(frozen=True)
class TableRequirements:
    """The feature counts and target types that a topic accepts."""

    min_feature_count: int = 1
    max_feature_count: int = 1
    is_classification: bool | None = False  # None for a page that takes classes and numbers alike
    max_class_count: int = DEFAULT_MAX_CLASS_COUNT

    def with_target_type(self, target_type: str) -> TableRequirements:
        """Return the requirements for `target_type`, which is a key of `TARGET_TYPE_LABELS`."""
        return (
            self
            if target_type == "auto"
            else replace(self, is_classification=target_type == "classes")
        )


def build_source_field(requirements: TableRequirements) -> ChoiceField:
    """Return the choice of data sources, with the classic tables that suit `requirements`."""
    classics = {
        name: table
        for name, table in CLASSIC_TABLES.items()
        if table.classification_columns or not requirements.is_classification
    }
    return ChoiceField(
        {LESSON_SOURCE: "Built-in", USER_SOURCE: "Your own", **get_option_labels(classics)}
    )
