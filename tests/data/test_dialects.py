"""Random tables round-trip through every supported format, directly or after an answer."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from data import Ambiguous, read_table
from tests.support.data_files import (
    build_mat_file,
    build_npy_file,
    build_xls_file,
    build_xlsx_file,
    join_table_notes,
)
from tests.support.sampling import select_count

TABLE_COUNT = select_count(150, 400)
NAMES = {
    ("cp1252", "pt"): ["área", "preço", "duração", "região", "nível"],
    ("gbk", "zh"): ["身高", "体重", "学习时间", "睡眠时间", "地区"],
    ("cp949", "ko"): ["면적", "방수", "가격", "나이", "지역"],
}
SEPARATOR_PAIRS = [
    (".", ""),
    (".", ","),
    (".", " "),
    (".", "'"),
    (",", ""),
    (",", "."),
    (",", "\u00a0"),
]
UNITS = ["{}", "{}", "{}", "${}", "{} €", "{}%"]


def choose_option(random, options):
    return options[random.integers(len(options))]


def generate_column(random, rows, value_type):
    if value_type == "labels":
        return [choose_option(random, ["north", "far south", "east"]) for _ in range(rows)], None
    if value_type == "dates":
        return [
            datetime(2020, 1, 1) + timedelta(int(n)) for n in random.integers(999, size=rows)
        ], None
    decimals, scale = int(random.integers(5)), 10.0 ** random.integers(1, 8)
    values = random.uniform(choose_option(random, [0, -1]), 1, rows) * scale
    return [float(f"{value:.{decimals}f}") + 0 for value in values], decimals


def generate_table(random, only_numbers=False):
    rows, width = random.integers(5, 30), random.integers(2, 6)
    column_types = ["numbers"] * 4 + ([] if only_numbers else ["labels", "dates"])
    column_types = random.permutation(
        ["numbers"] * 2 + [choose_option(random, column_types) for _ in range(width - 2)]
    )
    return [generate_column(random, rows, value_type) for value_type in column_types]


def format_as_text(random, columns, names):
    separator = choose_option(random, [",", ";", "\t", "|", " "])
    decimal, thousands = choose_option(random, SEPARATOR_PAIRS)
    date_format = choose_option(random, ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])

    def format_cells(values, decimals):
        if decimals is None:
            return [cell if isinstance(cell, str) else f"{cell:{date_format}}" for cell in values]
        unit, translation = choose_option(random, UNITS), {ord("."): decimal, ord(","): thousands}
        formatted = [f"{value:,.{decimals}f}" for value in values]
        if decimals and random.random() < 0.5:
            formatted = [cell.rstrip("0").rstrip(".") for cell in formatted]
        return [unit.format(cell.translate(translation)) for cell in formatted]

    text = io.StringIO(newline="")
    quoting = choose_option(random, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = choose_option(random, ["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    if names:
        writer.writerows([*choose_option(random, [[], [["Survey"], []]]), names])
    writer.writerows(zip(*(format_cells(*column) for column in columns), strict=True))
    return text.getvalue()


def generate_file(random):
    """Return a random file's content, the user's language, and its names (or None) and columns."""
    value_type = choose_option(random, ["text"] * 8 + ["sheet", "array"])
    columns = generate_table(random, only_numbers=value_type == "array")
    values = [column for column, _ in columns]
    (code_page, language), names = choose_option(random, list(NAMES.items()))
    names = names[: len(columns)] if value_type != "array" and random.random() < 0.8 else None
    if value_type == "array":
        content = choose_option(
            random, [build_npy_file] * 3 + [lambda array: build_mat_file(data=array)]
        )(np.transpose(values))
    elif value_type == "sheet":
        rows = [*filter(None, [names]), *zip(*values, strict=True)]
        content = choose_option(random, [build_xlsx_file, build_xls_file])(data=rows)
    else:
        text = format_as_text(random, columns, names)
        encodings = ["utf-8", "utf-8-sig", "utf-16"]
        can_encode = text.encode(code_page, "ignore").decode(code_page) == text
        content = text.encode(choose_option(random, encodings + [code_page] * can_encode))
    return content, language, names, values


def list_interpretations(content, language, answers):
    """Return the table for every combination of answers, with the default guesses first."""
    try:
        frames = [read_table(content, "table", language, answers)]
        questions = frames[0].attrs["questions"]
    except Ambiguous as ambiguous:
        frames, questions = [], [ambiguous.question]
    for question in questions:
        is_guess = question.key.startswith("number") and question.key not in answers
        if is_guess or not question.answer:
            answer_sets = ({**answers, question.key: answer} for answer, _ in question.options)
            frames = frames if question.answer else []
            return frames + [
                frame
                for answer_set in answer_sets
                for frame in list_interpretations(content, language, answer_set)
            ]
    return frames


def is_exact_match(frame: pd.DataFrame, names, values):
    has_names = names is None or list(frame.columns) == names
    return has_names and [column.tolist() for _, column in frame.items()] == values


def has_open_question(content, language):
    try:
        frame = read_table(content, "table", language)
    except Ambiguous:
        return True
    return not all(question.answer for question in frame.attrs["questions"])


def test_random_tables_round_trip():
    random, question_count, wrong_guess_count = np.random.default_rng(0), 0, 0
    for _ in range(TABLE_COUNT):
        content, language, names, values = generate_file(random)
        frames = list_interpretations(content, language, {})
        assert any(is_exact_match(frame, names, values) for frame in frames), content[:400]
        if len(frames) > 1 and has_open_question(content, language):
            question_count += 1
        elif not is_exact_match(frames[0], names, values):
            # Such as 20.115 beside "21,4" between commas, where the point is nearly always decimal.
            assert "is read as" in join_table_notes(frames[0]), content[:400]
            wrong_guess_count += 1
    assert question_count < 0.15 * TABLE_COUNT  # Most tables must need no question.
    assert wrong_guess_count < 0.01 * TABLE_COUNT
