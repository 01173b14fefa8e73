"""Detect and parse date columns in common formats."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import quote_text
from .questions import ParseContext

_YEARS = ("%Y", "%y")
_MONTHS = ("%b", "%B")
_UNAMBIGUOUS_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y年%m月%d日", "%Y年%m月", "%m/%Y"),
    *(
        f"%d{separator}{month}{separator}{year}"
        for separator in " -"
        for month in _MONTHS
        for year in _YEARS
    ),
    *(f"{month}{separator}%Y" for separator in " -" for month in _MONTHS),
    *("%b %d, %Y", "%B %d, %Y", "%d.%m.%Y", "%d.%m.%y"),
)
# Ambiguous pairs of formats, keyed by the answer that selects each.
_DAY_OR_MONTH_FIRST = {
    "day_first": [f"%d{separator}%m{separator}{year}" for separator in "/-" for year in _YEARS],
    "month_first": [f"%m{separator}%d{separator}{year}" for separator in "/-" for year in _YEARS],
}
_YEAR_OR_DAY_LAST = {
    "year_last": [f"{month}{separator}%y" for separator in " -/" for month in _MONTHS],
    "day_last": [f"{month}{separator}%d" for separator in " -/" for month in _MONTHS],
}
_TIME_FORMATS = (" %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ", " %H:%M:%S.%f", " %I:%M %p")
_MAY_BE_DATE = re.compile(r"(?=.*\d)[\w /.,:-]{5,30}")
_LEAP_YEAR = 2000  # for dates that have no year
_EXCEL_FIRST_YEAR = 30  # Excel reads two-digit years as 1930 to 2029


def convert_dates(column: pd.Series, context: ParseContext) -> pd.Series:
    """Return `column` as dates if all its cells are. Ambiguous dates stay text until answered."""
    filled = column.dropna()
    if not len(filled) or not _MAY_BE_DATE.fullmatch(filled.iloc[0]):
        return column
    if parsed := _parse_dates(column, _UNAMBIGUOUS_FORMATS):
        return _note_two_digit_years(parsed, context)
    for formats in (_DAY_OR_MONTH_FIRST, _YEAR_OR_DAY_LAST):
        candidates = {
            answer: parsed
            for answer, day_formats in formats.items()
            if (parsed := _parse_dates(column, day_formats))
        }
        if candidates:
            chosen = _choose_date_format(column, candidates, context)
            return _note_two_digit_years(chosen, context) if chosen else column
    return column


class _ParsedDates(NamedTuple):
    dates: pd.Series
    date_format: str


def _choose_date_format(
    column: pd.Series, candidates: dict[str, _ParsedDates], context: ParseContext
) -> _ParsedDates | None:
    """Return the parse of `column` among `candidates`, asking the user if it is ambiguous."""
    first, *others = candidates.values()
    if not others or first.dates.equals(others[0].dates):
        return first
    # Jan-24, Feb-24 are consecutive months. Jan-24, Jan-25 or Jan-24, Feb-11 may be days.
    day_steps = first.dates.dropna().drop_duplicates().diff().dt.days.abs().iloc[1:]
    if "year_last" in candidates and day_steps.between(28, 92).mean() > 0.5:
        return first
    index = int((column.notna() & (first.dates != others[0].dates)).argmax())
    cell, row = column.iloc[index], column.index[index]
    options = {
        answer: dates.iloc[index].strftime("%d %B" if answer == "day_last" else "%d %B %Y")
        for answer, (dates, _) in candidates.items()
    }
    question = f"Which day is {quote_text(cell)}, in row {row} of {quote_text(str(column.name))}?"
    return candidates.get(context.add_question(f"date:{column.name}", question, options) or "")


def _note_two_digit_years(parsed: _ParsedDates, context: ParseContext) -> pd.Series:
    dates, years = parsed.dates, parsed.dates.dt.year
    if "%y" in parsed.date_format:
        span = " to ".join(f"{year:.0f}" for year in sorted({years.min(), years.max()}))
        context.notes.append(
            f"The two-digit years in {quote_text(str(dates.name))} are read as {span}."
        )
    return dates


def _parse_dates(column: pd.Series, day_formats: Sequence[str]) -> _ParsedDates | None:
    """Return the dates in the first of `day_formats`, with any time, that fits every cell."""
    filled = column.dropna()
    times = _TIME_FORMATS if ":" in filled.iloc[0] else ("",)
    for date_format in (day + time for day in day_formats for time in times):
        year = "" if "%y" in date_format.lower() else f"{_LEAP_YEAR} "
        full_format = f"%Y {date_format}" if year else date_format
        # One cell rules out nearly every format, at a tiny share of the cost.
        if pd.notna(pd.to_datetime(year + filled.iloc[0], format=full_format, errors="coerce")):
            dates = pd.to_datetime(year + column, format=full_format, errors="coerce")
            if dates.count() == len(filled):
                return _ParsedDates(
                    _assign_centuries(dates) if "%y" in date_format else dates, date_format
                )
    return None


def _assign_centuries(dates: pd.Series) -> pd.Series:
    """Read two-digit years as Excel does, unless that would split a run of years in two."""
    short_years = dates.dt.year % 100
    used = np.unique(short_years.dropna())
    gaps = (used - np.roll(used, 1)) % 100  # before each year, cyclically
    first = int(np.searchsorted(used, _EXCEL_FIRST_YEAR)) % len(used)
    if gaps[first] <= 10:
        ends_by_2049 = (np.roll(used, 1) < 50) | (used == used[0])
        first = int((gaps * ends_by_2049).argmax())
    earliest, latest = used[first], used[first - 1]
    is_last_century = latest >= earliest and (earliest >= _EXCEL_FIRST_YEAR or latest >= 50)
    last_year = latest + (1900 if is_last_century else 2000)
    shifts = last_year - (last_year - short_years) % 100 - dates.dt.year
    for shift in (-100, 100):
        dates = dates.mask(shifts == shift, dates + pd.DateOffset(years=shift))
    return dates
