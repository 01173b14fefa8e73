"""`descent-lab report`, against closed forms and against the page."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from pages.entry import command
from pages.settings import links
from pages.topics import TOPICS
from tests.support.app_driver import get_app_query, get_page_metrics, upload_files
from tests.support.experiments import parse_formatted_number

ROOT = Path(__file__).parents[3]
STORED_LINKS = json.loads((ROOT / "tests/pages/settings/links_v1.json").read_text(encoding="utf-8"))
REQUIRED_KEYS = [
    "link",
    "loss",
    "test_loss",
    "accuracy",
    "test_accuracy",
    "finding",
    "fixed_link",
    "features",
    "target",
    "rows",
    "notes",
    "error",
]
SIZES = [(50 + i * 7 % 40, 1 + i * 3 % 5) for i in range(30)]
HOUSES_CSV = "id,area,rooms,price\n" + "".join(
    f"{i},{area},{rooms},{1000 * area + 9000 * rooms + i % 3}\n"
    for i, (area, rooms) in enumerate(SIZES, start=1)
)


@pytest.fixture
def run_report(capsys):
    def run_report(*arguments):
        command.main(["report", *map(str, arguments)])
        printed = capsys.readouterr().out.splitlines()
        return [json.loads(record, parse_constant=pytest.fail) for record in printed]

    return run_report


@pytest.fixture
def houses(tmp_path):
    (tmp_path / "houses.csv").write_text(HOUSES_CSV)
    return tmp_path / "houses.csv"


def test_report_runs_without_streamlit_from_any_directory(tmp_path):
    code = (
        "import runpy, sys; sys.modules['streamlit'] = None;"
        f"runpy.run_path({str(ROOT / 'pages/entry/command.py')!r}, run_name='__main__')"
    )
    process = subprocess.run(
        [sys.executable, "-I", "-c", code, "report", *TOPICS], cwd=tmp_path, capture_output=True
    )
    assert (process.returncode, process.stderr) == (0, b"")
    records = [json.loads(record) for record in process.stdout.splitlines()]
    assert [links.split_url(record["link"])[1] for record in records] == list(TOPICS)
    assert all(
        list(record)[: len(REQUIRED_KEYS)] == REQUIRED_KEYS and record["loss"] > 0
        for record in records
    )


@pytest.mark.parametrize(
    "base", ["cost_landscape", "/cost_landscape", "https://a.example/lab/cost_landscape/"]
)
def test_report_has_full_link_and_unrounded_loss(run_report, base):
    (record,) = run_report(f"{base}?rate=0.01&steps=3&quiz=1#top")
    assert record["loss"] == approx(14 / 3 * (4 * (1 - 0.01 * 28 / 3) ** 3) ** 2, rel=1e-14)
    assert (record["features"], record["target"], record["rows"]) == (["x"], "y", 3)
    assert record["link"].startswith(f"{base}?v=1&surface=line&") and "quiz=1" in record["link"]
    assert run_report(record["link"]) == [record]


@pytest.mark.parametrize("stored", STORED_LINKS, ids=lambda stored: stored["link"][:50])
def test_stored_link_reproduces_loss(run_report, stored):
    (record,) = run_report(stored["link"])
    expected, settings = stored["losses"][0], stored["settings"]
    if settings.get("loss") == "sse" and record["test_loss"]:  # the page shows such a sum per point
        expected /= round(settings["test_share"] * record["rows"])
    elif stored["link"].startswith("mlp_fitting") and "validation_loss" in record:
        expected /= round(settings["validation_share"] * record["rows"])
    assert (record.get("validation_loss") or record["test_loss"] or record["loss"]) == approx(
        expected, rel=1e-3
    )


def test_fixed_link_converges(run_report):
    (failed,) = run_report("cost_landscape?rate=0.3")
    (fixed,) = run_report(failed["fixed_link"])
    assert failed["finding"] == "rate_too_high"
    assert (fixed["finding"], fixed["fixed_link"], fixed["loss"]) == (None, None, approx(0))


@pytest.mark.parametrize(
    ("url", "labels"),
    [
        (
            "classifier_2d?epochs=30&test_share=0.3&added=0:0:1",
            {
                "loss": "Training loss",
                "test_loss": "Test loss",
                "accuracy": "Training accuracy",
                "test_accuracy": "Test accuracy",
            },
        ),
        (
            "mlp_fitting?steps=9&held_out=50",
            {"loss": "Training loss per point", "test_loss": "Test loss per point"},
        ),
        ("activation_comparison?epochs=2&activations=tanh,relu", {"test_loss": "Tanh 4"}),
    ],
)
def test_metrics_match_page(run_report, open_page, url, labels):
    (record,), (_, slug, query) = run_report(url), links.split_url(url)
    metrics = get_page_metrics(open_page(slug, **query))
    for key, label in labels.items():
        text = metrics[label]
        value = (
            parse_formatted_number(text[:-1]) / 100
            if text.endswith("%")
            else parse_formatted_number(text)
        )
        assert record[key] == approx(value, rel=5e-3)


def test_error_does_not_affect_other_records(run_report):
    unknown_page, over_budget, typo, waiting, undefined, invalid_value = run_report(
        "http://[",
        "mlp_fitting?steps=1000000",
        "cost_landscape?surface=formula&formula=2x",
        "gd_variants?source=own",
        "cost_landscape?surface=formula&formula=log(-x)",
        "gd_variants?rate=fast",
    )
    assert "names no page" in unknown_page["error"]
    assert "Lower “Steps”" in over_budget["error"] and over_budget["loss"] is None
    assert "multiply" in typo["error"]
    assert "--data" in waiting["error"]
    assert (undefined["error"], undefined["loss"], undefined["target"]) == (None, None, None)
    assert invalid_value["error"] is None and "“fast” cannot be used" in invalid_value["notes"][0]


@pytest.mark.parametrize("slug", TOPICS)
def test_data_option_matches_upload(run_report, open_page, houses, slug):
    (record,) = run_report(f"{slug}?seed=3", "--data", houses)
    app = open_page(slug, seed="3")
    upload_files(app, (houses.name, houses.read_bytes()))
    assert links.split_url(record["link"])[2] == get_app_query(app)
    assert (record["rows"], record["error"]) == (30, None)
    assert "id" not in record["features"]


def test_link_awaiting_table_keeps_settings(run_report, houses):
    link = "gd_variants?source=own&columns=2,3&rate=0.001&steps=1"
    (record,) = run_report(link, "--data", houses)
    x, y = np.loadtxt(houses, delimiter=",", skiprows=1)[:, 2:].T
    slope, intercept = 0.002 * np.mean(x * y), 0.002 * np.mean(y)
    assert record["loss"] == approx(np.mean((slope * x + intercept - y) ** 2))
    assert run_report(link, "--data", houses, "--target", "price") == [record]
    (other,) = run_report(link, "--data", houses, "--target", "area")
    assert (other["features"], other["target"]) == (["rooms"], "area")
    assert "rate=0.001&" in other["link"]


def test_target_option_adapts_features_and_settings(run_report, houses):
    (record,) = run_report("gd_variants", "--data", houses, "--target", "area")
    _, area, rooms, price = np.loadtxt(houses, delimiter=",", skiprows=1).T
    min_loss = np.linalg.lstsq(np.column_stack([rooms, price, np.ones(30)]), area)[1] / 30
    assert (record["features"], record["target"]) == (["rooms", "price"], "area")
    assert record["loss"] == approx(min_loss.item(), rel=1e-3)
    assert "“price”" in run_report("gd_variants", "--data", houses, "--target", "cost")[0]["error"]
    assert "--data" in run_report("gd_variants", "--target", "area")[0]["error"]


def test_ambiguous_file_error_suggests_answer_option(run_report, tmp_path):
    (file := tmp_path / "t.csv").write_text("area,price\n1.200,2405\n1.500,3005\n950,1905\n")
    (ambiguous,) = run_report("cost_landscape", "--data", file)
    answer = re.search(r"--answer (.+?) \(1200", ambiguous["error"])[1]
    assert answer == '"number:area=thousands"'  # cmd.exe has no single quotes
    (record,) = run_report("cost_landscape", "--data", file, "--answer", *shlex.split(answer))
    assert record["loss"] == approx(0, abs=1e-6)


def test_unreadable_file_error_has_file_name(run_report, tmp_path, capsys):
    (file := tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04nothing")
    assert all("broken.xlsx" in record["error"] for record in run_report(*TOPICS, "--data", file))
    with pytest.raises(SystemExit):
        run_report("gd_variants", "--data", tmp_path / "missing.csv")
    assert "missing.csv cannot be opened" in capsys.readouterr().err


def test_notes_report_deviations_from_link(run_report, houses):
    misspelt, several = run_report(
        "cost_landscape?lr=0.3", "gd_variants?rivals=gd:0.001:0,gd:0.02:0"
    )
    assert misspelt["notes"] == ["This page has no setting “lr”."]
    assert several["notes"][-2:] == [
        "The figures are those of Learning rate 0.01, one of 3 runs.",
        "The finding is about Learning rate 0.001.",
    ]
    (adapted,) = run_report("cost_landscape?rate=0.3", "--data", houses)
    assert "Learning rate → 0.1" in adapted["notes"][0]


def test_closed_pipe_prints_no_traceback():
    command = [sys.executable, "-m", "pages.entry.command", "report", *TOPICS]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
