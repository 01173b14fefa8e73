"""`descent-lab export` and `descent-lab site`."""

import base64
import gzip
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

from pages.entry import command, progress
from pages.lessons.serialisation import parse_lesson
from pages.topics import TOPICS
from tests.support.lessons import (
    SAMPLE_ASSIGNMENT,
    SAMPLE_LECTURE,
    STORED_LESSON_DIRECTORY,
    build_sample_lesson_url,
    compute_line_loss,
)

LINE_URL = "cost_landscape?rate=0.05&steps=3"


@pytest.fixture
def export(tmp_path):
    def export(link, name, *options):
        command.main(["export", str(link), str(tmp_path / name), *map(str, options)])
        return (tmp_path / name).read_bytes()

    return export


def get_svg_texts(svg):
    return list(ElementTree.fromstring(svg).itertext())


def test_csv_numpy_and_script_exports_match_run(export):
    history = pd.read_csv(io.BytesIO(export(LINE_URL, "a.csv")))
    assert history["loss"].tolist() == pytest.approx([compute_line_loss(0.05, n) for n in range(4)])
    assert (
        len(
            pd.read_csv(
                io.BytesIO(
                    export(f"{LINE_URL}&sweep=rate&sweep_count=5", "a.csv", "--part", "sweep")
                )
            )
        )
        == 5
    )
    assert np.load(io.BytesIO(export(LINE_URL, "X.npy"))).tolist() == [[1], [2], [3]]
    assert np.load(io.BytesIO(export(LINE_URL, "y.npy"))).tolist() == [1, 2, 3]
    weights = np.load(io.BytesIO(export(f"{LINE_URL}&rivals=gd:0.01:0", "a.npz", "--run", 2)))
    assert weights["params"] == pytest.approx([1 + 4 * (1 - 0.28 / 3) ** 3])
    printed = subprocess.check_output([sys.executable, "-c", export(LINE_URL, "a.py")], text=True)
    assert float(printed.split()[-1]) == pytest.approx(compute_line_loss(0.05, 3), rel=1e-4)


def test_gif_first_and_last_frames_match_pngs(export):
    gif = Image.open(io.BytesIO(export("cost_landscape?steps=60", "a.GIF", "--panel", 3)))
    frames = [np.asarray(image.convert("RGB"), int) for image in ImageSequence.Iterator(gif)]
    assert (len(frames), gif.info["loop"], frames[0][0, 0].tolist()) == (40, 0, [255] * 3)
    pngs = [
        Image.open(
            io.BytesIO(export("cost_landscape?steps=60", "a.png", "--panel", 3, "--frame", n))
        )
        for n in (0, 60)
    ]
    first, last = (np.asarray(image.convert("RGB").reduce(2), int) for image in pngs)
    for frame, matching_png, other_png in ((frames[0], first, last), (frames[-1], last, first)):
        assert np.abs(frame - matching_png).mean() < 0.7 * np.abs(frame - other_png).mean()


def test_panel_export_omits_other_marks_and_legend_entries(export):
    link = "classifier_2d?view=network&hidden=3&epochs=5"
    network, loss = (get_svg_texts(export(link, "a.svg", "--panel", n)) for n in (2, 3))
    assert {"3 units", "Epoch 5"} <= set(network)
    assert {"3 units", "A", "Wrong"}.isdisjoint(loss)
    assert "Cross-entropy" in loss and "Cross-entropy" not in network


def test_sweep_image_defaults_to_current_value(export):
    assert "Learning rate = 0.05" in get_svg_texts(export(f"{LINE_URL}&sweep=rate", "a.svg"))


def test_lesson_exports_in_each_format(export):
    assert (
        parse_lesson(export(build_sample_lesson_url(SAMPLE_LECTURE), "a.json"), TOPICS)
        == SAMPLE_LECTURE
    )
    page = export(
        STORED_LESSON_DIRECTORY / "lecture.json", "a.html", "--app", "https://ours.example/lab/"
    ).decode()
    assert re.findall(r'href="([^"?]+)\?', page) == ["https://ours.example/lab/lesson"] * 2
    answers = export(build_sample_lesson_url(SAMPLE_ASSIGNMENT), "a.csv", "--students", 4, 5)
    assert pd.read_csv(io.BytesIO(answers))["Data seed"].tolist() == [4, 4, 5, 5]
    assert "Step 3" in get_svg_texts(
        export(build_sample_lesson_url(SAMPLE_LECTURE), "a.svg", "--step", 1)
    )


def test_html_has_notice_only_with_user_data(export, tmp_path, capsys):
    (table := tmp_path / "t.csv").write_text(
        "size,price\n" + "".join(f"{i},{i * i}\n" for i in range(30))
    )
    assert b"author's own data" in export("gd_variants", "a.html", "--data", table)
    assert "your own data" in capsys.readouterr().err
    assert b"author's own data" not in export("gd_variants", "a.html")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((LINE_URL, "a.pdf"), "must end in"),
        (("nowhere?rate=1", "a.png"), "names no page"),
        (("cost_landscape?rate=fast", "a.png"), "“fast”"),
        (("cost_landscape?raet=0.1", "a.csv"), "no setting “raet”"),
        (
            (build_sample_lesson_url(SAMPLE_LECTURE, {"1.raet": "0.1"}), "a.json"),
            "Step 1 .* no setting “raet”",
        ),
        (
            (build_sample_lesson_url(SAMPLE_LECTURE, {"1.rate": "fast"}), "a.json"),
            "Step 1 .*“fast”",
        ),
        (
            (build_sample_lesson_url(SAMPLE_LECTURE, {"9.rate": "0.1"}), "a.json"),
            "no setting “9.rate”",
        ),
        ((LINE_URL, "a.csv", "--step", 2), "--step applies only"),
        ((LINE_URL, "a.csv", "--run", 1), "--run does not apply"),
        ((LINE_URL, "a.gif", "--frame", 0), "--frame does not apply"),
        (
            (build_sample_lesson_url(SAMPLE_LECTURE), "a.html", "--target", "y"),
            "--target does not apply",
        ),
        (("gd_variants?source=own", "a.html"), "--data"),
        ((LINE_URL, "a.png", "--panel", 9), "from 1 to 3"),
        ((LINE_URL, "a.csv", "--part", "sweep"), "history, data"),
        (("cost_landscape?surface=ravine", "a.npy"), "no data"),
        ((build_sample_lesson_url(SAMPLE_LECTURE), "a.gif"), "--step"),
        ((build_sample_lesson_url(SAMPLE_LECTURE)[:-50], "a.html"), "damaged"),
        (("missing.json", "a.html"), "missing.json: No such file"),
        ((LINE_URL, "missing/a.csv"), "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_cause_and_writes_no_file(export, tmp_path, arguments, cause):
    with pytest.raises(SystemExit, match=cause):
        export(*arguments)
    assert not list(tmp_path.iterdir())


def test_site_index_links_to_each_page(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "pages.entry.export.load_builtin_lessons", lambda: {"ready": SAMPLE_ASSIGNMENT}
    )
    command.main(["site", str(tmp_path / "public"), str(STORED_LESSON_DIRECTORY / "lecture.json")])
    index = (tmp_path / "public" / "index.html").read_text(encoding="utf-8")
    assert re.findall(r'href="(\w+\.html)"', index) == ["lesson_1.html", "ready.html"]
    assert "&lt;b&gt;one" in index
    assert SAMPLE_ASSIGNMENT.title in (tmp_path / "public" / "ready.html").read_text(
        encoding="utf-8"
    )


def test_embedded_link_is_exported(export):
    assert export(f"{LINE_URL}&embed=true", "a.csv") == export(LINE_URL, "b.csv")


def test_misspelt_setting_in_lesson_file_is_refused(export, tmp_path):
    content = (
        (STORED_LESSON_DIRECTORY / "lecture.json").read_bytes().replace(b"&rate=", b"&raet=", 1)
    )
    (lesson_file := tmp_path / "lesson.json").write_bytes(content)
    with pytest.raises(SystemExit, match="no setting “raet”"):
        export(lesson_file, "a.json")


@pytest.mark.parametrize("output", ["houses.csv", "symlink.csv", "hardlink.csv"])
def test_export_does_not_overwrite_data_file(export, tmp_path, output):
    content = "size,price\n1,2\n2,4\n3,7\n"
    (table := tmp_path / "houses.csv").write_text(content)
    (tmp_path / "symlink.csv").symlink_to(table)
    (tmp_path / "hardlink.csv").hardlink_to(table)
    with pytest.raises(SystemExit, match="is an input"):
        export("gd_variants", output, "--data", table)
    assert table.read_text() == content


def test_export_and_site_do_not_overwrite_lesson_file(export, tmp_path):
    lesson_file = (STORED_LESSON_DIRECTORY / "lecture.json").copy(tmp_path / "lecture.json")
    with pytest.raises(SystemExit, match="is an input"):
        export(lesson_file, "lecture.json", "--step", 1)
    lesson_file = lesson_file.rename(tmp_path / "index.html")
    with pytest.raises(SystemExit, match="is an input"):
        command.main(["site", str(tmp_path), str(lesson_file)])
    assert list(tmp_path.iterdir()) == [lesson_file]
    assert lesson_file.read_bytes() == (STORED_LESSON_DIRECTORY / "lecture.json").read_bytes()


@pytest.mark.parametrize("slug", ["cost_landscape", "gd_variants", "generalisation"])
def test_html_omits_unused_table_content(export, tmp_path, slug):
    rows = "".join(f"{i * 7 % 30},SECRET{i},1,{i * 7 % 30 * 2.5 + i % 3}\n" for i in range(30))
    table = tmp_path / "SECRET.csv"
    table.write_text(f"SECRET title\nsize,SECRET name,SECRET constant,price\n{rows}SECRET note\n")
    page = export(slug, "a.html", "--data", table).decode()
    chart = gzip.decompress(base64.b64decode(re.search(r'data-chart="(.*?)"', page)[1])).decode()
    assert "Predicting “price” from “size”, with 30 rows." in page
    assert re.findall(".{0,40}SECRET", page + chart) == []


@pytest.mark.parametrize("name", ["a.png", "a.svg"])
def test_image_accepts_invalid_xml_characters(export, tmp_path, name):
    rows = "".join(f"{i % 7},{i % 5},{'c\x02' if i % 2 else 'd\uffff'}\n" for i in range(30))
    (table := tmp_path / "t.csv").write_text(f"a\x01b,e\x1bf,class\n{rows}", encoding="utf-8")
    content = export("classifier_2d", name, "--data", table)
    if name == "a.png":
        assert Image.open(io.BytesIO(content)).format == "PNG"
    else:
        assert "a\ufffdb" in get_svg_texts(content)


def test_long_command_prints_rising_progress(export, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0)
    export(build_sample_lesson_url(SAMPLE_ASSIGNMENT), "answers.csv", "--students", 1, 4)
    percentages = [*map(int, re.findall(r"Making answers.csv: +(\d+)%", capsys.readouterr().err))]
    assert percentages == sorted(percentages)
    assert {0, 25, 50, 75} <= set(percentages)


def test_interrupted_command_exits_without_traceback(export, monkeypatch):
    def raise_interrupt(options):
        raise KeyboardInterrupt

    monkeypatch.setattr("pages.entry.export._build_content", raise_interrupt)
    with pytest.raises(SystemExit, match="130"):
        export(LINE_URL, "a.csv")
