"""Reading takes memory in proportion to the file or its table, and stops at the stated limits."""

import io
import sys
from collections.abc import Callable
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from data.errors import Refusal
from data.limits import MAX_CELL_COUNT
from data.readers.files import estimate_read_megabytes, read_files, read_table
from tests.support import reading_memory as files
from tests.support.reading_memory import MEGABYTE, measure_read_cost

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="The peak comes from /proc.")

BASELINE_BYTES = 25 * MEGABYTE
TOO_MANY_CELLS = "more than 5,000,000 cells .* Keep fewer rows or columns"


def replace_in_workbook(workbook: bytes, old: str, new: str) -> bytes:
    with (
        ZipFile(io.BytesIO(workbook)) as source,
        ZipFile(stream := io.BytesIO(), "w", ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old.encode(), new.encode()))
    return stream.getvalue()


def build_small_workbook() -> bytes:
    return files.encode_xlsx([["a", "b"], [1, 2]])


ACCEPTED = {
    "floats": files.LARGE_FILE_BUILDERS["CSV, floats, 100,000 × 5"],
    "digits": lambda: files.encode_text(files.make_digit_array(100_000, 20), "%d"),
    "ragged": lambda: files.make_ragged_csv(25_000),
    "comments": lambda: (b"# " + b"ab," * 30 + b"\n") * 50_000 + b"1,2\n3,4",
    "padded text": files.LARGE_FILE_BUILDERS[".npz, U1000, 12,500 × 2"],
    "shared texts": lambda: replace_in_workbook(
        build_small_workbook(), "</sst>", "<si><t>unused</t></si>" * 400_000 + "</sst>"
    ),
    "blank rows with a height": lambda: replace_in_workbook(
        build_small_workbook(), "</sheetData>", '<row ht="13"/>' * 200_000 + "</sheetData>"
    ),
}

REFUSED = {
    "ragged": (lambda: files.make_ragged_csv(100_000), "cells"),
    "booleans": (lambda: files.encode_npz(np.zeros((100_000, 200), bool)), "cells"),
    "one line": (lambda: b"11," * 3_000_000, "200 columns"),
    "one row of many lines": (lambda: b'"1\n1",' * 1_500_000, "200 columns"),
    "styles": (
        lambda: replace_in_workbook(
            build_small_workbook(), "</cellXfs>", "<xf/>" * 300_000 + "</cellXfs>"
        ),
        "too many styles",
    ),
    "one huge text": (lambda: files.encode_xlsx([[1, "u" * 20_000_000]]), "other details"),
}


@needs_linux
@pytest.mark.parametrize("build_file", ACCEPTED.values(), ids=ACCEPTED)
def test_peak_memory_is_proportional_to_size(build_file: Callable[[], bytes]) -> None:
    content = build_file()
    cost = measure_read_cost(content)
    assert cost.error_message == ""
    assert cost.peak_bytes < BASELINE_BYTES + max(5 * len(content), 2 * cost.table_bytes)


@needs_linux
@pytest.mark.parametrize(("build_file", "cause"), REFUSED.values(), ids=REFUSED)
def test_limit_is_checked_before_allocation(build_file: Callable[[], bytes], cause: str) -> None:
    content = build_file()
    cost = measure_read_cost(content)
    assert cause in cost.error_message
    assert cost.peak_bytes < BASELINE_BYTES + 2 * len(content)


@pytest.mark.parametrize(
    "build_file",
    [files.make_ragged_csv, lambda rows: files.encode_npz(np.zeros((rows, 200), bool))],
    ids=["csv", "npz"],
)
def test_cell_limit_is_exact(build_file: Callable[[int], bytes]) -> None:
    assert read_table(build_file(25_000), "a").size == MAX_CELL_COUNT
    with pytest.raises(Refusal, match=TOO_MANY_CELLS):
        read_table(build_file(25_001), "a")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (b"", b'{"a":1.5,"b":2.5}\n'),
        (b"@relation r\n@attribute a numeric\n@data\n", b"1\n"),
        (b"", b"1 1:1 49:2\n"),
    ],
    ids=["json", "arff", "libsvm"],
)
def test_record_formats_reserve_more_memory_than_csv(header: bytes, line: bytes) -> None:
    content = header + line * (MEGABYTE // len(line))
    assert estimate_read_megabytes(content) > 3 * estimate_read_megabytes(
        b"1,2\n" * (len(content) // 4)
    )


def test_cell_limit_applies_to_sheets() -> None:
    header = [f"x{number}" for number in range(200)]
    with pytest.raises(Refusal, match=TOO_MANY_CELLS):
        read_table(files.encode_xlsx([header] + [[1, 2]] * 25_001), "a.xlsx")


def test_cell_limit_includes_x_and_y() -> None:
    x, y = np.zeros((100_000, 50), bool), np.zeros(100_000, bool)
    with pytest.raises(Refusal, match=TOO_MANY_CELLS):
        read_files([("X.npy", files.encode_npy(x)), ("y.npy", files.encode_npy(y))])


def test_empty_columns_do_not_count_as_cells() -> None:
    assert read_table((b"1,2" + b"," * 198 + b"\n") * 26_000, "a.csv").shape == (26_000, 2)


@pytest.mark.parametrize(
    "build_file",
    [
        lambda: files.encode_xlsx([[1, "u" * 32_000]] * 1_000),
        lambda: files.encode_npz(np.full(1_000, b"u" * 32_000)),
    ],
    ids=["xlsx", "npz"],
)
def test_text_size_limit(build_file: Callable[[], bytes]) -> None:
    with pytest.raises(Refusal, match="more than 30 MB of text"):
        read_table(build_file(), "a")


def test_shared_strings_drop_styles_and_phonetic_runs() -> None:
    styled = "<r><t>pre</t></r><r><rPr><b/></rPr><t>ço</t></r><rPh sb='0' eb='1'><t>p</t></rPh>"
    frame = read_table(replace_in_workbook(build_small_workbook(), "<t>a</t>", styled), "a.xlsx")
    assert frame.to_dict("list") == {"preço": [1], "b": [2]}
