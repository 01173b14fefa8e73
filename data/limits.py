"""Size limits for input files."""

import io
from zipfile import ZipFile

from .errors import Refusal

MEGABYTE = 2**20
MAX_FILE_BYTES = 10 * MEGABYTE
MAX_UNPACKED_BYTES = 100 * MEGABYTE
MAX_TEXT_BYTES = 30 * MEGABYTE
MAX_ROW_COUNT = 100_000
MAX_COLUMN_COUNT = 200
MAX_CELL_COUNT = 5_000_000


def check_file_size(content: bytes) -> None:
    """Raise `Refusal` if `content` exceeds `MAX_FILE_BYTES`."""
    if len(content) > MAX_FILE_BYTES:
        raise Refusal(
            f"The file is larger than {MAX_FILE_BYTES // MEGABYTE} MB. Keep fewer rows or columns."
        )


def check_table_shape(row_count: int = 0, column_count: int = 0) -> None:
    """Raise `Refusal` if the row, column or cell count exceeds its limit."""
    if row_count > MAX_ROW_COUNT:
        raise Refusal(f"The table has more than {MAX_ROW_COUNT:,} rows. Keep a sample of them.")
    if column_count > MAX_COLUMN_COUNT:
        raise Refusal(
            f"The table has more than {MAX_COLUMN_COUNT} columns. Keep the ones you need."
        )
    check_cell_count(row_count * column_count)


def check_cell_count(cell_count: int) -> None:
    """Raise `Refusal` if `cell_count` exceeds `MAX_CELL_COUNT`."""
    if cell_count > MAX_CELL_COUNT:
        raise Refusal(
            f"The table has more than {MAX_CELL_COUNT:,} cells (rows × columns). "
            "Keep fewer rows or columns."
        )


def check_text_size(byte_count: int) -> None:
    """Raise `Refusal` if `byte_count` exceeds `MAX_TEXT_BYTES`.

    A small workbook or archive can repeat a long string in every cell.
    """
    if byte_count > MAX_TEXT_BYTES:
        raise Refusal(
            f"The file holds more than {MAX_TEXT_BYTES // MEGABYTE} MB of text. "
            "Remove the columns of long text."
        )


def open_archive(content: bytes) -> ZipFile:
    """Open an .xlsx or .npz file. Raise `Refusal` if its uncompressed size exceeds the limit."""
    archive = ZipFile(io.BytesIO(content))
    # The stated sizes can be trusted: zipfile stops reading a member at its stated size.
    check_unpacked_size(sum(member.file_size for member in archive.infolist()))
    return archive


def check_unpacked_size(byte_count: int) -> None:
    """Raise `Refusal` if `byte_count` exceeds `MAX_UNPACKED_BYTES`."""
    if byte_count > MAX_UNPACKED_BYTES:
        raise Refusal(
            f"The file unpacks to more than {MAX_UNPACKED_BYTES // MEGABYTE} MB. "
            "Keep only the data you need."
        )
