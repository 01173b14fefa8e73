"""Reading Excel sheets as displayed, and MATLAB matrices."""

import io
import struct
from datetime import datetime
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from data import Ambiguous, Refusal, read_table
from data.readers import mat_to_npz
from tests.support.data_files import (
    build_mat_file,
    build_xls_file,
    build_xlsx_file,
    join_table_notes,
)

both_formats = pytest.mark.parametrize("build_file", [build_xlsx_file, build_xls_file])
ROWS = [["a", "b"], [1.5, 10], [2.5, 31], [900, 7], [4.5, 22]]
NOTES = [["About this data"], ["Collected in", 2024], ["See the next sheet."]]


@both_formats
def test_uncached_formula_is_reported(build_file):
    content = build_file(data=[["a", "b", "y"], [1, 5, "=A2*B2"], [2, 3, "=A3*B3"]])
    with pytest.raises(Refusal, match=r"Row 2 .* formula with no saved value"):
        read_table(content, "book")


@both_formats
def test_merged_cell_fills_its_rows(build_file):
    def merge_range(sheet):
        if build_file is build_xlsx_file:
            sheet.merge_cells("A2:A4")
        else:
            sheet.merge(1, 3, 0, 0)

    rows = [["kind", "a"], ["cat", 4], [None, 3], [None, 5], ["dog", 20], [None, 31]]
    kinds = read_table(build_file(merge_range, data=rows), "book")["kind"]
    assert kinds.fillna("none").tolist() == ["cat", "cat", "cat", "dog", "none"]


@both_formats
def test_hidden_rows_and_columns_are_skipped(build_file):
    def hide_cells(sheet):
        if build_file is build_xlsx_file:
            sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = True
        else:
            sheet.row(3).hidden = sheet.col(2).hidden = True

    frame = read_table(build_file(hide_cells, data=[[*row, 1] for row in ROWS]), "book")
    assert frame.to_dict("list") == {"a": [1.5, 2.5, 4.5], "b": [10, 31, 22]}
    assert "from row 4" in join_table_notes(frame) and "Hidden columns" in join_table_notes(frame)


@both_formats
def test_date_cells_are_parsed(build_file):
    days = [datetime(2024, 1, 1), datetime(2024, 2, 3)]
    frame = read_table(build_file(data=[["day", "a"], [days[0], 1], [days[1], 5]]), "book")
    assert frame["day"].tolist() == days


@both_formats
def test_notes_sheet_is_skipped(build_file):
    frame = read_table(build_file(readme=NOTES, data=ROWS), "book")
    assert list(frame.columns) == ["a", "b"] and "“data”" in join_table_notes(frame)


@both_formats
def test_two_sheets_of_data_raise_a_question(build_file):
    content = build_file(first=ROWS, second=[["c", "d"], [1, 2], [3, 5]])
    with pytest.raises(Ambiguous, match=r"Which sheet.*first.*second"):
        read_table(content, "book")
    assert list(read_table(content, "book", answers={"sheet": "second"}).columns) == ["c", "d"]


X = np.array([[1.5, 2], [3, 4], [5, 7]])


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "y": [[1], [0], [1]]},
        {"y": np.array([1, 0, 1], np.uint8), "X": X, "Xval": X[:2], "yval": [1, 1]},
        {"data": np.c_[X, [1, 0, 1]], "about": "three points", "m": 3},
    ],
)
def test_matlab_files(variables, compress):
    frame = read_table(build_mat_file(compress, **variables), "ex.mat")
    assert frame.to_numpy().tolist() == [[1.5, 2, 1], [3, 4, 0], [5, 7, 1]]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": np.zeros((5, 400)), "y": np.zeros(5)}, "200 columns"),
        ({"X": np.zeros((100_001, 1))}, "100,000 rows"),
        ({"X": np.zeros((30_000, 200), bool)}, "5,000,000 cells"),
        ({"X": np.zeros((2, 2, 2))}, "shape"),
        ({"X": X * 1j}, "real numbers"),
        ({"s": {"X": X}}, "no matrix"),
        ({"a": X, "b": X, "c": X}, "3 arrays"),
    ],
)
def test_matlab_error_messages(variables, message):
    with pytest.raises(Refusal, match=message):
        read_table(build_mat_file(**variables), "ex.mat")


def test_matlab_parser_crash_raises_refusal():
    content = bytearray(build_mat_file(compress=False, X=X))
    content[176] = 200  # the type of the matrix's values
    with pytest.raises(Refusal, match="damaged"):
        read_table(bytes(content), "ex.mat")


def pack_element(kind, data):
    """Return a data element of a version 5 MAT-file."""
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def test_matlab_objects_and_their_hidden_workspace_are_skipped():
    """MATLAB saves a string as an opaque variable, and its data in an unnamed uint8 matrix."""
    names = b"".join(pack_element(1, text) for text in (b"title", b"MCOS", b"string"))
    opaque = pack_element(14, pack_element(6, struct.pack("<II", 17, 0)) + names)
    header = pack_element(6, struct.pack("<II", 9, 0)) + pack_element(5, struct.pack("<ii", 1, 64))
    workspace = pack_element(14, header + pack_element(1, b"") + pack_element(2, bytes(range(64))))
    frame = read_table(build_mat_file(False, X=X, y=[1, 0, 1]) + opaque + workspace, "ex.mat")
    assert frame.to_numpy().tolist() == [[1.5, 2, 1], [3, 4, 0], [5, 7, 1]]
    with pytest.raises(Refusal, match="no matrix"):
        read_table(build_mat_file(False) + opaque + workspace, "ex.mat")


def test_matlab_variables_are_chosen_before_any_is_loaded(monkeypatch):
    loaded = []

    def record_load(file, variable_names):
        loaded.extend(variable_names)
        return loadmat(file, variable_names=variable_names)

    monkeypatch.setattr(mat_to_npz, "loadmat", record_load)
    content = build_mat_file(X=X, y=[1, 0, 1], **{f"v{index}": X for index in range(50)})
    mat_to_npz.convert_mat_to_npz(content, ZipFile(io.BytesIO(), "w"), 1000)
    assert loaded == ["X", "y"]


def test_matlab_version_4():
    savemat(stream := io.BytesIO(), {"X": X, "y": [[1.0], [0], [1]], "note": "text"}, format="4")
    frame = read_table(stream.getvalue(), "ex.mat")
    assert frame.to_numpy().tolist() == [[1.5, 2, 1], [3, 4, 0], [5, 7, 1]]


def test_xls_empty_text_is_not_a_formula():
    def add_empty_text(sheet):
        sheet.row(3).set_cell_text(0, "")

    content = build_xls_file(add_empty_text, data=[["name", "a"], ["u", 1.5], ["v", 4]])
    assert read_table(content, "book")["a"].tolist() == [1.5, 4]
