"""Detect a file's format, and dispatch to its reader."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ..errors import FileRefusal, Refusal, quote_text, wrap_parser_errors
from ..inference.missing import mask_missing_codes
from ..inference.questions import ParseContext
from ..limits import check_file_size, open_archive
from .arrays import (
    NPY_SIGNATURE,
    StoredArray,
    build_array_pair_table,
    build_array_table,
    open_npy,
    read_npz,
)
from .formats import is_record_format
from .matlab import is_mat_file, read_mat
from .text import read_text_table
from .workbooks import XLS_SIGNATURES, read_xls, read_xlsx

ZIP_SIGNATURE = b"PK\x03\x04"
UNSUPPORTED_FORMATS = {
    b"PAR1\x15": "Parquet",
    b"%PDF-": "PDF",
    b"\x89HDF": "HDF5",
    b"\x1f\x8b": "gzip",
    b"SQLite format 3\0": "SQLite",
}


def read_table(
    content: bytes, filename: str, language: str = "", answers: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read a text, Excel, NumPy or MATLAB file, or raise a `Refusal` that names the cause.

    `language` is the user's locale, such as "zh-CN", and selects the Windows code page. An
    ambiguous file raises `Ambiguous`. To resolve it, pass `answers` keyed by `Question.key`.
    """
    return read_files([(filename, content)], language, answers)


def read_files(
    files: Sequence[tuple[str, bytes]], language: str = "", answers: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read one file, or the .npy files of X and y in either order, given as (name, content)."""
    context = ParseContext(answers or {})
    for _, content in files:
        check_file_size(content)
    if len(files) == 1:
        [(filename, content)] = files
        with wrap_parser_errors(filename):
            frame = _read_file(filename, content, language, context)
    else:
        frame = build_array_pair_table(_open_npy_pair(files), context)
    mask_missing_codes(frame, context)
    frame.attrs = {"notes": context.notes, "questions": context.questions}
    return frame


def _read_file(filename: str, content: bytes, language: str, context: ParseContext) -> pd.DataFrame:
    """Read one file. Detect its format from `content`, because extensions are often wrong."""
    if content.startswith(NPY_SIGNATURE):
        return build_array_table(open_npy(filename, content))
    if content.startswith(XLS_SIGNATURES):
        return read_xls(content, context)
    if is_mat_file(content):
        return read_mat(filename, content, context)
    if content.startswith(ZIP_SIGNATURE):
        with open_archive(content) as archive:
            if all(name.endswith(".npy") for name in archive.namelist()):
                return read_npz(filename, archive, context)
        return read_xlsx(content, context)
    for signature, format_name in UNSUPPORTED_FORMATS.items():
        if content.startswith(signature):
            raise Refusal(f"The file's format is {format_name}. Save the table as CSV.")
    if filename.lower().endswith((".npy", ".npz")):
        raise FileRefusal(f"{quote_text(filename)} is not a NumPy file. Save it with numpy.save.")
    return read_text_table(content, language, context)


def _open_npy_pair(files: Sequence[tuple[str, bytes]]) -> list[StoredArray]:
    if len(files) != 2 or not all(content.startswith(NPY_SIGNATURE) for _, content in files):
        raise Refusal("Choose one file, or two .npy files: one with X and one with y.")
    arrays = []
    for filename, content in files:
        with wrap_parser_errors(filename):
            arrays.append(open_npy(filename, content))
    return arrays


def estimate_read_megabytes(content: bytes) -> float:
    """Estimate the peak memory of reading `content`. See `benchmarks/reading_memory.py`."""
    megabytes = len(content) / 1e6
    if is_mat_file(content):
        return min(240, 60 + 200 * megabytes)  # with the process that converts it
    is_container = content.startswith((ZIP_SIGNATURE, *XLS_SIGNATURES))
    if is_container or is_record_format(content):
        return min(240, 200 * megabytes)
    return 10 * megabytes + min(40, 100 * megabytes)
