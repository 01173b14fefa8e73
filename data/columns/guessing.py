"""Heuristics for a table's default target and feature columns."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from ..errors import Refusal, quote_text
from . import names
from .linear_fit import LinearFitScorer
from .profiles import ColumnProfile, ColumnType, profile_columns
from .selection import DEFAULT_MAX_CLASS_COUNT
from .values import ensure_row_numbers, split_numbers_and_text

LOW_R2, HIGH_R2 = 0.25, 0.5
SMALL_R2_MARGIN, LARGE_R2_MARGIN = 0.02, 0.1
MAX_DISCRETE_VALUE_COUNT = 10
MIN_ROWS_PER_CLASS = 5  # on average, for integers to count as classes
MAX_PAIRED_COLUMN_COUNT = 10  # all pairs of these columns are scored


def guess_columns(
    frame: pd.DataFrame,
    *,
    classify: bool | None,
    max_features: int,
    min_features: int = 1,
    target: str | None = None,
    profiles: dict[str, ColumnProfile] | None = None,
    max_class_count: int = DEFAULT_MAX_CLASS_COUNT,
) -> tuple[list[str], str]:
    """Return the default (features, target). Raise `Refusal` if the table has no usable choice.

    `min_features` and `max_features` count features after one-hot encoding. `profiles` avoids
    profiling `frame` again. If `classify` is None, the target may be categorical or numeric.
    """
    if len(frame) < 2:
        raise Refusal("The table needs at least 2 rows of data.")
    if len(frame.columns) < 2:
        raise Refusal("The table needs at least 2 columns: a feature and a target.")
    guesser = _ColumnGuesser(
        ensure_row_numbers(frame), profiles or profile_columns(frame), max_class_count
    )
    target = target or guesser.choose_target(classify)
    guesser.classify = guesser.has_classes(target) if classify is None else classify
    if features := guesser.choose_features(target, min_features, max_features):
        return features, target
    other = next(name for name in guesser.profiles if name != target)
    reason = guesser.profiles[other].exclusion_reason or "too many labels for this page"
    raise Refusal(
        f"Only {quote_text(target)} can be trained on, and not {quote_text(other)} ({reason}). "
        "A feature needs a column of numbers, dates or a few labels."
    )


def is_class_column(column: pd.Series, profile: ColumnProfile, max_count: int) -> bool:
    """Return whether `column` has labels, or at most `max_count` often repeated integers."""
    if profile.column_type != ColumnType.NUMBERS:
        return profile.column_type == ColumnType.LABELS
    numbers = split_numbers_and_text(column)[0].dropna()
    has_few_values = profile.distinct_count <= min(
        max_count, max(2, len(numbers) / MIN_ROWS_PER_CLASS)
    )
    return has_few_values and bool((numbers % 1 == 0).all())


class _ColumnGuesser:
    """Ranks a table's columns by their names, profiles and linear fits."""

    def __init__(
        self, frame: pd.DataFrame, profiles: dict[str, ColumnProfile], max_class_count: int
    ) -> None:
        self._frame, self._max_class_count = frame, max_class_count
        self.classify = False
        self.profiles = profiles
        self._scorer = LinearFitScorer(frame, self.profiles)

    def has_classes(self, name: str) -> bool:
        """Return whether column `name` can be a classification target."""
        return is_class_column(self._frame[name], self.profiles[name], self._max_class_count)

    def choose_target(self, classify: bool | None) -> str:
        """Return the table's likeliest target if the page can use it, or else the next best."""
        candidates = [name for name in self.profiles if self._may_be_target(name)]
        preferred = self._choose_any_target(candidates) if candidates else None
        if classify is None and preferred:
            return preferred
        is_usable = self._has_valid_class_count if classify else self._is_numeric
        if preferred and is_usable(preferred):
            return preferred
        # Fall back to an excluded column, so that its problem is reported.
        fallbacks = [name for name, profile in self.profiles.items() if not profile.is_identifier]
        usable = [*filter(is_usable, candidates)] or [*filter(is_usable, fallbacks)]
        if classify:
            return (
                self._choose_class_target(usable) if usable else (fallbacks or [*self.profiles])[-1]
            )
        # If every column is a row counter, as in y = x + 1, treat the counters as data.
        if usable := usable or [
            name for name in self._list_usable_columns(ColumnType.NUMBERS) if not fallbacks
        ]:
            return self._choose_numeric_target(usable)
        raise Refusal(
            "No column holds numbers to predict. Remove any units, such as kg, from the cells, "
            "or use a page that classifies."
        )

    def _choose_any_target(self, candidates: list[str]) -> str:
        """Choose a target by name, else labels that the numbers predict, else the last column."""
        if named := self._find_named_target(candidates):
            return named
        numbers, last = [*filter(self._is_numeric, candidates)], candidates[-1]
        outcomes = [name for name in candidates if names.is_outcome_name(name)]
        if outcomes and (self.has_classes(outcomes[-1]) or not numbers):
            return outcomes[-1]
        if not outcomes:
            if last not in numbers:
                return self._choose_class_target([*filter(self.has_classes, candidates)])
            if self.profiles[last].distinct_count == 2:
                return last
            for name in reversed(self._list_usable_columns(ColumnType.LABELS)):
                r2 = self._scorer.compute_r2(
                    name, self._list_usable_columns(ColumnType.NUMBERS), classify=True
                )
                if r2 >= HIGH_R2 and not self.has_classes(last) and len(numbers) > 1:
                    return name
        return self._choose_numeric_target(numbers)

    def _choose_numeric_target(self, candidates: list[str]) -> str:
        """Return the last candidate, by convention, unless a name or R² indicates another."""
        if named := self._find_named_target(candidates):
            return named
        last = candidates[-1]
        if names.is_outcome_name(last) or len(candidates) == 1:
            return last

        r2 = self._scorer.compute_r2_by_column(
            candidates, self._list_usable_columns(ColumnType.LABELS)
        )
        outcomes = [name for name in candidates if names.is_outcome_name(name)]
        outcome = max(outcomes, key=r2.__getitem__, default=None)
        if outcome and r2[outcome] >= r2[last] - SMALL_R2_MARGIN:
            return outcome
        better = [name for name in candidates if r2[name] > r2[last] + SMALL_R2_MARGIN]
        best = max(better, key=r2.__getitem__, default=last)
        if r2[best] < HIGH_R2:
            return last
        if candidates[0] in better and self._has_few_distinct_values(
            last
        ) > self._has_few_distinct_values(candidates[0]):
            return candidates[0]
        if r2[last] < LOW_R2:
            return best
        # Redundant features also predict each other, so a high R² alone does not mark a target.
        rest = self._scorer.compute_r2_by_column([name for name in candidates if name != best], [])
        is_far_better = r2[best] > r2[last] + LARGE_R2_MARGIN and len(candidates) > 2
        return best if is_far_better and max(rest.values()) < LOW_R2 else last

    def _choose_class_target(self, candidates: list[str]) -> str:
        """Choose a class column by name, else by R² with a prior for the last column and text."""
        if named := self._find_named_target(candidates):
            return named
        if outcomes := [name for name in candidates if names.is_outcome_name(name)]:
            return outcomes[-1]
        predictors = [
            other
            for other in self._list_usable_columns(ColumnType.NUMBERS)
            if other not in candidates
        ]

        def compute_target_score(name: str) -> float:
            is_last, is_text = name == self._frame.columns[-1], not self._is_numeric(name)
            prior = LOW_R2 * is_last + SMALL_R2_MARGIN * is_text
            return self._scorer.compute_r2(name, predictors, classify=True) + prior

        return max(reversed(candidates), key=compute_target_score)

    def _is_numeric(self, name: str) -> bool:
        return self.profiles[name].column_type == ColumnType.NUMBERS

    def _has_valid_class_count(self, name: str) -> bool:
        """Return whether the distinct count is a valid class count. All-unique values are not."""
        max_count = min(self._max_class_count, max(2, len(self._frame) - 1))
        return 2 <= self.profiles[name].distinct_count <= max_count

    def choose_features(self, target: str, min_count: int, max_count: int) -> list[str]:
        """Return the columns that best predict `target`, in table order."""
        numbers, labels, dates = (
            [name for name in self._list_usable_columns(column_type) if name != target]
            for column_type in (ColumnType.NUMBERS, ColumnType.LABELS, ColumnType.DATES)
        )
        chosen = self._select_best_features((numbers or dates) + labels, target, max_count)
        # One or two features are plotted as axes, so prefer numeric columns to binary labels.
        if max_count <= min(2, len(numbers)) and not set(chosen) <= set(numbers):
            numeric_features = self._select_best_features(numbers, target, max_count)
            numeric_r2, mixed_r2 = (
                self._compute_r2(target, predictors) for predictors in (numeric_features, chosen)
            )
            if numeric_r2 >= min(LOW_R2, mixed_r2 - LARGE_R2_MARGIN):
                chosen = numeric_features
        chosen = self._limit_dropped_rows(chosen, target, min_count)
        # Pad to `min_count` with excluded columns: each is used, or its problem is reported.
        fallbacks = [
            name
            for name, profile in self.profiles.items()
            if profile.column_type == ColumnType.NUMBERS
        ]
        fallbacks.sort(key=lambda name: not self.profiles[name].is_correctable)
        unused = [name for name in (*dates, *fallbacks) if name not in (*chosen, target)]
        chosen += unused[: max(0, min_count - len(chosen))]
        return [name for name in self.profiles if name in chosen]

    def _list_usable_columns(self, column_type: ColumnType) -> list[str]:
        return [
            name
            for name, profile in self.profiles.items()
            if profile.column_type == column_type and not profile.exclusion_reason
        ]

    def _may_be_target(self, name: str) -> bool:
        """Return whether `name` is a candidate. One with a bad cell is, so the cell is reported."""
        profile = self.profiles[name]
        is_named = names.is_target_name(name) or names.is_outcome_name(name)
        is_counter = profile.is_identifier and not (is_named and not profile.exclusion_reason)
        if is_counter or profile.column_type == ColumnType.DATES:
            return False
        return (
            not profile.exclusion_reason
            or profile.is_correctable
            or (is_named and profile.has_text_cells)
        )

    def _find_named_target(self, candidates: list[str]) -> str | None:
        is_coordinate = "z" in self._frame.columns  # as y is, in "x, y, z"
        named = [
            name
            for name in candidates
            if names.is_target_name(name) and not (is_coordinate and name == "y")
        ]
        return named[-1] if named else None

    def _has_few_distinct_values(self, name: str) -> bool:
        return self.profiles[name].distinct_count <= min(
            MAX_DISCRETE_VALUE_COUNT, len(self._frame) / 3
        )

    def _select_best_features(
        self, candidates: list[str], target: str, max_count: int
    ) -> list[str]:
        """Return at most `max_count` of `candidates` that best predict `target`."""
        if max_count <= 2:
            candidates = [name for name in candidates if self.profiles[name].feature_count == 1]
        ranked = self._rank_features(candidates, target)
        if max_count == 2 and len(ranked) > 2:  # The best two need not include the best one.
            pairs = combinations(ranked[:MAX_PAIRED_COLUMN_COUNT], 2)
            return list(max(pairs, key=lambda pair: self._compute_r2(target, pair)))
        return self._limit_feature_count(ranked, max_count)

    def _rank_features(self, candidates: list[str], target: str) -> list[str]:
        """Return the best single predictor, then the others by the R² that they add to it."""
        if len(candidates) < 2:
            return candidates
        first = max(candidates, key=lambda name: self._compute_r2(target, [name]))
        rest = [name for name in candidates if name != first]
        return [first, *sorted(rest, key=lambda name: -self._compute_r2(target, [first, name]))]

    def _compute_r2(self, target: str, predictors: Sequence[str]) -> float:
        if self.classify and self.profiles[target].distinct_count > self._max_class_count:
            return 0  # `select_columns` rejects this target
        return round(
            self._scorer.compute_r2(target, predictors, self.classify), 6
        )  # rounding makes ties exact

    def _limit_feature_count(self, ranked: Sequence[str], max_count: int) -> list[str]:
        """Return the first of `ranked` whose encoded features total at most `max_count`."""
        chosen, remaining_count = [], max_count
        for name in ranked:
            width = self.profiles[name].feature_count
            if width <= remaining_count:
                chosen.append(name)
                remaining_count -= width
        return chosen

    def _limit_dropped_rows(self, ranked: list[str], target: str, min_count: int) -> list[str]:
        """Return the `ranked` columns that together keep at least half of the rows complete."""
        is_complete = self._frame[target].notna()
        min_row_count, chosen = is_complete.sum() / 2, list[str]()
        for name in ranked:
            is_still_complete = is_complete & self._frame[name].notna()
            if is_still_complete.sum() >= min_row_count or len(chosen) < min_count:
                chosen.append(name)
                is_complete = is_still_complete
        return chosen
