"""Read NumPy arrays in blocks, and build a table from one array or from X and y."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..errors import Refusal, quote_text, wrap_parser_errors
from ..inference.questions import ParseContext
from ..limits import MEGABYTE, check_cell_count, check_table_shape, check_text_size

NPY_SIGNATURE = b"\x93NUMPY"
MAX_HEADER_BYTES = 2**14  # More than NumPy itself accepts.
NPY_BLOCK_BYTES = MEGABYTE


@dataclass(frozen=True)
class StoredArray:
    """An array whose header has passed the limits, and whose values are still in the stream."""

    name: str
    filename: str  # The same as the name, unless the array is in an archive.
    stream: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_stored_by_column: bool

    @property
    def row_count(self) -> int:
        """Return the length of the first axis."""
        return self.shape[0]

    @property
    def column_count(self) -> int:
        """Return the number of columns, which is 1 for a flat array."""
        return math.prod(self.shape[1:])


def open_array(stream: IO[bytes], size: int, name: str, filename: str) -> StoredArray:
    """Read and check the header of a stream of `size` bytes."""
    start = io.BytesIO(stream.read(MAX_HEADER_BYTES))
    major, _ = npy.read_magic(start)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, is_stored_by_column, dtype = read_header(start)
    if dtype.hasobject:
        raise Refusal(
            "The array holds Python objects, which are not safe to load. "
            "Convert it with .astype(float), or .astype(str) for labels, and save it again."
        )
    if dtype.kind not in "biufUS":
        raise Refusal("The array must hold real numbers or text, in one type for all its columns.")
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise Refusal(f"The array has shape {shape}. A table needs (rows, columns) or (rows,).")
    check_table_shape(*shape)
    if math.prod(shape) * dtype.itemsize > size - start.tell():
        raise Refusal("The file is cut short: it holds less data than its header says.")
    check_text_size(math.prod(shape[1:]) * dtype.itemsize)  # A block is at least one row.
    stream.seek(start.tell())
    return StoredArray(name, filename, stream, shape, dtype, is_stored_by_column)


def read_array_columns(array: StoredArray) -> list[Any]:
    """Return each column as a float64 array or a pandas string array."""
    with wrap_parser_errors(array.filename):
        return (
            _read_text_columns(array) if array.dtype.kind in "US" else _read_numeric_columns(array)
        )


def _read_numeric_columns(array: StoredArray) -> list[NDArray[np.float64]]:
    columns = np.empty((array.column_count, array.row_count))
    for column_index, start, values in _iterate_column_chunks(array):
        with np.errstate(all="ignore"):  # A long double may become infinite: reported later.
            columns[column_index, start : start + len(values)] = values
    return list(columns)


def _read_text_columns(array: StoredArray) -> list[Any]:
    columns: list[list[pa.Array]] = [[] for _ in range(array.column_count)]
    size = 0
    for column_index, _, values in _iterate_column_chunks(array):
        # NumPy pads strings to a fixed width. Arrow does not, and it rejects invalid UTF-8.
        chunk = pa.array(values.tolist(), pa.large_string())
        size += chunk.buffers()[-1].size
        check_text_size(size)
        columns[column_index].append(chunk)
    return [pd.array(pa.chunked_array(chunks), dtype="str") for chunks in columns]


def _iterate_column_chunks(array: StoredArray) -> Iterator[tuple[int, int, NDArray[Any]]]:
    """Yield (column index, first row index, values) for each chunk, in file order."""
    column_indices = list(range(array.column_count))
    # An array that is stored by column is like several arrays of one column, one after another.
    groups = (
        [[column_index] for column_index in column_indices]
        if array.is_stored_by_column
        else [column_indices]
    )
    for group in groups:
        row_bytes = len(group) * array.dtype.itemsize
        block_rows = max(1, NPY_BLOCK_BYTES // row_bytes)
        for start in range(0, array.row_count, block_rows):
            row_count = min(block_rows, array.row_count - start)
            block = np.frombuffer(array.stream.read(row_count * row_bytes), array.dtype)
            for column_index, values in zip(
                group, block.reshape(row_count, len(group)).T, strict=True
            ):
                yield column_index, start, values


def open_npy(filename: str, content: bytes) -> StoredArray:
    """Validate the header of an .npy file, without reading its values."""
    return open_array(io.BytesIO(content), len(content), name=filename, filename=filename)


def read_npz(filename: str, archive: ZipFile, context: ParseContext) -> pd.DataFrame:
    """Read a file's only array, its only two, or the two named X and y."""

    def open_member(name: str) -> StoredArray:
        return open_array(archive.open(name), archive.getinfo(name).file_size, name, filename)

    names = archive.namelist()
    if len(names) == 1:
        return build_array_table(open_member(names[0]))
    x_and_y = [name for name in names if name.lower().removesuffix(".npy") in ("x", "y")]
    pair = names if len(names) == 2 else x_and_y
    if len(pair) != 2:
        raise Refusal(
            f"The file holds {len(names)} arrays, and it is unclear which are X and y. "
            "Save it again with two that have those names."
        )
    if len(names) > 2:
        context.notes.append(f"Only X and y are read, of the file's {len(names)} arrays.")
    return build_array_pair_table([open_member(name) for name in pair], context)


def build_array_table(array: StoredArray) -> pd.DataFrame:
    """Return `array` as a table with numbered columns."""
    return _build_frame(_name_columns_by_number(read_array_columns(array), prefix="column "))


def build_array_pair_table(pair: Sequence[StoredArray], context: ParseContext) -> pd.DataFrame:
    """Join X and y, given in either order, as the columns x1, x2, …, y."""
    x, y = sorted(pair, key=_get_target_sort_key)
    if y.column_count != 1:
        raise Refusal(
            f"y must be flat or one column, but {quote_text(x.name)} has shape {x.shape} "
            f"and {quote_text(y.name)} has shape {y.shape}."
        )
    if x.row_count != y.row_count:
        raise Refusal(
            f"X and y differ in length: {quote_text(x.name)} has {x.row_count:,} rows and "
            f"{quote_text(y.name)} has {y.row_count:,}. X needs one row for each value of y."
        )
    check_cell_count(x.row_count * (x.column_count + 1))
    if not _is_named("y", y.name) or _is_named("y", x.name):
        context.notes.append(f"{quote_text(x.name)} is read as X, and {quote_text(y.name)} as y.")
    return build_xy_table(read_array_columns(x), *read_array_columns(y))


def build_xy_table(x_columns: list[Any], y: Any) -> pd.DataFrame:
    """Return a table with the columns x1, x2, …, y."""
    return _build_frame(_name_columns_by_number(x_columns, prefix="x") | {"y": y})


def _get_target_sort_key(array: StoredArray) -> tuple[bool, int, bool]:
    by_name = _is_named("y", array.name) - _is_named("x", array.name)
    return array.column_count == 1, by_name, len(array.shape) == 1


def _is_named(letter: str, filename: str) -> bool:
    """Return whether `letter` is a word of `filename`, as in "lesson2_Y_train.npy"."""
    return letter in re.findall("[a-z]+", filename.lower())


def _name_columns_by_number(columns: list[Any], prefix: str) -> dict[str, Any]:
    return {f"{prefix}{number}": column for number, column in enumerate(columns, start=1)}


def _build_frame(columns: dict[str, Any]) -> pd.DataFrame:
    frame = pd.DataFrame(columns, copy=False)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    return frame
