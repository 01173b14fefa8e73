"""Read MATLAB .mat files, with the same limits as NumPy arrays."""

import io
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from ..errors import Refusal
from ..inference.questions import ParseContext
from ..limits import MAX_CELL_COUNT, MEGABYTE, check_unpacked_size
from .arrays import read_npz

HEADER_BYTES, COMPRESSED_ELEMENT_TYPE = 128, 15
BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
# Version 4 has no signature. Five 32-bit integers (type, rows, columns, whether complex, and the
# name's length), little- or big-endian, precede the first variable's name.
VERSION_4_HEADER = re.compile(
    rb"(?s)(?:[\0-\x34]\0{3}.{8}[\0\1]\0{3}[\2-@]\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}[\2-@])"
    rb"[A-Za-z]\w*\0"
)
MAT_CONVERTER_PATH = Path(__file__).with_name("mat_to_npz.py")
TIMEOUT_SECONDS = 30


def is_mat_file(content: bytes) -> bool:
    """Return whether `content` starts with a MAT-file header of any version."""
    has_signature = content.startswith(b"MATLAB") and content[126:HEADER_BYTES] in BYTE_ORDERS
    return has_signature or VERSION_4_HEADER.match(content) is not None


def read_mat(filename: str, content: bytes, context: ParseContext) -> pd.DataFrame:
    """Convert a MAT-file to .npz in a subprocess, and return its table."""
    if content.startswith(b"MATLAB 7.3"):
        raise Refusal("The file is in MATLAB's format 7.3. Save it again with the option -v7.")
    if content.startswith(b"MATLAB"):  # version 4 has no compression
        _check_unpacked_size(content)
    # A corrupt byte can crash SciPy's reader, so it runs in a subprocess.
    command = [sys.executable, "-P", str(MAT_CONVERTER_PATH), str(MAX_CELL_COUNT)]
    converted = subprocess.run(
        command, input=content, capture_output=True, check=True, timeout=TIMEOUT_SECONDS
    )
    with ZipFile(io.BytesIO(converted.stdout)) as archive:
        if not archive.namelist():
            raise Refusal(
                "The file holds no matrix of numbers. Save X and y as variables of their own."
            )
        return read_npz(filename, archive, context)


def _check_unpacked_size(content: bytes) -> None:
    """Raise `Refusal` if the uncompressed size exceeds the limit.

    SciPy decompresses a whole variable, which may be far larger than its declared shape.
    """
    tag = struct.Struct(f"{BYTE_ORDERS[content[126:HEADER_BYTES]]}II")
    offset, unpacked_bytes = HEADER_BYTES, 0
    while offset < len(content):
        element_type, size = tag.unpack_from(content, offset)
        packed = (
            content[offset + tag.size : offset + tag.size + size]
            if element_type == COMPRESSED_ELEMENT_TYPE
            else b""
        )
        stream = zlib.decompressobj()
        while packed and not stream.eof:
            unpacked_bytes += len(stream.decompress(packed, MEGABYTE))
            check_unpacked_size(unpacked_bytes)
            packed = stream.unconsumed_tail
        offset += tag.size + size
