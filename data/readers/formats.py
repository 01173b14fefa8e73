"""Text formats that are not delimited: JSON records, ARFF and libsvm."""

import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import pandas as pd
lazy from scipy.io import arff

from ..errors import Refusal
from ..inference.questions import ParseContext
from ..inference.rows import format_rows, normalise_rows
from ..inference.table import build_table
from ..limits import check_table_shape
from ..scikit import import_sklearn_module
from .arrays import build_xy_table

_SAMPLE_BYTE_COUNT = 2**16
_JSON = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')
_ARFF = re.compile(r"(\s*%.*\n)*\s*@relation\s", re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)
_LIBSVM_LINE = re.compile(r"\s*[-+.\de]+(\s+\w+:[-+.\de]+)*\s*(#.*)?", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"[0-2]?\d:[0-5]\d")


def find_format_reader(sample: str) -> Callable[[str, ParseContext], pd.DataFrame] | None:
    """Return the reader for text that begins with `sample`, or None if it is delimited."""
    if _MARKUP.match(sample):
        raise Refusal("The file is HTML or XML. Open it in a spreadsheet, and save it as CSV.")
    if _JSON.match(sample):
        return _read_json
    if _ARFF.match(sample):
        return _read_arff
    pairs = [word for word in sample.split() if ":" in word]
    is_libsvm = all(map(_LIBSVM_LINE.fullmatch, sample.splitlines()))
    return _read_libsvm if is_libsvm and not all(map(_TIME_OF_DAY.fullmatch, pairs)) else None


def is_record_format(content: bytes) -> bool:
    """Return whether `content` starts as JSON, ARFF or libsvm, whose parsers load all records."""
    # Their syntax is ASCII. Dropping other bytes removes a byte-order mark and UTF-16's padding.
    sample = content[:_SAMPLE_BYTE_COUNT].decode("ascii", "ignore").replace("\0", "")
    complete_lines = sample.rpartition("\n")[0] or sample
    return not _MARKUP.match(sample) and find_format_reader(complete_lines) is not None


def _read_json(text: str, context: ParseContext) -> pd.DataFrame:
    """Read a list of objects, or one object on each line."""
    lines = filter(str.strip, io.StringIO(text))
    try:
        records = json.loads(text) if text.lstrip()[0] == "[" else list(map(json.loads, lines))
    except ValueError:
        records = []
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        raise Refusal(
            "The file is JSON, but not a list of records with one object for each row. Save it as "
            'CSV, or from pandas with to_json(orient="records").'
        )
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_table_shape(len(records), len(names))
    return _build_named_table(
        names, ([row.get(name) for name in names] for row in records), context
    )


def _read_arff(text: str, context: ParseContext) -> pd.DataFrame:
    try:
        records, attributes = arff.loadarff(io.StringIO(text))
    except Exception as error:  # SciPy raises many exception types
        raise Refusal(
            "The file is in Weka's ARFF format, of which only dense numeric, date and ASCII "
            "nominal attributes are read. Save it as CSV."
        ) from error
    rows = (
        [value.decode() if isinstance(value, bytes) else value for value in record.item()]
        for record in records
    )
    return _build_named_table(attributes.names(), rows, context)


def _read_libsvm(text: str, context: ParseContext) -> pd.DataFrame:
    try:
        x, y = import_sklearn_module("datasets").load_svmlight_file(io.BytesIO(text.encode()))
    except (ValueError, OverflowError) as error:
        raise Refusal(f"The file is in libsvm's format, but cannot be read: {error}") from None
    check_table_shape(x.shape[0], x.shape[1] + 1)
    context.notes.append("The file is in libsvm's format, so a feature that is not listed is 0.")
    return build_xy_table(list(x.toarray().T), y)


def _build_named_table(
    names: Sequence[object], rows: Iterable[Sequence[object]], context: ParseContext
) -> pd.DataFrame:
    """Return a table of `rows`, numbered from 1. Cells are parsed like spreadsheet cells."""
    # The format declares its column names, so the header is not in question.
    context.answers = {**context.answers, "header": "yes"}
    table = build_table(normalise_rows(format_rows(enumerate(chain([names], rows)))), None, context)
    context.questions[:] = [question for question in context.questions if question.key != "header"]
    return table
