"""Guessing and selecting the feature and target columns."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from data import Refusal
from data.columns import guess_columns, select_columns
from data.columns.selection import BLOCK_ROW_COUNT
from tests.support.data_files import read_csv_text


@pytest.mark.parametrize(
    ("rows", "classify", "expected"),
    [
        ("id,k,a,b,t / 7,1,5,2,u / 3,1,3,4,v / 9,1,8,1,u", False, (["a", "t"], "b")),
        ("id,k,a,b,t / 7,1,5,2,u / 3,1,3,4,v / 9,1,8,1,u", True, (["a", "b"], "t")),
        ("t,a,b,c / u,5,2,1 / v,3,4,2 / u,8,1,4", True, (["a", "b"], "t")),
        ("n,a,b / 1,5,2 / 2,3,4 / 3,8,1", False, (["a"], "b")),
        ("day,b / 1,2 / 2,4 / 3,1", False, (["day"], "b")),
        ("y,a / 5,2 / 3,4 / 8,1", False, (["a"], "y")),
        ("x,y,z / 1,5,2 / 2,3,4 / 3,8,1", False, (["x", "y"], "z")),
        ("a,b / 5,2 / oops,4 / 8,1", False, (["a"], "b")),
    ],
)
def test_guess_columns(rows: str, classify: bool, expected: tuple[list[str], str]) -> None:
    assert guess_columns(read_csv_text(rows), classify=classify, max_features=2) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b / 1,2", "2 rows"),
        ("a / 1 / 2", "2 columns"),
        ("a,b / u,v / w,z", "No column"),
        ("a,b / u,1 / v,5 / w,2", "Only “b”"),
    ],
)
def test_guess_columns_rejects_unusable_table(rows: str, message: str) -> None:
    with pytest.raises(Refusal, match=message):
        guess_columns(read_csv_text(rows), classify=False, max_features=2)


def test_only_selected_columns_drop_rows() -> None:
    selection = select_columns(
        read_csv_text("a,b,c / 1,2, / ,3,1 / 4,NA,1 / 5,6,"), ["a"], "b", classify=False
    )
    assert (selection.x.tolist(), selection.y.tolist()) == ([[1], [5]], [2, 6])
    assert (selection.dropped_rows, selection.class_names, selection.notes) == ([3, 4], (), ())


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["고양이", "개", "고양이"], ("개", "고양이")),
        ([10.0, 2.0, 10.0], ("2", "10")),
        ([True, False, True], ("False", "True")),
        (pd.Categorical(["b", "a", "b"]), ("a", "b")),
    ],
)
def test_class_labels(labels: list[object], names: tuple[str, ...]) -> None:
    selection = select_columns(
        pd.DataFrame({"a": [1, 2, 3], "b": labels}), ["a"], "b", classify=True
    )
    assert (selection.y.tolist(), selection.y.dtype, selection.class_names) == (
        [1, 0, 1],
        np.int64,
        names,
    )


@pytest.mark.parametrize(
    ("rows", "classify", "message"),
    [
        ("Title / a;b / 1,5;2 /  / oops;3 / 2,5;4", False, "Row 5 of “a” holds “oops”"),
        ("a,b / 1,2 / 3,-inf", False, "Row 3 of “b” is infinite"),
        ("a,b / 1e300,2 / 3,4", False, "Row 2 of “a” .* too large"),
        ("a,b / 1,2 / 3,", False, "at least 2 rows"),
        ("a,b / 1,u / 2,u / ,v", True, "only one class"),
        ("a,b" + "".join(f" / 1,{i}" for i in range(7)), True, "7 different values"),
        ("a,b" + " / 1,0 / 2,1" * 9 + " / 3,l", True, "Row 20 of “b” holds “l”"),
        ("a,c / 1,2 / 3,4", False, "one column named “b”"),
    ],
)
def test_select_columns_error_messages(rows: str, classify: bool, message: str) -> None:
    with pytest.raises(Refusal, match=message):
        select_columns(read_csv_text(rows), ["a"], "b", classify=classify)


@pytest.mark.parametrize(("features", "message"), [([], "at least one"), (["b"], "is the target")])
def test_invalid_selection_is_rejected(features: list[str], message: str) -> None:
    with pytest.raises(Refusal, match=message):
        select_columns(read_csv_text("a,b / 1,2 / 3,4"), features, "b", classify=False)


def test_degenerate_columns_add_notes() -> None:
    frame = read_csv_text("a,b,k,t / 1,3000,7,Yes / 2,5000,7,yes / 4,9000,7,no")
    constant, collinear, similar_labels = select_columns(
        frame, ["a", "b", "k"], "t", classify=True
    ).notes
    assert "“k”" in constant and "collinear" in collinear and "“Yes” and “yes”" in similar_labels


def test_select_columns_from_edited_frame() -> None:
    frame = pd.DataFrame({"a": [1, None, "3", " "], "b": pd.array([1, 2, 3, None], "Int64")})
    assert select_columns(frame, ["a"], "b", classify=False).dropped_rows == [2, 4]
    frame.loc[2, "a"] = "three"
    with pytest.raises(Refusal, match="Row 3"):
        select_columns(frame, ["a"], "b", classify=False)


def test_select_columns_from_sklearn_frame() -> None:
    frame = load_iris(as_frame=True).frame
    features, target = guess_columns(frame, classify=True, max_features=2)
    selection = select_columns(frame, features, target, classify=True)
    assert (selection.x.shape, selection.class_names) == ((150, 2), ("0", "1", "2"))


def test_collinearity_check_uses_all_rows() -> None:
    a = np.arange(3.0 * BLOCK_ROW_COUNT + 1)
    for outlier_index, notes in [(None, 1), (0, 0), (len(a) - 1, 0)]:
        frame = pd.DataFrame({"a": a, "b": np.where(a == outlier_index, 100, 2 * a), "y": a % 7})
        assert len(select_columns(frame, ["a", "b"], "y", classify=False).notes) == notes


def test_select_columns_copies_data_once() -> None:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 50))).add_prefix("x")
    tracemalloc.start()
    try:
        features, target = guess_columns(frame, classify=False, max_features=50)
        selection = select_columns(frame, features, target, classify=False)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert selection.x.shape == (20_000, 49)
    assert peak < 1.5 * selection.x.nbytes


def test_table_and_refusal_are_picklable() -> None:
    frame = read_csv_text("Survey / a,b / 1,u /  / 2,v")
    copy = pickle.loads(pickle.dumps(frame))
    pd.testing.assert_frame_equal(copy, frame)
    assert (copy.index.name, copy.index.tolist()) == ("row", [3, 5])
    assert "Survey" in copy.attrs["notes"][0]
    with pytest.raises(Refusal, match="“b” holds values such as “u”") as caught:
        select_columns(copy, ["a"], "b", classify=False)
    refusal = pickle.loads(pickle.dumps(caught.value))
    assert (type(refusal), str(refusal)) == (Refusal, str(caught.value))
    assert isinstance(refusal, ValueError)
