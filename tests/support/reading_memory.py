"""Large files of each format, and the cost of reading one in a new process. Needs Linux /proc."""

import io
import re
import struct
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from openpyxl import Workbook
from openpyxl.utils import get_column_letter
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from scipy.io import savemat

from data import read_table

MEGABYTE = 10**6


class ReadCost(NamedTuple):
    """The memory and CPU time of reading one file. `error_message` is empty on success."""

    table_bytes: int
    peak_bytes: int  # Above the RSS of a process that holds the file and has read a tiny one.
    seconds: float
    error_message: str


def measure_read_cost(content: bytes) -> ReadCost:
    """Return the cost of `read_table(content)` in a new process."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        return executor.submit(_measure_in_process, content).result()


def _measure_in_process(content: bytes) -> ReadCost:
    for tiny_file in (
        b"a,b\n1.5,u\n2,v",
        encode_xlsx([[1.5, "u"], [2, "v"]]),
        encode_xls(np.eye(2)),
    ):
        read_table(tiny_file, "warm-up")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak RSS.
    baseline_bytes, start_time = _read_status_bytes("VmRSS"), time.process_time()
    table_bytes, error_message = 0, ""
    try:
        table_bytes = int(read_table(content, "table").memory_usage().sum())
    except ValueError as error:
        error_message = str(error)
    return ReadCost(
        table_bytes,
        _read_status_bytes("VmHWM") - baseline_bytes,
        time.process_time() - start_time,
        error_message,
    )


def _read_status_bytes(field: str) -> int:
    [kilobytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def make_normal_array(row_count: int, column_count: int) -> Any:
    """Return a seeded array of standard normal floats."""
    return np.random.default_rng(0).normal(size=(row_count, column_count))


def make_digit_array(row_count: int, column_count: int) -> Any:
    """Return a seeded array of integers from 0 to 9."""
    return np.random.default_rng(0).integers(10, size=(row_count, column_count))


def encode_text(values: Any, cell_format: str, separator: str = ",") -> bytes:
    """Return `values` as delimited text with a header, formatted with `cell_format`."""
    header = separator.join(f"x{number}" for number in range(values.shape[1]))
    np.savetxt(stream := io.BytesIO(), values, cell_format, separator, header=header, comments="")
    return stream.getvalue()


def make_ragged_csv(row_count: int) -> bytes:
    """Return a CSV file with a header of 200 names and `row_count` rows of two values."""
    return encode_text(np.empty((0, 200)), "%d") + b"1,2\n" * row_count


def encode_npy(values: Any) -> bytes:
    """Return `values` as an .npy file."""
    np.save(stream := io.BytesIO(), values)
    return stream.getvalue()


def encode_npz(values: Any) -> bytes:
    """Return `values` as a compressed .npz file."""
    np.savez_compressed(stream := io.BytesIO(), values)
    return stream.getvalue()


def encode_mat(values: Any) -> bytes:
    """Return `values` as a compressed MATLAB file."""
    savemat(stream := io.BytesIO(), {"data": values}, do_compression=True)
    return stream.getvalue()


def encode_xlsx(rows: Iterable[Iterable[float | str]]) -> bytes:
    """Return `rows` as a workbook with shared strings, as Excel writes.

    Every row has an explicit height, as other spreadsheet programs write.
    """
    shared_strings: dict[str, int] = {}

    def format_cell(coordinate: str, value: float | str) -> str:
        if isinstance(value, str):
            index = shared_strings.setdefault(value, len(shared_strings))
            return f'<c r="{coordinate}" t="s"><v>{index}</v></c>'
        return f'<c r="{coordinate}"><v>{value}</v></c>'

    def format_row(number: int, values: Iterable[float | str]) -> str:
        coordinates = (f"{get_column_letter(column)}{number}" for column in count(1))
        cells = "".join(map(format_cell, coordinates, values, strict=False))
        return f'<row r="{number}" ht="13">{cells}</row>'

    Workbook().save(empty := io.BytesIO())
    with ZipFile(empty) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    data = "".join(map(format_row, count(1), rows))
    parts["xl/worksheets/sheet1.xml"] = (
        f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>{data}</sheetData></worksheet>'
    )
    shared = "".join(f"<si><t>{string}</t></si>" for string in shared_strings)
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}">{shared}</sst>'
    content_type = (
        f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    )
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", content_type)
    with ZipFile(stream := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return stream.getvalue()


def encode_xls(values: Any) -> bytes:
    """Return `values` as an Excel 2 sheet: a BOF record, one record per cell, and an EOF record."""
    cells = (
        struct.pack("<4H3xd", 3, 15, *coordinate, value)
        for coordinate, value in np.ndenumerate(values)
    )
    return struct.pack("<4H", 9, 4, 2, 16) + b"".join(cells) + struct.pack("<2H", 10, 0)


def make_unique_labels(row_count: int, column_count: int) -> list[list[str]]:
    """Return rows of strings that are all distinct."""
    return [[f"item {row}-{column}" for column in range(column_count)] for row in range(row_count)]


LARGE_FILE_BUILDERS: dict[str, Callable[[], bytes]] = {
    "CSV, floats, 100,000 × 5": lambda: encode_text(make_normal_array(100_000, 5), "%.16f"),
    "CSV, one digit, 100,000 × 50": lambda: encode_text(make_digit_array(100_000, 50), "%d"),
    "CSV, one letter, 100,000 × 50": lambda: encode_text(np.full((100_000, 50), "u"), "%s"),
    "CSV, text, 100,000 × 7": lambda: encode_text(np.array(make_unique_labels(100_000, 7)), "%s"),
    "CSV, floats and one emoji": lambda: (
        "😀".encode() + encode_text(make_normal_array(100_000, 5), "%.16f")
    ),
    "CSV, decimal commas, 100,000 × 17": lambda: encode_text(
        make_normal_array(100_000, 17), "%.2f", ";"
    ).replace(b".", b","),
    "CSV, wide, 6,500 × 200": lambda: encode_text(make_normal_array(6_500, 200), "%.4f"),
    "CSV, wide, one digit, 25,000 × 200": lambda: encode_text(make_digit_array(25_000, 200), "%d"),
    "CSV, ragged, 25,000 × 200": lambda: make_ragged_csv(25_000),
    "CSV, ragged, 100,000 × 200": lambda: make_ragged_csv(100_000),
    ".npy, floats, 100,000 × 12": lambda: encode_npy(make_normal_array(100_000, 12)),
    ".npy, bytes, 100,000 × 50": lambda: encode_npy(make_digit_array(100_000, 50).astype(np.uint8)),
    ".npz, booleans, 25,000 × 200": lambda: encode_npz(make_normal_array(25_000, 200) > 0),
    ".npz, booleans, 100,000 × 200": lambda: encode_npz(make_normal_array(100_000, 200) > 0),
    ".npz, U1000, 12,500 × 2": lambda: encode_npz(np.array(make_unique_labels(12_500, 2), "U1000")),
    ".mat, floats, 100,000 × 12": lambda: encode_mat(make_normal_array(100_000, 12)),
    ".xlsx, floats, 100,000 × 7": lambda: encode_xlsx(make_normal_array(100_000, 7).tolist()),
    ".xlsx, one digit, 100,000 × 30": lambda: encode_xlsx(make_digit_array(100_000, 30).tolist()),
    ".xlsx, text, 100,000 × 11": lambda: encode_xlsx(make_unique_labels(100_000, 11)),
    ".xls, floats, 16,000 × 32": lambda: encode_xls(make_normal_array(16_000, 32)),
}
