"""Subtotals and missing-value codes are dropped or raise a question. Other rows are kept."""

import numpy as np
import pandas as pd
import pytest

from data import Ambiguous, read_table
from tests.support.data_files import build_npy_file, join_table_notes, read_csv_text


def build_report(seed, sizes, is_above=False, label="{} Total", decimals=2):
    """Return a CSV report with subtotals and a grand total, and its data rows as they are shown."""
    rng, lines, data = np.random.default_rng(seed), [], []

    def format_row(name, values):
        return f"{name},{values[0]:.0f},{values[1]:.{decimals}f}"

    for index, size in enumerate(sizes):
        units = rng.integers(10, 100, size)
        group = np.c_[units, 200 + 12 * units + rng.normal(0, 20, size)]
        rows = [format_row(f"R{index}", row) for row in group]
        total = format_row(label.format(f"R{index}"), group.sum(axis=0))
        lines += [total, *rows] if is_above else [*rows, total]
        data.append(group)
    lines.append(format_row(label.format("Grand"), np.vstack(data).sum(axis=0)))
    return "\n".join(["region,units,revenue", *lines]), np.vstack(data).round(decimals)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("label", ["{} Total", "{}"])
@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize(
    ("sizes", "decimals"), [((8, 8, 8), 0), ((6, 1, 6), 2), ((1, 3, 300, 1), 0), ((2, 2), 2)]
)
def test_subtotals_are_dropped(seed, label, is_above, sizes, decimals):
    text, expected = build_report(seed, sizes, is_above, label, decimals)
    frame = read_csv_text(text)
    np.testing.assert_allclose(frame[["units", "revenue"]], expected)
    assert "sum up other rows" in join_table_notes(frame)


def test_nested_subtotals_are_dropped():
    rows = ["a,120,3410", "b,340,5220", "A,460,8630", "c,515,1200", "d,205,7730", "B,720,8930"]
    rows += ["North,1180,17560", "e,111,2220", "f,222,3370", "C,333,5590", "South,333,5590"]
    frame = read_csv_text(" / ".join(["name,units,revenue", *rows, "All,1513,23150"]))
    assert frame["name"].tolist() == list("abcdef")


@pytest.mark.parametrize("label", ["East Total", "Subtotal", "Total: East", "东区小计"])
def test_labelled_rows_with_stale_sums_raise_a_question(label):
    rows = f"r,a,b / u,13,20 / u,15,31 / {label},99,17 / v,18,44 / v,12,27 / {label},77,5 / w,9,8"
    with pytest.raises(Ambiguous, match="sum up other rows"):
        read_csv_text(rows)
    assert read_csv_text(rows, totals="leave_out")["r"].tolist() == list("uuvvw")


@pytest.mark.parametrize(
    "rows",
    [
        "x,label" + "".join(f" / {x},{1 - x % 2}" for x in range(1, 101)),
        "a,b" + " / 135,2470 / 135,2470 / 81,9155 / 81,9155" * 5,
        "film,a,b / Up,3,8 / Total Recall,5,2 / Jaws,4,9 / Heat,7,1 / Ran,1,6",
        "rating,a,b / Poor,3,8 / Average,5,2 / Good,4,9 / Average,7,1 / Poor,1,6",
    ],
    ids=["parity", "repeated rows", "name", "rating"],
)
def test_ordinary_rows_are_kept(rows):
    assert len(read_csv_text(rows)) == rows.count(" / ")


def test_random_tables_have_no_subtotals_or_codes():
    rng = np.random.default_rng(0)
    draws = [
        lambda size: rng.integers(0, 100, size),
        lambda size: rng.normal(0, 5, size).round(1),
        lambda size: rng.lognormal(3, 1, size).round(),
        lambda size: rng.integers(0, 2, size),
    ]
    for _ in range(200):
        size = rng.integers(30, 300)
        columns = {name: draws[rng.integers(4)](size) for name in "abc"[: rng.integers(2, 4)]}
        assert len(read_csv_text(pd.DataFrame(columns).to_csv(index=False))) == size


@pytest.fixture
def weather():
    temperature = np.random.default_rng(0).uniform(5, 30, 60).round(1)
    return pd.DataFrame({"temperature": temperature, "vapour": (temperature / 20).round(3) + 0.25})


@pytest.mark.parametrize(("code", "count"), [(-200, 6), (-999, 1), (9999, 3), (-99.9, 2), (99, 40)])
def test_missing_value_code_raises_a_question(weather, code, count):
    weather.iloc[3 : 3 + count] = code
    text, key = weather.to_csv(index=False, float_format="%.4f"), f"missing:{code}"
    with pytest.raises(Ambiguous, match=f"“{code}” in “temperature”, “vapour”"):
        read_csv_text(text)
    np.testing.assert_allclose(read_csv_text(text, **{key: "value"}), weather)
    frame = read_csv_text(text, **{key: "missing"})
    np.testing.assert_allclose(frame, weather.mask(weather == code))
    assert f"{code} is read as missing" in join_table_notes(frame)


def test_missing_value_code_in_an_array_raises_a_question(weather):
    weather.iloc[:2, 0] = -999
    with pytest.raises(Ambiguous):
        read_table(build_npy_file(weather.to_numpy()), "a.npy")


@pytest.mark.parametrize("values", [[-1, 1], [-1, 0, 1], [3, 5, 7, 9], [60, 70, 80, 90, 99]])
def test_ordinary_extremes_are_values(values):
    column = values * 5
    assert (
        read_csv_text("a,b" + "".join(f" / {a},{i}.5" for i, a in enumerate(column)))["a"].tolist()
        == column
    )


def build_gains_csv(zero_count):
    """Return a CSV table of 60 rows whose "gain" is 0 in `zero_count` rows, and large otherwise."""
    rng = np.random.default_rng(0)
    gains = rng.integers(7000, 8000, 60) * (rng.permutation(60) >= zero_count)
    return pd.DataFrame({"age": rng.integers(18, 65, 60), "gain": gains}).to_csv(index=False)


@pytest.mark.parametrize("zero_count", [20, 54])
def test_frequent_zero_is_a_value(zero_count):
    assert (read_csv_text(build_gains_csv(zero_count))["gain"] == 0).sum() == zero_count


@pytest.mark.parametrize("zero_count", [2, 19])
def test_infrequent_zero_raises_a_question(zero_count):
    with pytest.raises(Ambiguous, match="“0” in “gain”"):
        read_csv_text(build_gains_csv(zero_count))


def test_na_among_labels_raises_a_question():
    rows = "region,a / EU,1 / NA,5 / APAC,2 / LATAM,NA / NA,3"
    with pytest.raises(Ambiguous, match="“NA” in “region”"):
        read_csv_text(rows)
    as_label = read_csv_text(rows, **{"missing:NA": "value"})
    assert as_label.count().tolist() == [5, 4]
    assert read_csv_text(rows, **{"missing:NA": "missing"}).count().tolist() == [3, 4]


def test_na_is_missing_in_a_file_that_uses_it_among_numbers():
    frame = read_csv_text("sex,mass / male,3750 / NA,NA / female,3250 / ?,3400")
    assert frame.count().tolist() == [2, 3]
    assert "Read as missing: “NA”, “?”." in join_table_notes(frame)


def test_repeated_design_raises_a_question():
    rows = "plant,dose,growth" + "".join(
        f" / p{index},{dose},{dose * (12.5 + index)}" for index in range(4) for dose in (10, 20, 30)
    )
    with pytest.raises(Ambiguous, match="sum up other rows"):
        read_csv_text(rows)
    assert len(read_csv_text(rows, totals="keep")) == 12


def test_days_of_different_months_are_not_read_as_years():
    rows = "day,a / Jan 15,1 / Feb 12,5 / Mar 20,2 / Apr 11,9 / May 30,3"
    assert read_csv_text(rows)["day"].iloc[0] == "Jan 15"
    assert read_csv_text(rows, **{"date:day": "day_last"})["day"].dt.day.tolist() == [
        15,
        12,
        20,
        11,
        30,
    ]
