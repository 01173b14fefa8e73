"""Find the rows that are the sums of groups of adjacent rows, above or below their groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Values = NDArray[np.float64]

_MAX_MAGNITUDE = 1e100  # sums of larger values could overflow
_MAX_ROUNDING_ERROR = 0.03  # as a share of the sum, however coarsely its parts are rounded
_MIN_EVIDENCE_TO_ASK, _MIN_EVIDENCE_TO_DECIDE = 3, 5  # see `_SubtotalScan.evidence`
_MAX_LEVEL_COUNT = 4  # of totals in a row, such as of a city, a region and all


class Subtotals(NamedTuple):
    """The row indices of detected subtotals, and the confidence in them."""

    indices: list[int]
    is_complete: bool  # every other row is in a group
    is_certain: bool


def find_subtotals(columns: list[Values]) -> Subtotals | None:
    """Return the totals of two or more groups in `columns`, with any totals of those."""
    if not columns:
        return None
    values = np.column_stack(columns).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    precisions = np.array([_measure_precision(column) for column in values.T])
    candidates = []
    for order in (np.arange(len(values)), np.arange(len(values))[::-1]):
        # A grand total can be at either end, whichever side of their groups the subtotals are on.
        for skipped in (0, 1):
            scan = _SubtotalScan(values[order[skipped:]], precisions)
            is_plausible = scan.group_count > 1 and scan.evidence >= _MIN_EVIDENCE_TO_ASK
            if is_plausible and (not skipped or scan.is_grand_total(values[order[0]])):
                indices = [*order[:skipped].tolist(), *order[skipped:][scan.totals].tolist()]
                is_certain = scan.is_complete and scan.evidence >= _MIN_EVIDENCE_TO_DECIDE
                is_certain = is_certain and not _has_constant_totals(values, indices)
                candidates.append(Subtotals(sorted(indices), scan.is_complete, is_certain))
    return max(
        candidates,
        key=lambda candidate: (candidate.is_complete, len(candidate.indices)),
        default=None,
    )


def _has_constant_totals(values: Values, indices: list[int]) -> bool:
    """Return whether a column has one value in all rows `indices`, and in no other row.

    Such rows may be one level of a repeated design, such as the doses 10, 20 and 30.
    """
    is_equal = values == values[indices[0]]
    return bool((is_equal[indices].all(axis=0) & (is_equal.sum(axis=0) == len(indices))).any())


def _measure_precision(column: Values) -> float:
    """Return the unit of the last decimal that `column` uses, or 0 if it is not rounded."""
    sample = column[np.isfinite(column)][:1000]
    return next((10.0**-d for d in range(7) if (sample.round(d) == sample).all()), 0.0)


class _SubtotalScan:
    """Split `rows`, from the top, into groups that are each followed by their totals."""

    def __init__(self, rows: Values, precisions: Values) -> None:
        self._rows, self._precisions = rows, precisions
        self._sums = [np.zeros(rows.shape[1])]  # of the data rows, before each group and after all
        self._is_non_negative = not (rows < 0).any()
        self.totals: list[int] = []
        self.evidence = 0.0  # roughly, −log10 of the probability that chance made the matches
        start = 0
        while self.evidence > -_MIN_EVIDENCE_TO_ASK and (end := self._find_group_end(start)):
            self._sums.append(self._sums[-1] + np.nansum(rows[start:end], axis=0))
            self.totals.append(end)
            start = end + 1
            while start < min(len(rows), end + _MAX_LEVEL_COUNT) and self._is_outer_total(start):
                self.totals.append(start)
                start += 1
        self.group_count, self.is_complete = len(self._sums) - 1, start == len(rows)

    def is_grand_total(self, row: Values) -> bool:
        """Return whether `row` matches the sum of all groups."""
        return bool(self._score_match(row, self._sums[-1], len(self._rows)) > 0)

    def _find_group_end(self, start: int) -> int | None:
        """Return the index of the row that best matches the sum of those from `start` up to it."""
        for window_size, sufficient_score in ((16, 1.5), (256, 0), (4096, 0)):
            window = self._rows[start : start + window_size]
            if len(window) < 2:
                return None
            sizes = np.arange(1, len(window))
            scores = self._score_match(
                window[1:], np.nancumsum(window, axis=0)[:-1], sizes[:, None]
            )
            # A longer group had more chances to match, and a repeated row may only begin a group.
            odds = np.where(scores > 0, scores - np.log10(sizes), -np.inf)
            size = 2 + int(odds[1:].argmax()) if len(odds) > 1 else 1
            if size > 1 and odds[size - 1] > sufficient_score and scores[size - 1] >= scores[0]:
                self.evidence += odds[size - 1]
                return start + size
        self.evidence -= 0.1
        return start + 1 if scores[0] > 0 else None

    def _is_outer_total(self, index: int) -> bool:
        """Return whether the row sums the last few groups, and count that as evidence."""
        if len(self._sums) < 3:
            return False
        is_nested = len(self.totals) >= len(self._sums)  # if so, it may repeat a single group's
        # Most rows are smaller than the last group's total in every column, and need no scoring.
        if self._is_non_negative and (self._rows[index] < 0.9 * self._rows[self.totals[-1]]).all():
            return False
        sums = self._sums[-1] - np.array(
            [self._sums[0], *self._sums[-100 : -1 if is_nested else -2]]
        )
        score = self._score_match(self._rows[index], sums, index).max()
        self.evidence += score * (score >= 2)
        return bool(score >= 2 or (score > 0 and index == len(self._rows) - 1))

    def _score_match(self, rows: Values, sums: Values, part_counts: ArrayLike) -> Values:
        """Return the digits in which each row matches `sums`, or 0 if under half its cells do."""
        rounding = self._precisions * (0.5 + np.sqrt(np.asarray(part_counts)))
        tolerance = np.clip(rounding, 1e-9 * np.abs(sums), _MAX_ROUNDING_ERROR * np.abs(sums))
        errors = np.abs(rows - sums)
        is_filled = np.isfinite(rows) & ((rows != 0) | (sums != 0))
        is_match = is_filled & (errors <= tolerance)
        with np.errstate(all="ignore"):
            digits = np.log10(
                np.abs(sums) / np.maximum(2 * errors + self._precisions, 1e-4 * np.abs(sums))
            )
        scores = np.where(is_match, digits, -0.5 * is_filled).sum(axis=-1)
        is_majority = 2 * is_match.sum(axis=-1) >= is_filled.sum(axis=-1)
        return np.asarray(scores.clip(0) * is_majority)
