"""Excel and NumPy files."""

import contextlib
import io
import struct
import zipfile
from datetime import datetime
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from data.readers.arrays import NPY_BLOCK_BYTES
from data.readers.files import read_files, read_table
from tests.support.data_files import build_npy_file, build_xlsx_file

X = np.arange(6.0).reshape(3, 2)
Y = np.array([7.0, 8.0, 9.0])


def build_npz_file(**arrays: Any) -> bytes:
    np.savez_compressed(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def build_npy_header(shape: tuple[int, ...], descr: str = "<f8") -> bytes:
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def build_excel2_file(rows: list[list[float | None]]) -> bytes:
    """Return an Excel 2 sheet, the simplest .xls format, with #DIV/0! for None."""
    records = [(0x09, struct.pack("<HH", 2, 0x10))]
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            kind, data = (0x05, b"\x07\x01") if value is None else (0x03, struct.pack("<d", value))
            records.append((kind, struct.pack("<HH3x", i, j) + data))
    records.append((0x0A, b""))
    return b"".join(struct.pack("<HH", kind, len(data)) + data for kind, data in records)


def test_workbook_with_title_margin_and_other_sheets() -> None:
    rows: list[list[object]] = [
        ["Survey"],
        [],
        [None, "área", "preço", "tipo"],
        [None, 1.234, "2,5", "casa"],
        [None, 852, 3],
    ]
    frame = read_table(build_xlsx_file(blank=[], houses=rows, other=[[1]]), "a.xlsx")
    assert frame.index.tolist() == [4, 5]
    assert frame[["área", "preço"]].to_numpy().tolist() == [[1.234, 2.5], [852, 3]]
    assert frame["tipo"].isna().tolist() == [False, True]
    assert "houses" in frame.attrs["notes"][0]


def test_xlsx_parses_dates_and_skips_hidden_sheets() -> None:
    workbook = Workbook()
    workbook.active.append([9, 9])
    workbook.active.sheet_state = "hidden"
    sheet = workbook.create_sheet("shown")
    for row in [["a", "day"], [1, datetime(2024, 1, 2)]]:
        sheet.append(row)
    workbook.active = sheet
    workbook.save(stream := io.BytesIO())
    frame = read_table(stream.getvalue(), "a.xlsx")
    assert frame.to_dict("list") == {"a": [1], "day": [datetime(2024, 1, 2)]}
    assert frame.attrs["notes"] == []


def test_xls_error_cell_stays_text() -> None:
    frame = read_table(build_excel2_file([[1.5, 2], [3, None], [5, 6], [7, 8]]), "a.xls")
    assert frame["column 1"].tolist() == [1.5, 3, 5, 7]
    assert frame["column 2"][2] == "#DIV/0!"


def test_format_is_detected_from_content() -> None:
    assert read_table(build_xlsx_file(a=[[1, 2]]), "a.csv").shape == (1, 2)
    assert read_table(b"1\t2", "a.xls").shape == (1, 2)


def test_uncompressed_size_limit() -> None:
    stream = io.BytesIO(build_xlsx_file(a=[[1, 2]]))
    with (
        zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding.xml", "w") as member,
    ):
        for _ in range(101):
            member.write(bytes(2**20))
    with pytest.raises(ValueError, match="unpacks to more than"):
        read_table(stream.getvalue(), "a.xlsx")


@pytest.mark.parametrize("y", [Y, Y[:, None], Y.astype(">i2")])
@pytest.mark.parametrize("x", [X, X[:, :1], X[:, 0]])
@pytest.mark.parametrize("order", [1, -1])
def test_x_and_y_in_either_order(x: np.ndarray, y: np.ndarray, order: int) -> None:
    frame = read_files(
        [("lesson_X.npy", build_npy_file(x)), ("lesson_y.npy", build_npy_file(y))][::order]
    )
    np.testing.assert_array_equal(frame, np.column_stack([x, Y]))
    assert (frame.columns[0], frame.columns[-1]) == ("x1", "y")


def test_inferred_y_file_adds_note() -> None:
    frame = read_files(
        [("b.npy", build_npy_file(["cat", "dog", "cat"])), ("a.npy", build_npy_file(X))]
    )
    assert frame["y"].tolist() == ["cat", "dog", "cat"]
    assert frame.attrs["notes"] == ["“a.npy” is read as X, and “b.npy” as y."]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [">f8", ">U200", "S200"])
def test_multi_block_array_keeps_order(order: Any, dtype: str) -> None:
    rows = 2 * NPY_BLOCK_BYTES // (3 * np.dtype(dtype).itemsize) + 7
    values = np.arange(3 * rows).reshape(rows, 3)
    frame = read_table(build_npz_file(table=values.astype(dtype, order=order)), "a.npz")
    np.testing.assert_array_equal(frame.astype(float), values)


def test_single_array_and_npz() -> None:
    np.testing.assert_array_equal(read_files([("a.npy", build_npy_file(X))]), X)
    np.testing.assert_array_equal(read_table(build_npz_file(table=X), "a.npz"), X)
    assert list(read_table(build_npz_file(y=Y, X=X, seed=1), "a.npz").columns) == ["x1", "x2", "y"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([build_npy_file(X), build_npy_file(Y[:2])], "differ in length"),
        ([build_npy_file(X), build_npy_file(X)], "flat or one column"),
        ([build_npy_file(X), b"1,2"], "two .npy files"),
        ([], "Choose one file"),
        ([build_npy_file(np.array([{}]))], "Python objects"),
        ([build_npy_file(X * 1j)], "real numbers"),
        ([build_npy_file(np.zeros((2, 2, 2)))], "shape"),
        ([build_npy_header((10**12, 2))], "100,000 rows"),
        ([build_npy_header((1000, 2), "<U100000000")], "cut short"),
        ([build_npz_file(a=X, b=X, c=X)], "unclear which"),
        ([build_npz_file(a=X)[:40]], "damaged"),
        ([build_npy_file(X), build_npy_file([b"u", b"v", b"\xff"])], "damaged"),
        ([b"\x80\x04K\x01."], "not a NumPy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_array_error_messages(contents: list[bytes], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        read_files([("a.npy", content) for content in contents])


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(0, 3), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_corrupt_file_raises_only_value_error(
    kind: int, relative_offset: float, junk: bytes
) -> None:
    content = [
        build_npy_file(X),
        build_npz_file(X=X, y=Y),
        build_excel2_file([[1, 2]]),
        build_xlsx_file(a=[[1, 2]]),
    ][kind]
    offset = int(relative_offset * len(content))
    with contextlib.suppress(ValueError):
        read_table(content[:offset] + junk + content[offset + len(junk) :], "damaged")
