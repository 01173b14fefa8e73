"""Sheets saved by a spreadsheet program give the values that were entered, in every format.

The files in `spreadsheets/` were made with LibreOffice Calc 7.4 through its UNO API, from the
values below. `subtotals` uses Data > Subtotals. The two `pivot` files use a pivot table, in the
tabular and the outline layout, with the source on a second sheet. `percentages` and `accounting`
use those number formats. Each was saved as .xlsx, as .xls, and as CSV with the cells as shown.
"""

from pathlib import Path

import pandas as pd
import pytest

from data import Ambiguous, read_table

DIRECTORY = Path(__file__).with_name("spreadsheets")
SUFFIXES = (".xlsx", ".xls", ".csv")
ANSWERS = {"sheet": "Pivot", "missing:-": "value"}

GROUPS = {
    "region": ["East"] * 3 + ["North"] + ["South"] * 2 + ["West"] * 3,
    "product": ["Bolts", "Nuts", "Screws", "Bolts", "Bolts", "Nuts", "Bolts", "Nuts", "Screws"],
}
UNITS = [12, 31, 18, 44, 27, 9, 36, 22, 15]
REVENUE = [151.25, 380.5, 229.75, 540.25, 342.5, 118.75, 451.5, 270.25, 193.5]
PIVOT = GROUPS | {"Sum - units": UNITS, "Sum - revenue": REVENUE}
EXPECTED = {
    "subtotals": GROUPS | {"units": UNITS, "revenue": REVENUE},
    "pivot_totals_below": PIVOT,
    "pivot_totals_above": PIVOT,
    "percentages": {
        "hours": [2, 5, 7, 9, 12, 4],
        "attendance": [12, 57, 7, 100, 85, 58],
        "change": [-3.5, 7.25, 29, -10, 125.5, 1.1],
    },
    "accounting": {
        "month": list(pd.date_range("2024-01-01", periods=6, freq="MS")),
        "sales": [10885.8, 9420.15, 12001, 870.25, 15300.4, 7654.32],
        "profit": [-103.49, 1234.5, 0, -2045.1, 310.75, 88.2],
        "balance": [-1250, 300, 0, 4100, -75, 980],
    },
}


def read_spreadsheet(filename, answers=ANSWERS):
    return read_table((DIRECTORY / filename).read_bytes(), filename, answers=answers)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", EXPECTED)
def test_values_match_the_entered_values(name, suffix):
    assert read_spreadsheet(name + suffix).to_dict("list") == EXPECTED[name]


@pytest.mark.parametrize("name", EXPECTED)
def test_formats_give_identical_frames(name):
    expected, *others = (read_spreadsheet(name + suffix) for suffix in SUFFIXES)
    for frame in others:
        pd.testing.assert_frame_equal(frame, expected, check_exact=True)


def test_accounting_dash_raises_a_question():
    with pytest.raises(Ambiguous, match="“-” in “balance”"):
        read_spreadsheet("accounting.csv", {})
    assert read_spreadsheet("accounting.csv", {"missing:-": "missing"})["balance"].count() == 5
