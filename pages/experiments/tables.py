"""Tables as a data source: the user's uploads, and the classic data sets."""

import uuid
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from data import Refusal
from data.columns import (
    ColumnProfile,
    describe_selection,
    guess_columns,
    is_class_column,
    profile_columns,
    select_columns,
)
from data.dataset import Dataset
from data.errors import quote_text
from data.generators.classics import CLASSIC_TABLES, load_classic_table
from data.inference.questions import Question
from engine.formatting import format_count
from pages.settings.sources import USER_SOURCE, TableRequirements

_MAX_DEFAULT_CELL_COUNT = 1_500_000  # the default features must fit in the memory budget


@dataclass(frozen=True)
class TableUpload:
    """The files and parsing options that are needed to read a table again."""

    files: Sequence[tuple[str, bytes]] = field(repr=False)  # (name, content) pairs
    language: str = ""
    answers: Mapping[str, str] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # independent of `answers`

    @property
    def name(self) -> str:
        """Return the file names, joined by "and"."""
        return " and ".join(name for name, _ in self.files)

    @property
    def megabytes(self) -> float:
        """Return the total size of the files."""
        return sum(len(content) for _, content in self.files) / 1e6

    @property
    def is_single_array(self) -> bool:
        """Return whether the upload is one .npy file."""
        return len(self.files) == 1 and self.name.lower().endswith(".npy")


@dataclass(frozen=True)
class Table:
    """A parsed table. Equality uses only `token`, which is random for an upload, and so unique."""

    dataframe: pd.DataFrame = field(compare=False)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    name: str = field(default="", compare=False)
    upload: TableUpload | None = field(default=None, compare=False)
    # A question that blocks parsing. While there is one, `dataframe` is empty.
    pending_question: Question | None = field(default=None, compare=False)

    def is_revision_of(self, other: Table) -> bool:
        """Return whether the column names match, and without a header the table names too."""
        same_columns = list(self.dataframe.columns) == list(other.dataframe.columns)
        return same_columns and (self.name == other.name or self.has_header)

    @property
    def has_header(self) -> bool:
        """Return whether the column names came from the file, and were not generated."""
        return not str(self.dataframe.columns[-1]).startswith("column ")

    @cached_property
    def fingerprint(self) -> str:
        """Return a checksum for links: of the header, or else of the first row."""
        cells = self.dataframe.columns if self.has_header else self.dataframe.iloc[0]
        return f"{zlib.crc32(repr([*map(str, cells)]).encode()):08x}"

    def matches_columns(self, fingerprint: str, columns: Sequence[int]) -> bool:
        """Return whether a link's `columns` refer to this table. Old links lack `fingerprint`."""
        is_wide_enough = max(columns, default=0) < self.dataframe.shape[1]
        return is_wide_enough and fingerprint in ("", self.fingerprint)

    @cached_property
    def megabytes(self) -> float:
        """Return the memory that the data frame and the retained upload use."""
        upload_megabytes = self.upload.megabytes if self.upload else 0
        return int(self.dataframe.memory_usage(deep=True).sum()) / 1e6 + upload_megabytes

    @cached_property
    def profiles(self) -> dict[str, ColumnProfile]:
        """Return the profile of each column, by name."""
        return profile_columns(self.dataframe)

    def get_column_index(self, column: str) -> int:
        """Return the index of the column named `column`. Raise `Refusal` if there is none."""
        names = list(self.dataframe.columns)
        if column not in names:
            name_list = ", ".join(map(quote_text, names))
            raise Refusal(
                f"The table has no column {quote_text(column)}. Its columns are: {name_list}."
            )
        return names.index(column)

    def count_features(self, columns: Sequence[int]) -> int:
        """Return the number of features that `columns` produce after encoding."""
        return sum(
            profile.feature_count
            for i, profile in enumerate(self.profiles.values())
            if i in columns
        )


def resolve_table(source: str, user_table: Table | None) -> Table | None:
    """Return the classic table or `user_table` that `source` names, or else None."""
    if source in CLASSIC_TABLES:
        return Table(load_classic_table(source), source)
    return user_table if source == USER_SOURCE else None


def select_default_columns(
    table: Table, requirements: TableRequirements, target: str | None = None
) -> tuple[int, ...]:
    """Return the indices of the default feature columns, followed by that of the target."""
    if (
        (classic := CLASSIC_TABLES.get(table.token))
        and not target
        and requirements.is_classification is not None
    ):
        *features, target = (
            classic.classification_columns
            if requirements.is_classification
            else classic.regression_columns
        )
    else:
        features, target = guess_columns(
            table.dataframe,
            classify=requirements.is_classification,
            max_features=min(
                requirements.max_feature_count,
                _MAX_DEFAULT_CELL_COUNT // max(1, len(table.dataframe)),
            ),
            min_features=requirements.min_feature_count,
            target=target,
            profiles=table.profiles,
            max_class_count=requirements.max_class_count,
        )
    names = list(table.dataframe.columns)
    return tuple(
        names.index(name) for name in [*features[: requirements.max_feature_count], target]
    )


def replace_target_column(
    table: Table, requirements: TableRequirements, columns: Sequence[int], target: int
) -> tuple[int, ...]:
    """Return `columns` with the column at index `target` as the target.

    If that column was a feature, the old target replaces it, provided that it is a usable feature.
    """
    *features, old_target = columns
    if target not in features:
        return (*features, target)
    swapped = [old_target if index == target else index for index in features]
    if (
        not list(table.profiles.values())[old_target].exclusion_reason
        and table.count_features(swapped) <= requirements.max_feature_count
    ):
        return (*swapped, target)
    features.remove(target)
    with suppress(Refusal):
        guessed = select_default_columns(table, requirements, str(table.dataframe.columns[target]))[
            :-1
        ]
        unused = [index for index in guessed if index not in features]
        features += unused[: max(0, requirements.min_feature_count - len(features))]
    return (*features, target)


def exceeds_table_limits(
    table: Table, columns: Sequence[int], requirements: TableRequirements, other: TableRequirements
) -> bool:
    """Return whether `other` accepts more of `table`'s features or classes than `requirements`."""
    profiles = list(table.profiles.values())
    target = columns[-1] if columns and columns[-1] < len(profiles) else len(profiles) - 1
    feature_count = sum(
        profile.feature_count
        for i, profile in enumerate(profiles)
        if i != target and not profile.exclusion_reason
    )
    has_more_classes = (
        requirements.max_class_count < profiles[target].distinct_count <= other.max_class_count
    )
    has_more_features = requirements.max_feature_count < min(feature_count, other.max_feature_count)
    return has_more_features or (bool(requirements.is_classification) and has_more_classes)


def build_table_dataset(
    table: Table, columns: tuple[int, ...], requirements: TableRequirements
) -> Dataset:
    """Return the data set of `columns`. If they are invalid, raise `Refusal` naming the table."""
    try:
        return _build_dataset(
            table, columns or select_default_columns(table, requirements), requirements
        )
    except Refusal as refusal:
        raise Refusal(
            f"{quote_text(table.name)}: {refusal}" if table.name else str(refusal)
        ) from None


def _build_dataset(
    table: Table, columns: tuple[int, ...], requirements: TableRequirements
) -> Dataset:
    frame = table.dataframe
    *features, target = (str(frame.columns[i]) for i in columns)
    if not requirements.min_feature_count <= len(features) <= requirements.max_feature_count:
        has_too_few = len(features) < requirements.min_feature_count
        expected = format_count(
            requirements.min_feature_count if has_too_few else requirements.max_feature_count,
            "feature",
        )
        raise Refusal(f"This page needs {expected} and a target. Choose them under Data.")
    classify = requirements.is_classification
    if classify is None:
        classify = is_class_column(
            frame[target], table.profiles[target], requirements.max_class_count
        )
    selection = select_columns(
        frame, features, target, classify=classify, max_class_count=requirements.max_class_count
    )
    limit_text = format_count(requirements.max_feature_count, "feature")
    if len(selection.feature_names) > requirements.max_feature_count:
        widest_column = max(features, key=lambda name: table.profiles[name].feature_count)
        raise Refusal(
            f"The labels in {quote_text(widest_column)} make "
            f"{table.profiles[widest_column].feature_count} features, and this page takes "
            f"{limit_text}. Choose another column under Data."
        )
    omission_reason = (
        f"this page takes {limit_text}"
        if len(features) == requirements.max_feature_count
        else "not chosen"
    )
    notes = (
        *describe_selection(table.profiles, features, target, selection, omission_reason),
        *frame.attrs.get("notes", ()),
        *selection.notes,
    )
    return Dataset(
        selection.x,
        selection.y,
        selection.feature_names,
        target,
        selection.class_names,
        notes=notes,
    )
