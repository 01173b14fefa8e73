"""Backward compatibility of links. Only append to `links_v1.json`: never edit a stored link."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.settings import links
from pages.settings.field import RunOverride, declare_setting
from pages.settings.field_types import NumberField
from pages.settings.links import ViewOptions
from pages.settings.schema import Schema
from pages.topics import TOPICS
from tests.pages.settings.record_link import serialise_settings

STORED_LINKS = json.loads(Path(__file__).with_name("links_v1.json").read_text(encoding="utf-8"))


def parse_url(url, schema=None):
    _, slug, query = links.split_url(url)
    return TOPICS[slug], links.parse_link_query(
        schema or TOPICS[slug].schema, TOPICS[slug].migrate_query(query)
    )


@pytest.mark.parametrize("stored", STORED_LINKS, ids=lambda stored: stored["link"][:50])
def test_stored_link_reproduces_settings_and_losses(stored):
    topic, link = parse_url(stored["link"])
    assert not link.notices
    settings = serialise_settings(topic.schema, link.settings)
    expected = stored["settings"] | stored.get("now", {})  # where an option has been replaced
    assert {name: settings[name] for name in expected} == expected
    results = pipeline.get_experiment_result(ExperimentRequest(topic, link.settings)).run_results
    assert [np.median(result.evaluation_losses[-1]) for result in results] == pytest.approx(
        stored["losses"], rel=1e-3
    )


def test_stored_links_cover_every_setting():
    for slug, topic in TOPICS.items():
        covered = {
            name
            for entry in STORED_LINKS
            if entry["link"].startswith(slug)
            for name in entry["settings"]
        }
        covered |= {
            name for entry in STORED_LINKS for name in entry["settings"] if name.startswith("sweep")
        }
        covered.add("table_id")  # it needs a table: see `test_link_recognises_its_table`
        assert covered == set(topic.schema.names_by_link_id), (
            f"Store a link to {slug}: see record_link.py."
        )


def create_schema(link_id):
    """Return a topic's schema with one more setting, `long_name`, which has `link_id`."""

    @dataclass(frozen=True)
    class Settings(type(TOPICS["gd_variants"].schema.defaults)):
        long_name: float = declare_setting(
            1.0, "Label", "", NumberField(0, 9), comparable=True, link_id=link_id
        )

    return Schema(Settings())


def test_links_use_link_id_in_place_of_field_name():
    schema = create_schema("short")
    query = {
        "short": "2",
        "sweep": "short",
        "differences": "1:short:3",
        "show": "short",
        "pin": "short=4",
    }
    link = links.parse_link_query(schema, query | {"rivals": "gd:0.1:0", "long_name": "5"})
    assert (link.settings.long_name, link.pinned_settings.long_name) == (2, 4)
    assert link.settings.comparison_overrides == (RunOverride(1, "long_name", 3),)
    assert link.view_options.controls == ("long_name",)
    assert (
        query.items()
        <= links.build_link_query(
            schema, link.raw_settings, link.view_options, link.pinned_settings
        ).items()
    )


def test_schema_rejects_duplicate_link_id():
    with pytest.raises(ValueError, match="same link_id"):
        create_schema("seed")


def test_link_is_independent_of_defaults():
    topic = TOPICS["gd_variants"]
    url = links.build_query_url(
        "gd_variants", links.build_link_query(topic.schema, topic.schema.defaults)
    )
    changed_defaults = replace(
        topic.schema.defaults,
        learning_rate=0.5,
        steps=7,
        gradient_reduction="summed",
        standardise=True,
    )
    changed_schema = Schema(changed_defaults)
    assert parse_url(url, changed_schema)[1].settings == topic.schema.defaults


@pytest.mark.parametrize("slug", TOPICS)
def test_presets_and_view_options_round_trip(slug):
    view_options = ViewOptions(
        ("optimizer", "learning_rate"), present=True, quiz=True, ask="50% & more? 为什么+"
    )
    for preset in TOPICS[slug].presets.values():
        _, link = parse_url(
            links.build_query_url(
                slug, links.build_link_query(TOPICS[slug].schema, preset.settings, view_options)
            )
        )
        assert link == links.Link(preset.settings, preset.settings, view_options, ())


@pytest.mark.parametrize(
    "invalid_field",
    [
        "rate=fast",
        "rate=nan",
        "rate=-1",
        "rate=1e999",
        "steps=0",
        "steps=1.5",
        "optimizer=",
        "hidden=4-x",
        "hidden=" + "4-" * 50 + "4",
        "rivals=gd:1",
        "standardise=yes",
        "steps=" + "9" * 5000,
    ],
    ids=lambda invalid_field: invalid_field[:20],
)
def test_invalid_value_uses_default_with_notice(invalid_field):
    topic, link = parse_url(f"mlp_fitting?points=9&{invalid_field}")
    (notice,) = link.notices
    name = topic.schema.names_by_link_id[invalid_field.split("=")[0]]
    assert topic.schema.settings[name].label in notice
    assert len(notice) < 160
    assert link.settings == replace(topic.schema.defaults, point_count=9)


def test_disallowed_option_adds_notice():
    _, link = parse_url("mlp_fitting?start=edited&weights=1,2,3")
    assert "Initialisation" in link.notices[0]


def test_unknown_link_version_shows_warning(open_page):
    assert "another version" in open_page("cost_landscape", v="2").warning[0].value


@pytest.mark.parametrize(
    ("url", "is_local"),
    [
        ("http://localhost:8501/gd_variants", True),
        ("http://127.0.0.1/gd_variants", True),
        ("http://[::1]:8501/gd_variants", True),
        ("https://localhost.example.org/gd_variants", False),
    ],
)
def test_is_local_url(url, is_local):
    assert links.is_local_url(url) == is_local
