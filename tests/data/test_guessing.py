"""Default column selection, feature encoding and the selection summary."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris

from data import Refusal
from data.columns import describe_selection, guess_columns, profile_columns, select_columns
from tests.support.data_files import read_csv_text

ROW_COUNT = 200


def guess_selection(frame, max_features=200, classify=False):
    return guess_columns(frame, classify=classify, max_features=max_features)


def compute_r2(selection):
    x = np.c_[np.ones(len(selection.x)), selection.x]
    return 1 - np.var(selection.y - x @ np.linalg.lstsq(x, selection.y)[0]) / np.var(selection.y)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def claims(random):
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 65, ROW_COUNT),
            "smoker": random.choice(["no", "yes"], ROW_COUNT),
            "region": random.choice(["east", "north", "west"], ROW_COUNT),
        }
    )
    noise = random.normal(0, 900, ROW_COUNT)
    return frame.assign(paid=250 * frame.age + 20_000 * (frame.smoker == "yes") + noise)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            'Area,Rooms,Age,Price / 120,3,10,"$378,471" / 80,2,31,"$201,330" / 95,4,7,"$290,018"',
            (["Area", "Rooms", "Age"], "Price"),
        ),
        (
            "Hours,Sleep,Score" + "".join(f" / {h},{7 + h % 3},{50 + h % 4}" for h in range(1, 11)),
            (["Hours", "Sleep"], "Score"),
        ),
        (
            "Stunden,Schlaf,Punkte"
            + "".join(f" / {h},{h % 3},{5 * h + h % 2}" for h in range(1, 9)),
            (["Stunden", "Schlaf"], "Punkte"),
        ),
        ("Schüler,a,b / 1,5,9 / 2,1,2 / 3,8,15 / 4,2,5 / 5,4,8 / 6,5,11", (["a"], "b")),
        ("Price,Area / 200,50 / 310,80 / 250,66 / 420,101", (["Area"], "Price")),
        ("day,sold / 2024-01-01,5 / 2024-01-09,8 / 2024-02-01,9", (["day"], "sold")),
        ("junk,a,b / 4,5,9 / oops,1,2 / 7,8,15 / 3,2,6", (["a"], "b")),
    ],
)
def test_guess_columns_on_small_tables(rows, expected):
    assert guess_selection(read_csv_text(rows)) == expected


def test_text_columns_are_one_hot_encoded(claims):
    features, target = guess_selection(claims)
    selection = select_columns(claims, features, target, classify=False)
    assert selection.feature_names == ("age", "smoker = yes", "region = north", "region = west")
    expected = pd.get_dummies(claims[features], drop_first=True).to_numpy(float)
    np.testing.assert_array_equal(selection.x, expected)
    assert (
        compute_r2(selection)
        > 0.98
        > 0.2
        > compute_r2(select_columns(claims, ["age"], target, classify=False))
    )


def test_dates_are_encoded_as_days():
    frame = read_csv_text("day,sold / 2024-03-01,5 / 2024-02-28,8 / 2025-02-28,9")
    selection = select_columns(frame, ["day"], "sold", classify=False)
    assert (selection.x.ravel().tolist(), selection.feature_names) == (
        [2, 0, 366],
        ("day (days since 2024-02-28)",),
    )


@pytest.mark.parametrize("price", ["{}k", "${}K", "{} euros"])
def test_target_with_unit_is_reported(price):
    frame = read_csv_text(
        "Area,Rooms,Price" + "".join(f" / {a},{a % 4},{price.format(3 * a)}" for a in (50, 61, 83))
    )
    with pytest.raises(Refusal, match=r"“Price” holds .* unit"):
        select_columns(frame, *guess_selection(frame), classify=False)


def test_single_feature_prefers_numeric_column(claims):
    assert guess_selection(claims, max_features=1)[0] == ["smoker"]
    assert guess_selection(claims.assign(paid=claims.paid + 400 * claims.age), max_features=1)[
        0
    ] == ["age"]


EXCLUDED_COLUMNS = {
    "PassengerId": (lambda random: random.permutation(ROW_COUNT), "an id"),
    "entry": (lambda random: np.arange(1, ROW_COUNT + 1), "an id"),
    "card": (lambda random: random.integers(10**7, 10**8, ROW_COUNT), "an id"),
    "ticket": (
        lambda random: [f"PC {i}" if i % 4 == 0 else str(7 * i) for i in range(ROW_COUNT)],
        "partly",
    ),
    "name": (lambda random: [f"person {i}" for i in range(ROW_COUNT)], "differs in every row"),
    "said": (
        lambda random: random.choice(["it was all very good", "I would not go again"], ROW_COUNT),
        "free",
    ),
    "deck": (
        lambda random: np.where(random.random(ROW_COUNT) < 0.7, np.nan, random.random(ROW_COUNT)),
        "missing",
    ),
    "set": (lambda random: random.choice(["train", "test"], ROW_COUNT), "training and test"),
}


@pytest.mark.parametrize("name", EXCLUDED_COLUMNS)
def test_excluded_columns_have_a_reason(claims, random, name):
    build_column, reason = EXCLUDED_COLUMNS[name]
    claims.insert(1, name, build_column(random))
    features, target = guess_selection(claims)
    assert (features, target) == (["age", "smoker", "region"], "paid")
    selection = select_columns(claims, features, target, classify=False)
    prediction, exclusions = describe_selection(
        profile_columns(claims), features, target, selection, "not chosen"
    )
    assert prediction == "Predicting “paid” from “age”, “smoker” and “region”, with 200 rows."
    assert exclusions.startswith(f"Left out: “{name}” (") and reason in exclusions


@pytest.mark.parametrize("index", range(4))
def test_target_is_best_predicted_column(random, index):
    frame = pd.DataFrame(random.normal(size=(ROW_COUNT, 3)), columns=list("abc"))
    frame.insert(index, "t", frame @ [2, -1, 1.5] + random.normal(size=ROW_COUNT))
    assert guess_selection(frame) == (list("abc"), "t")


def test_correlated_feature_is_not_the_target():
    frame = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "later"})
    assert guess_selection(frame)[1] == "later"
    assert guess_selection(frame, max_features=2)[0] == [
        "bmi",
        "s5",
    ]  # the first two to enter in Efron et al. (2004)


def test_class_target_is_best_predicted_column(random):
    frame = load_iris(as_frame=True).frame.rename(columns={"target": "kind"})
    features, target = guess_selection(
        frame.assign(box=random.choice(["l", "r"], 150)), 2, classify=True
    )
    assert target == "kind" and any(name.startswith("petal") for name in features)


def test_guess_keeps_half_of_rows_complete(random):
    values = random.normal(size=(ROW_COUNT, 8))
    frame = pd.DataFrame(np.where(random.random((ROW_COUNT, 8)) < 0.3, np.nan, values)).add_prefix(
        "c"
    )
    frame["y"] = values.sum(axis=1)
    assert len(select_columns(frame, *guess_selection(frame), classify=False).y) >= ROW_COUNT / 2


def test_summary_lists_dropped_rows():
    frame = read_csv_text("a,b,c / 1,2,7 / ,3,1 / 4,NA,1 / 5,6,")
    selection = select_columns(frame, ["a"], "b", classify=False)
    *_, rows = describe_selection(profile_columns(frame), ["a"], "b", selection, "not chosen")
    assert rows == "2 rows left out for missing values in “a” and “b”: rows 3 and 4."


IDENTIFIERS = {
    "entry": lambda random: np.arange(1, ROW_COUNT + 1),
    "station": lambda random: random.integers(100, 104, ROW_COUNT),
    "station_id": lambda random: random.integers(100, 104, ROW_COUNT),
    "train": lambda random: random.integers(0, 2, ROW_COUNT),
    "is_test": lambda random: random.choice(["TRUE", "FALSE"], ROW_COUNT),
    "quality_flag": lambda random: random.integers(0, 3, ROW_COUNT),
    "QC": lambda random: random.choice(["ok", "suspect"], ROW_COUNT),
}


@pytest.mark.parametrize("index", [0, 3])
@pytest.mark.parametrize("name", IDENTIFIERS)
def test_identifier_is_never_the_target(random, name, index):
    frame = pd.DataFrame(random.normal(size=(ROW_COUNT, 2)), columns=["a", "b"])
    frame["c"] = frame.a + random.normal(0, 2, ROW_COUNT)
    frame = frame.sort_values("c", ignore_index=True)  # so that a counter is well explained
    frame.insert(index, name, IDENTIFIERS[name](random))
    assert [guess_selection(frame, classify=classify)[1] for classify in (False, None, True)] == [
        "c"
    ] * 3


def test_target_is_independent_of_classify(random):
    frame = pd.DataFrame(random.normal(size=(ROW_COUNT, 2)), columns=["a", "b"])
    frame = frame.assign(c=frame.a + frame.b, passed=random.integers(0, 2, ROW_COUNT))
    assert {guess_selection(frame, classify=classify)[1] for classify in (False, None, True)} == {
        "passed"
    }


def test_last_column_is_target_within_r2_margin(random):
    area = random.normal(size=ROW_COUNT)
    frame = pd.DataFrame({"a": area, "b": area + random.normal(0, 1.6, ROW_COUNT)})
    assert guess_selection(frame.assign(c=area + random.normal(0, 0.6, ROW_COUNT)))[1] == "c"


def test_one_numeric_column_is_predicted_from_labels():
    assert guess_selection(read_csv_text("diet,gain / A,4.1 / A,4.4 / B,6.0 / B,6.3 / A,4.2")) == (
        ["diet"],
        "gain",
    )


def test_regression_without_numeric_column_is_rejected():
    with pytest.raises(Refusal, match="No column holds numbers"):
        guess_selection(
            read_csv_text("id,sky,sold / 1,rain,few / 2,sun,many / 3,sun,few / 4,rain,many")
        )


def test_near_copy_of_the_target_is_noted(claims):
    frame = claims.assign(paid_in_thousands=(claims.paid / 1000).round(1))
    selection = select_columns(frame, ["age", "paid_in_thousands"], "paid", classify=False)
    assert [note[:40] for note in selection.notes] == ["“paid_in_thousands” is nearly a copy of "]
