"""Text files in any dialect parse to the same values, or raise an error that names the cause."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data.inference.questions import Ambiguous
from data.inference.rows import CHUNK_ROW_COUNT
from data.limits import MAX_COLUMN_COUNT, MAX_FILE_BYTES, MAX_ROW_COUNT
from data.readers.arrays import NPY_SIGNATURE
from data.readers.files import ZIP_SIGNATURE, read_table
from data.readers.matlab import is_mat_file
from data.readers.workbooks import XLS_SIGNATURES

hypothesis_settings = settings(derandomize=True, max_examples=150, deadline=None, database=None)

NAMES = {
    "cp1252": ["área", "preço", "duração", "região"],
    "gbk": ["身高", "体重", "学习时间", "睡眠时间"],
    "cp949": ["면적", "방수", "가격", "나이"],
}


def read_text(text: str) -> pd.DataFrame:
    return read_table(text.encode(), "pasted.txt")


@st.composite
def generate_table_files(draw: st.DrawFn) -> tuple[bytes, list[list[float]], list[str] | None]:
    """Draw a file's content, its values, and its expected column names (None if not checked)."""
    width = draw(st.integers(2, 4))
    number = st.integers(-(10**7), 10**7).map(lambda cents: cents / 100)
    values = draw(st.lists(st.lists(number, min_size=width, max_size=width), min_size=1))
    separator = draw(st.sampled_from([",", ", ", ";", "\t", " ", "   "]))
    decimal = "." if "," in separator else draw(st.sampled_from(".,"))
    code_page = draw(st.sampled_from(list(NAMES)))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", code_page]))

    rows = [[f"{value:.2f}".replace(".", decimal) for value in row] for row in values]
    names = [f"column {position + 1}" for position in range(width)]
    if draw(st.booleans()):
        names = NAMES[code_page][:width]
        rows.insert(0, names)
        if separator.strip(" ") and draw(st.booleans()):
            rows = [[str(i - 1) if i else "", *row] for i, row in enumerate(rows)]
    quote = draw(st.sampled_from(["", '"']))
    lines = [separator.join(quote + cell + quote for cell in row) for row in rows]
    for position in draw(st.lists(st.integers(0, len(lines)), max_size=2)):
        lines.insert(position, draw(st.sampled_from(["", "  ", separator * (width - 1)])))
    above = draw(st.sampled_from([[], ["Survey"], ["Survey", ""], ["# made in 2024, by a class"]]))
    if above[:1] and above[0][0] == "#" and names[0] == "column 1" and width == 2:
        # A comment that splits as the data does cannot be told from numpy.savetxt's header.
        names = ["made in 2024", "by a class"] if "," in separator else names
    line_end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = line_end.join(above + lines) + draw(st.sampled_from(["", line_end]))
    return text.encode(encoding), values, names if encoding != code_page else None


@hypothesis_settings
@given(generate_table_files())
def test_text_dialects_round_trip(
    table_file: tuple[bytes, list[list[float]], list[str] | None],
) -> None:
    content, values, names = table_file
    # Random rows can add up, look like a code, or count up as a header may.
    answers = {f"missing:{value:.10g}": "value" for row in values for value in row}
    answers["totals"] = "keep"
    try:
        frame = read_table(content, "table.csv", answers=answers)
    except Ambiguous as ambiguous:
        assert ambiguous.question.key == "header"
        frame = read_table(content, "table.csv", answers=answers | {"header": "no"})
    assert frame.to_numpy().tolist() == values
    assert names is None or list(frame.columns) == names


@hypothesis_settings
@given(st.lists(st.tuples(st.floats(allow_nan=False), st.floats(allow_nan=False)), min_size=1))
def test_floats_round_trip_exactly(values: list[tuple[float, float]]) -> None:
    text = "a,b\n" + "\n".join(f"{a!r},{b!r}" for a, b in values)
    answers = {f"missing:{value:.10g}": "value" for row in values for value in row}
    frame = read_table(text.encode(), "a.csv", answers=answers | {"totals": "keep"})
    np.testing.assert_array_equal(frame, values)


@hypothesis_settings
@given(st.one_of(st.binary(), st.text('0123.,;\t "#\n\r-ea`').map(str.encode)))
def test_arbitrary_bytes_return_table_or_refusal(content: bytes) -> None:
    try:
        frame = read_table(content, "anything.csv")
    except ValueError as error:
        is_binary = content.startswith((NPY_SIGNATURE, ZIP_SIGNATURE, *XLS_SIGNATURES))
        is_binary |= is_mat_file(content)
        assert is_binary or isinstance(error.__cause__, csv.Error | None)
    else:
        assert frame.columns.is_unique and all(frame.columns)


def test_comment_header_adds_note() -> None:
    frame = read_text("# area, price\n1,2\n3,4")
    assert frame.to_dict("list") == {"area": [1, 3], "price": [2, 4]}
    assert frame.attrs["notes"] == ["The # line in row 1 is read as column names."]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("a,b\n1.234,1\n5.678,2", [1.234, 5.678]),
        ("a\tb\n1.234\t1\n5.678\t2", [1.234, 5.678]),
        ("a;b\n1,234;1\n5,678;2", [1.234, 5.678]),
        ("a\tb\n1,234\t0,5\n5\t2", [1.234, 5]),
        ("a;b\n1.234;1\n1.234,5;2", [1234, 1234.5]),
        ('a,b\n"1,234",1\n"1,234,567",2', [1234, 1234567]),
        ("a;b\n1\u00a0234,5;1\n−２;2", [1234.5, -2]),
        ("a b\n1. 1\n2,5 2", [1, 2.5]),
        ("a，b\n1，2\n3，4", [1, 3]),
        ('a,b\n1,"x;y"\n2,"z;w"', [1, 2]),
        ("a,b\n#N/A,1\n2,2\n-,3\n,4", [np.nan, 2, np.nan, np.nan]),
        ("kind,a\nu,\nv,2\nu,3", [np.nan, 2, 3]),
        ("# a b\n1 2\n3 4", [1, 3]),
        ("Survey of 2024\na b c\n1 2 3\n4 5 6", [1, 4]),
        ("sep=;\na;b\ncm;kg\n1;2\n3;4", [1, 3]),
        ("Year,2024\n\na,b,c\n1,2,3\n4,5,6", [1, 4]),
        ("2024,,\na,b,c\n1,2,3\n4,5,6", [1, 4]),
        ("```csv\na,b\n1,2\n# a pause\n3,4\n```", [1, 3]),
    ],
)
def test_text_layouts(text: str, column: list[float]) -> None:
    np.testing.assert_array_equal(read_text(text)["a"], column)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\n1,234\t1\n5,678\t2", "“1,234” mean, in row 2"),
        ("a;b\n852;1\n2.104;2", "“2.104” mean, in row 3"),
        ("a;b\n2.104;0,5\n1.600;1,5", "“2.104” mean, in row 2"),
        ("a,b\n1,5,2,5\n3,5,4,5", "Row 2 .* semicolons"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2", "Row 3 .* NA"),
        ('a,b\n1,"2\n3,4\n5,6', "Row 2 has a quotation mark"),
        ("a,b\n", "no rows of data"),
        ("x1,x2\n", "no rows of data"),
        (" \n", "empty"),
        ("", "empty"),
        ("\0\1\2", "not a table"),
    ],
)
def test_text_error_messages(text: str, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_repeated_accents_stay_utf8() -> None:
    content = ("peso,fruta\n" + "1,maçã\n2,avelã\n" * 100).encode()
    assert set(read_table(content, "a.csv")["fruta"]) == {"maçã", "avelã"}


def test_fourth_decimal_resolves_ambiguous_mark() -> None:
    assert read_text("a;b\n852;1\n2.1040;2\n3.125;3")["a"].tolist() == [852, 2.104, 3.125]


def test_index_has_line_numbers_and_skips_add_notes() -> None:
    frame = read_text('Survey\n\n,a,b\n0,1,"two\nlines"\n\n1,2,-\n2,3')
    assert frame.index.tolist() == [4, 7, 8]
    assert frame["b"].tolist()[:2] == ["two\nlines", "-"]
    title, short, index = frame.attrs["notes"]
    assert "Survey" in title and "Row 8 ends early" in short and "first column" in index


def test_one_text_cell_is_not_a_header() -> None:
    assert read_text("oops,2,3\n4,5,6\n7,8,9")["column 1"].tolist() == ["oops", "4", "7"]


@pytest.mark.parametrize("index", [True, False])
def test_unnamed_columns_from_pandas(index: bool) -> None:
    values = [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]
    assert read_text(pd.DataFrame(values).to_csv(index=index)).to_numpy().tolist() == values


def test_names_are_unique_and_never_empty() -> None:
    assert list(read_text("a,a,,a (2),\n1,2,3,4,").columns) == [
        "a",
        "a (2)",
        "column 3",
        "a (2) (2)",
    ]


def test_rows_after_layout_sample_are_validated() -> None:
    row_count = 2 * CHUNK_ROW_COUNT
    frame = read_text("a;b;\n" + "1,234;1;\n" * row_count + "# a pause\n0,5\n# the end\n2;3;late")
    assert frame["a"].tolist() == [1.234] * row_count + [0.5, 2]
    assert frame["column 3"].dropna().to_dict() == {row_count + 5: "late"}
    skipped, short = frame.attrs["notes"]
    assert skipped == f"Row {row_count + 2} (“# a pause”) is not data and is skipped, with 1 more."
    assert short.startswith(f"Row {row_count + 3} ends early.")
    with pytest.raises(ValueError, match=f"Row {row_count + 2} has a different number"):
        read_text("a,b\n" + "1,2\n" * row_count + "1,2,3")


def test_last_leading_comment_is_header() -> None:
    frame = read_text("# about\n" * 300 + "# a,b\n1,2\n# c,d\n3,4")
    assert list(frame.columns) == ["a", "b"]
    assert frame.attrs["notes"][0] == "Row 1 (“# about”) is not data and is skipped, with 300 more."


def test_size_limits() -> None:
    assert len(read_text("a,b\n" + "1,2\n" * MAX_ROW_COUNT)) == MAX_ROW_COUNT
    assert read_text("1," * MAX_COLUMN_COUNT).shape == (1, MAX_COLUMN_COUNT)
    for text, message in [
        ("1,2\n" * (MAX_ROW_COUNT + 1), "100,000 rows"),
        ("1," * (MAX_COLUMN_COUNT + 1), "200 columns"),
        ("1" * (MAX_FILE_BYTES + 1), "10 MB"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_text(text)


def test_format_libraries_load_on_first_use() -> None:
    lazy = "{'openpyxl', 'xlrd', 'scipy.io', 'charset_normalizer'}"
    code = f"import sys, data.readers; assert not {lazy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("language", "code_page"), [("pt-BR", "cp1252"), ("zh-CN", "gbk"), ("ko", "cp949")]
)
def test_language_selects_encoding(language, code_page):
    for name in NAMES[code_page]:
        for encoding in (code_page, "utf-8", "utf-8-sig", "utf-16"):
            content = f"{name},y\n1,2\n3,4\n".encode(encoding)
            assert list(read_table(content, "a.csv", language).columns) == [name, "y"], encoding
