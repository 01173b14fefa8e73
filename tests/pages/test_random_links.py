"""Seeded random links, with extreme values: each produces a chart or a user-facing error."""

import os
import random
import re
from contextlib import suppress

import pytest

from engine.formula import FormulaError
from pages.experiments import pipeline
from pages.experiments.errors import OverBudgetError
from pages.experiments.reports import comparison
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.settings import links
from pages.settings.field import RunOverride
from pages.settings.field_types import (
    BooleanField,
    ChoiceField,
    ListField,
    NumberField,
    RecordField,
    TextField,
)
from pages.settings.schema import OverrideField
from pages.topics import TOPICS
from tests.support.app_driver import list_tab_ids, open_tab
from tests.support.sampling import IS_EXHAUSTIVE, select_count

LINK_COUNT = int(os.environ.get("RANDOM_LINKS", select_count(5, 25)))
FORMULAS = (
    "log(x*y)",
    "1/x + y",
    "sqrt(-1)",
    "7",
    "x",
    "exp(x^4*y)",
    "tan(x)*abs(y)",
    "-x^2-y^2",
    "(",
)


def draw_value(field_type, rng):
    """Return a random value of `field_type`. Numbers are often at their bounds."""
    match field_type:
        case NumberField():
            low, high = field_type.slider_range or (field_type.low, field_type.high)
            typical = low + (high - low) * rng.random() ** 4
            value = rng.choices(
                [field_type.low, field_type.high, low, high, typical], [2, 1, 1, 1, 6]
            )[0]
            return round(value) if field_type.is_integer else value
        case BooleanField():
            return rng.random() < 0.5
        case ChoiceField():
            return rng.choice([option for option in field_type.options if option != "own"])
        case TextField():
            return rng.choice(FORMULAS)
        case OverrideField():
            name = rng.choice(list(field_type.settings))
            return RunOverride(
                rng.choice([1, 2]), name, draw_value(field_type.settings[name].field_type, rng)
            )
        case RecordField():
            return tuple(draw_value(item_type, rng) for item_type in field_type.field_types)
        case ListField():
            count = rng.choice([field_type.min_count, 1, 2, min(field_type.max_count, 13)])
            return tuple(draw_value(field_type.item_type, rng) for _ in range(count))


def draw_query(topic, rng):
    """Return the query of a random preset, shortened, with about 30% of its settings redrawn."""
    query = links.build_link_query(topic.schema, rng.choice(list(topic.presets.values())).settings)
    query |= {"steps": str(rng.choice([1, 2, 30, 200])), "epochs": str(rng.choice([1, 2, 5]))}
    for name, setting in topic.schema.settings.items():
        if name != "columns" and rng.random() < 0.3:
            query[setting.link_id] = setting.field_type.serialise_value(
                draw_value(setting.field_type, rng)
            )
    return query


def create_rng(slug, seed):
    """Return a random generator seeded by `slug` and `seed`."""
    return random.Random(f"{slug}{seed}")


def build_request(topic, query):
    """Return the `ExperimentRequest` for the link `query`."""
    return ExperimentRequest(topic, links.parse_link_query(topic.schema, query).settings)


@pytest.fixture(autouse=True)
def set_small_budget(monkeypatch, disable_training_deadline):
    """Set the time budget to one second."""
    monkeypatch.setenv("DESCENT_LAB_SECONDS", "1")


@pytest.mark.parametrize("slug", TOPICS)
def test_most_random_links_produce_a_chart(slug):
    """Ensure that the next test cannot pass by rejecting every link."""
    topic, chart_count = TOPICS[slug], 0
    for seed in range(LINK_COUNT):
        with suppress(OverBudgetError, FormulaError):
            pipeline.get_run_chart_data(
                ChartRequest(build_request(topic, draw_query(topic, create_rng(slug, seed))))
            )
            chart_count += 1
    assert chart_count >= 0.6 * LINK_COUNT


@pytest.mark.parametrize("seed", range(LINK_COUNT))
@pytest.mark.parametrize("slug", TOPICS)
def test_random_link_produces_chart_or_user_error(open_page, slug, seed):
    topic, rng = TOPICS[slug], create_rng(slug, seed)
    query = draw_query(topic, rng)
    request, pinned = build_request(topic, query), build_request(topic, draw_query(topic, rng))
    try:
        chart_data = pipeline.get_run_chart_data(ChartRequest(request))
    except OverBudgetError, FormulaError:
        assert open_page(slug, **query).error
        return

    assert (
        chart_data.read_tables().keys() & {"trail", "moving_dots", "moving_line"}
        or request.settings.view == "backprop"
    )
    text_mark_types = chart_data.read_tables().keys() & {"text", "moving_text", "key", "hover"}
    assert not re.search(r"\b(nan|inf)\b", chart_data.description, re.IGNORECASE)
    chart_text = " ".join(
        text
        for mark_type in text_mark_types
        for text in chart_data.read_tables()[mark_type]["texts"].to_pylist()
    )
    assert pipeline.get_run_chart_data(ChartRequest(request, is_quiz=True)).shape.frame_count == 1
    app = open_page(slug, **query)
    tabs = list_tab_ids(app, slug)
    for tab in tabs if IS_EXHAUSTIVE else tabs[seed % 2 :: 2]:
        open_tab(app, slug, tab)
        assert not app.error
        page_text = " ".join(element.value for element in (*app.markdown, *app.metric, *app.latex))
        cells = " ".join(str(table.value.to_numpy().tolist()) for table in app.table)
        assert not re.search(r"\b(nan|inf)\b", f"{chart_text} {page_text} {cells}", re.IGNORECASE)

    try:
        pipeline.get_experiment_result(pinned)
    except OverBudgetError, FormulaError:
        return
    description = pipeline.get_run_chart_data(ChartRequest(request, pinned)).description
    legend = pipeline.get_run_chart_data(ChartRequest(request, pinned)).keys
    assert not re.search(r"\b(nan|inf)\b", description, re.IGNORECASE)
    mentions_pin = "Pinned" in description or any("Pinned" in key.texts[-1] for key in legend)
    assert mentions_pin == topic.supports_pinned_run(request.settings)
    reports = [pipeline.get_report(pinned), pipeline.get_report(request)]
    rows = comparison.compare_metrics(*reports)
    if slug != "generalisation":  # whose tasks may have no metric in common
        assert len(rows) >= max(len(report.runs) for report in reports)
