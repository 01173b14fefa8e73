"""Inference of numbers, dates, headers, totals and encodings in text files."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest

from data import Ambiguous, Refusal, read_table
from tests.support.data_files import join_table_notes, read_csv_text

HOURS = [0.5, 1, 2.5, 3, 4, 5, 6.5, 7, 8, 9]
STUDY_ROWS = " / ".join(f"s{i},{hours},{50 + 5 * hours}" for i, hours in enumerate(HOURS))


def catch_question(rows, **answers):
    with pytest.raises(Ambiguous) as caught:
        read_csv_text(rows, **answers)
    return caught.value.question


@pytest.mark.parametrize(
    ("rows", "column"),
    [
        ("a;b / 5 512,038;1 / 84,87;7", [5512.038, 84.87]),
        ("a;b / 5 512,038;1 / 1 084,871;7", [5512.038, 1084.871]),
        ('a,b / 661.841,"9.323,47" / 852.654,"74,44"', [661841, 852654]),
        ("1\u00a0250,5\t7\u00a0000,1 € / 2\u00a0084,5\t3\u00a0100,5 €", [1250.5, 2084.5]),
        ("633 €,5 / -816 €,7", [633, -816]),
        ("a,b / 120 EUR,5 / 816 EUR,7", [120, 816]),
        ("a,b /  $ -  ,5 /  $   8.50 ,7", [0, 8.5]),
        ("a,b / 3:10:05,5 / 03:40:11,7", None),
        ("a;b / 1'250.5;1 / 84;7", [1250.5, 84]),
        ('a,b / "19,000",1 / "21,500",7 / "8,000",2', [19000, 21500, 8000]),
        ('a,b / 950,1 / "1,234",7', [950, 1234]),
        ('a,b / "12,34,567",1 / 84,7', [1234567, 84]),
        ('a,b / "21,4",20.115 / "19,25",7.5', [21.4, 19.25]),
        ('a,b / 20.115,"21,4" / 17.432,"19,25"', [20.115, 17.432]),
        ('a,b / "$378,471",1 / "$92,114",7', [378471, 92114]),
        ("a;b / 1.250,50 €;1 / -3,00 €;7", [1250.5, -3]),
        ("a,b / ($12.50),1 / -$3,7 / R$ 4,2", None),
        ("a,b / ($12.50),1 / -$3,7 / $4,2", [-12.5, -3, 4]),
        ("a,b / 12%,1 / 7.5 %,7", [12, 7.5]),
        ("a,b / 12%,1 / 0.15,7 / 9%,2", None),
    ],
)
def test_localised_number_formats(rows, column):
    actual = read_csv_text(rows).iloc[:, 0]
    assert actual.dtype == "str" if column is None else actual.tolist() == column


def test_tab_in_space_aligned_text_is_whitespace():
    lines = [
        '18.0   8   307.0   3504.\t"blue saloon"',
        '15.0   8   350.0   3693.\t"red estate car"',
    ]
    frame = read_csv_text(" / ".join([*lines, '24.0   4    97.0   2130.\t"van"']))
    assert frame.shape == (3, 5)
    assert frame.iloc[0].tolist() == [18, 8, 307, 3504, "blue saloon"]


@pytest.mark.parametrize("word", ["Total", "合计", "Gesamt", ""])
def test_total_row_is_detected_by_value(word):
    frame = read_csv_text(f"name,hours,score / {STUDY_ROWS} / {word},46.5,732.5")
    assert np.polyfit(frame["hours"], frame["score"], 1) == pytest.approx([5, 50])
    assert "Row 12" in join_table_notes(frame)
    assert (
        len(read_csv_text(f"name,hours,score / {STUDY_ROWS} / {word},46.5,732.5", totals="keep"))
        == 11
    )


@pytest.mark.parametrize(
    ("rows", "expected_row_count"),
    [
        (f"name,hours,score / {STUDY_ROWS} / Total,46.5,732.5 / Mean,4.65,73.25", 10),
        (f"name,hours,score / All,46.5,732.5 / {STUDY_ROWS}", 10),
        ("a,b / 3,10 / 4,25 / 9,31 / 2,7 / Total,73", 4),
        ("g,a,b / u,3,10 / u,4,25 / sum,7,35 / v,9,31 / v,2,7 / sum,11,38 / all,18,73", 4),
        (f"name,hours,score / {STUDY_ROWS} / Last,9.5,97.5", 11),
        ("a,b / 1,2 / 2,4 / 3,6", 3),
        ("a,b / 1,3 / 1,3 / 2,6 / 4,12 / 8,24 / 16,48", 6),
    ],
)
def test_only_summary_rows_are_dropped(rows, expected_row_count):
    frame = read_csv_text(rows)
    assert len(frame) == expected_row_count
    assert frame.dtypes.iloc[-2:].tolist() == [float, float]


SCORE_ROWS = "name,hours,score / a,1,55 / b,2,61 / c,4,70 / d,5,74 / e,7,86 / f,9,95"


@pytest.mark.parametrize(
    "footer",
    [
        "Total,28,441 / Max,9,95",
        "Total,28,441 / Average,4.67,73.5 / Count,6,6",
        "Total,28,441 / Std dev,3.01,15.0",
        "Average,4.67,73.5 / Max,9,95 / Min,1,55",
        "Highest,9,95 / Middle,4.5,72 / Usual,4.67,73.5",
        "Total,19,346",
        "Total,28,440 / Checked,1,1",
    ],
)
def test_footer_is_dropped_or_ambiguous(footer):
    rows = f"{SCORE_ROWS} / {footer}"
    with contextlib.suppress(Ambiguous):
        assert len(read_csv_text(rows)) == 6
    assert len(read_csv_text(rows, totals="leave_out")) == 6


def test_total_row_false_positive_rate():
    random, false_positive_count = np.random.default_rng(0), 0
    for _ in range(300):
        values = random.integers(0, 10, (random.integers(4, 12), random.integers(2, 4)))
        missing_mask = random.random(values.shape) < [0, 0.1, 0.1][: values.shape[1]]
        text = pd.DataFrame(values).mask(missing_mask).add_prefix("c").to_csv(index=False)
        try:
            false_positive_count += len(read_csv_text(text)) != len(values)
        except Ambiguous:
            false_positive_count += 1
    assert false_positive_count <= 3


def test_year_header_is_detected():
    frame = read_csv_text("name,2022,2023 / Ana,7.5,8 / Bo,6,6.5 / Cy,9,8.5")
    assert (list(frame.columns), len(frame)) == (["name", "2022", "2023"], 3)


def test_header_question_and_answers():
    rows = "10,20,30,40 / 12,25,31,47 / 9,18,33,41 / 11,22,28,39"
    assert catch_question(rows).key == "header"
    assert list(read_csv_text(rows, header="yes").columns) == ["10", "20", "30", "40"]
    assert read_csv_text(rows, header="no").shape == (4, 4)
    assert read_csv_text("u,v / 1,2 / 3,5", header="no").shape == (3, 2)


def test_ambiguous_number_question_and_answers():
    rows = "area,price / 1.200,3 / 1.500,4 / 2.100,6 / 950,2"
    question = catch_question(rows)
    assert "“1.200”" in question.text and "row 2" in question.text
    assert [label.split(",")[0] for _, label in question.options] == ["1200", "1.2"]
    assert read_csv_text(rows, **{question.key: "thousands"})["area"].tolist() == [
        1200,
        1500,
        2100,
        950,
    ]
    assert read_csv_text(rows, **{question.key: "decimal"})["area"].tolist() == [1.2, 1.5, 2.1, 950]
    with pytest.raises(Refusal, match="no answer"):
        read_csv_text(rows, **{question.key: "perhaps"})


def test_ambiguous_error_is_picklable_and_lists_answers():
    error = pickle.loads(pickle.dumps(Ambiguous(catch_question("a;b / 852;1 / 2.104;2"))))
    assert "{'number:a': 'thousands'}" in str(error)


@pytest.mark.parametrize("language", ["", "pt-BR", "zh-CN", "ko"])
@pytest.mark.parametrize("names", [["Δt", "ΔT"], ["µ", "°C"], ["é", "y"], ["键", "值"]])
def test_valid_utf8_is_always_utf8(names, language):
    content = f"{','.join(names)}\n1,2\n3,5\n".encode()
    assert list(read_table(content, "a.csv", language).columns) == names


def test_answer_overrides_guessed_code_page():
    content = "身高,y\n1,2\n3,5\n".encode("gbk")
    (question, _) = read_table(content, "a.csv").attrs["questions"]
    (answer,) = (answer for answer, label in question.options if "身高" in label)
    assert read_table(content, "a.csv", answers={question.key: answer}).columns[0] == "身高"


@pytest.mark.parametrize(
    ("name", "code_page", "language"),
    [
        ("體重", "gbk", "zh-CN"),
        ("體重", "big5", "zh-TW"),
        ("цена", "cp1251", "ru_RU"),
        ("売上", "cp932", "ja"),
        ("żółć", "cp1250", "pl-PL"),
        ("τιμή", "cp1253", "el"),
        ("preço", "cp1252", "en-GB"),
    ],
)
def test_language_or_answer_chooses_the_code_page(name, code_page, language):
    content = f"y,{name}\n1,2\n3,5\n".encode(code_page)
    assert read_table(content, "a.csv", answers={"encoding": code_page}).columns[1] == name
    assert read_table(content, "a.csv", language).columns[1] == name


@pytest.mark.parametrize("code_page", ["koi8-r", "CP866", "windows-1251"])
def test_any_code_page_is_a_valid_answer(code_page):
    content = "цена,y\n1,2\n3,5\n".encode(code_page)
    frame = read_table(content, "a.csv", "ja", {"encoding": code_page})
    assert frame.columns[0] == "цена" and "цена" in join_table_notes(frame)


@pytest.mark.parametrize("code_page", ["klingon", "ascii", "base64"])
def test_code_page_that_cannot_decode_the_file_is_refused(code_page):
    with pytest.raises(Refusal, match=f"code page “{code_page}”"):
        read_table("цена,y\n1,2\n".encode("cp1251"), "a.csv", answers={"encoding": code_page})


@pytest.mark.parametrize(
    "days",
    [
        ("2024-03-01", "2024-03-25"),
        ("01/03/2024", "25/03/2024"),
        ("3/1/24", "3/25/24"),
        ("01.03.2024", "25.03.2024"),
        ("1 Mar 2024", "25 Mar 2024"),
        ("2024-03-01 00:00", "2024-03-25 00:00"),
    ],
)
def test_date_formats(days):
    frame = read_csv_text(f"day;a / {days[0]};1 / {days[1]};5")
    assert frame["day"].tolist() == [pd.Timestamp(2024, 3, 1), pd.Timestamp(2024, 3, 25)]


def test_ambiguous_dates_stay_text_until_answered():
    rows = "day,a / 01/02/2024,1 / 01/03/2024,5"
    assert read_csv_text(rows)["day"].dtype == "str"
    assert read_csv_text(rows, **{"date:day": "day_first"})["day"].dt.month.tolist() == [2, 3]
    assert read_csv_text(rows, **{"date:day": "month_first"})["day"].dt.day.tolist() == [2, 3]


def test_table_attrs_serialise_to_parquet(tmp_path):
    read_csv_text("a,b / 1,2 / 3,5").to_parquet(tmp_path / "table")
    assert pd.read_parquet(tmp_path / "table")["b"].tolist() == [2, 5]


def test_footnote_is_skipped():
    frame = read_csv_text("a,b / 1,2 / 3,5 / Source: a survey,")
    assert frame["a"].tolist() == [1, 3] and "Source" in join_table_notes(frame)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$(103.49)", "$12.50", "$ (7.25)"], [-103.49, 12.5, -7.25]),
        (["(103.49)", "12.50", "(1,207.25)"], [-103.49, 12.5, -1207.25]),
        (["10 885,80 kr", "(85,10 kr)", "7,00 kr"], [10885.8, -85.1, 7]),
        (["1 200,50 zł", "3,25 zł", "7 zł"], [1200.5, 3.25, 7]),
        (["(12.5%)", "7%", "3%"], [-12.5, 7, 3]),
    ],
)
def test_accounting_amounts(cells, expected):
    rows = [f"{cell};{index}.5" for index, cell in enumerate(cells)]
    assert read_csv_text(" / ".join(["a;b", *rows]))["a"].tolist() == expected


def test_row_that_numbers_the_columns_is_not_negative_data():
    assert read_csv_text("a,b / (1),(2) / 5,8 / 7,3").to_dict("list") == {"a": [5, 7], "b": [8, 3]}


@pytest.mark.parametrize(
    "years",
    [
        (1955, 1965, 1968, 1970),
        (1995, 2005),
        (2024, 2028, 2031),
        (1955, 1970, 2010),
        (1925, 1933, 1950, 1975, 1999),
    ],
)
def test_two_digit_years(years):
    frame = read_csv_text("born,a" + "".join(f" / 25/03/{year % 100:02},{year}" for year in years))
    assert tuple(frame["born"].dt.year) == years
    assert f"{years[0]} to {years[-1]}" in join_table_notes(frame)


@pytest.mark.parametrize(
    "months", [("Dec-23", "Jan-24"), ("December 2023", "January 2024"), ("12/2023", "01/2024")]
)
def test_month_formats(months):
    frame = read_csv_text(f"month,a / {months[0]},1 / {months[1]},5")
    assert frame["month"].tolist() == [pd.Timestamp(2023, 12, 1), pd.Timestamp(2024, 1, 1)]


def test_month_with_a_day_or_a_year_raises_a_question():
    rows = "day,a / Jan-21,1 / Jan-22,5 / Jan-23,4"
    assert read_csv_text(rows).attrs["questions"][-1].answer is None
    assert read_csv_text(rows, **{"date:day": "day_last"})["day"].dt.day.tolist() == [21, 22, 23]
    assert read_csv_text(rows, **{"date:day": "year_last"})["day"].dt.year.tolist() == [
        2021,
        2022,
        2023,
    ]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("stop,am,,pm, / ,on,off,on,off", "stop,am on,am off,pm on,pm off"),
        ("stop,2020,2020,2021,2021 / stop,a,b,a,b", "stop,2020 a,2020 b,2021 a,2021 b"),
        ("Counts / ,in,,out, / stop,2020,2021,2020,2021", "stop,in 2020,in 2021,out 2020,out 2021"),
        ("stop,a,b,c,d / ,kg,kg,cm,cm", "stop,a,b,c,d"),
        ("Exported by,the office,,, / stop,a,b,c,d", "stop,a,b,c,d"),
    ],
)
def test_header_of_two_rows(header, expected):
    frame = read_csv_text(f"{header} / u,100,40,90,120 / v,113,57,97,132 / w,126,51,104,144")
    assert (",".join(frame.columns), len(frame)) == (expected, 3)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("stop,am,am / stop,on,off", "Rows 1 and 2 are joined into one header."),
        ("Counts / stop,in,in / ,2020,2021", "Rows 2 and 3 are joined into one header."),
        ("stop,a,b / ,kg,cm", None),
    ],
)
def test_only_joined_header_adds_note(header, expected):
    notes = read_csv_text(f"{header} / u,100,40 / v,113,57 / w,126,51").attrs["notes"]
    assert [note for note in notes if "joined" in note] == ([expected] if expected else [])


@pytest.mark.parametrize(
    "first_rows",
    [
        ["Ana,NA,NA,2020"],
        ["Ana,n/a,?,2020"],
        ["Ana,-,-,2020"],
        ["Ana,NA,NA,NA"],
        ["Ana,NA,NA,2020", "Al,absent,absent,2019"],
    ],
)
def test_row_with_missing_marker_is_not_joined_to_header(first_rows):
    rows = [*first_rows, "Bo,7.5,8,2021", "Cy,6,9.5,2018", "Di,4,5.5,2022"]
    frame = read_csv_text(" / ".join(["name,score,score,year", *rows]))
    assert list(frame.columns) == ["name", "score", "score (2)", "year"]
    assert frame["name"].tolist() == [row.split(",")[0] for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        '[{"x1": 1.125, "x2": 0, "y": 1},\n {"y": 0, "x1": 2.5, "x2": 4}]',
        '{"x1": 1.125, "x2": 0, "y": 1}\n{"x1": "2.5", "x2": 4, "y": 0}\n',
        "% A comment\n@relation r\n@attribute x1 real\n@attribute x2 integer\n"
        "@attribute y {0,1}\n@data\n1.125,0,1\n2.5,4,0\n",
        "1 1:1.125\n0 1:2.5 2:4\n",
    ],
    ids=["JSON", "JSON lines", "ARFF", "libsvm"],
)
def test_other_text_formats(text):
    table = read_csv_text(text)
    assert table.to_dict("list") == {"x1": [1.125, 2.5], "x2": [0, 4], "y": [1, 0]}
    assert "header" not in [question.key for question in table.attrs["questions"]]


@pytest.mark.parametrize(
    ("text", "format_name"),
    [
        ('{"a": {"0": 1, "1": 2}}', "JSON"),
        ('[{"a": 1}, {"a": ', "JSON"),
        ("@relation r\n@attribute a string\n@data\nx", "ARFF"),
        ("1 2:0.5 1:0.25", "libsvm"),
        ("1 1:0.5 999999999:1", "200 columns"),
        ("<html><table></table></html>", "HTML"),
        ("%PDF-1.7", "PDF"),
    ],
)
def test_unreadable_format_is_refused_by_name(text, format_name):
    with pytest.raises(Refusal, match=format_name):
        read_csv_text(text)


def test_times_of_day_are_not_libsvm():
    assert read_csv_text("1 08:30 / 2 09:15").iloc[:, 1].tolist() == ["08:30", "09:15"]
