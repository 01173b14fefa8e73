"""Helpers that run experiments without a Streamlit page, from settings or from a URL."""

import re
from dataclasses import replace

import numpy as np

from pages.charts.scene import COORDINATE_RESOLUTION, GAP
from pages.experiments import pipeline
from pages.experiments.reports.comparison import compare_metrics
from pages.experiments.requests import ExperimentRequest
from pages.settings import links
from pages.settings.field import copy_settings
from pages.sweeps.runner import get_sweep_result
from pages.topics import TOPICS
from tests.support.diagnosis_families import family
from tests.support.diagnosis_families.family import find_topic

PRESET_SETTINGS = {
    f"{slug}/{name}": preset.settings
    for slug, topic in TOPICS.items()
    for name, preset in topic.presets.items()
}
OVERFITTING_CLASSIFIER = copy_settings(
    TOPICS["classifier_2d"].schema.defaults,
    point_count=120,
    noise=0.3,
    test_share=0.6,
    hidden_sizes=(32, 32),
    optimizer="adam",
    epochs=600,
    learning_rate=0.01,
)
OVERFITTING_CURVE_FIT = copy_settings(
    TOPICS["mlp_fitting"].schema.defaults,
    hidden_sizes=(32, 32),
    activation="tanh",
    initialisation="he",
    optimizer="lbfgs",
    steps=1000,
    loss="mse",
    target_curve="sine",
    point_count=12,
    noise=0.3,
    test_point_count=200,
    data_seed=4,
    seed=4,
)


def load_default_dataset(settings):
    """Return the built-in dataset that `settings` select."""
    return pipeline.get_dataset(ExperimentRequest(find_topic(settings), settings))


def train_from_settings(settings, data=None):
    """Return the experiment result of `settings` on `data`, or on their default dataset."""
    return family.train_on_dataset(settings, data or load_default_dataset(settings))


def train_preset(slug, name, **changes):
    """Return the experiment result of preset `name` of topic `slug`, with `changes` applied."""
    topic = TOPICS[slug]
    settings = replace(topic.presets[name].settings, **changes)
    return pipeline.get_experiment_result(
        ExperimentRequest(topic, topic.schema.resolve_settings(settings))
    )


def train_sweep_by_value(experiment):
    """Run the sweep in the settings of `experiment`, and return each value's main run result."""
    sweep_result = get_sweep_result(
        ExperimentRequest(find_topic(experiment.settings), experiment.settings)
    )
    return dict(
        zip(
            sweep_result.values,
            (value_result.main_result for value_result in sweep_result.experiment_results),
            strict=True,
        )
    )


def build_url_request(url):
    """Return the experiment request that `url` encodes."""
    _, slug, query = links.split_url(url)
    topic = TOPICS[slug]
    return ExperimentRequest(
        topic, links.parse_link_query(topic.schema, topic.migrate_query(query)).settings
    )


def train_from_url(url):
    """Return the experiment result for `url`."""
    return pipeline.get_experiment_result(build_url_request(url))


def build_url_report(url):
    """Return the report for `url`."""
    return build_url_request(url).topic.build_report(train_from_url(url))


def build_url_scene(url, pinned=None):
    """Return the scene for `url`. `pinned` is the URL of a pinned experiment, if any."""
    return build_url_request(url).topic.build_scene(
        train_from_url(url), pinned and train_from_url(pinned)
    )


def list_legend_texts(scene):
    """Return the text of each legend entry in the last frame."""
    return [mark.texts[-1] for mark in scene.marks if mark.kind == "key"]


def parse_final_readouts(scene):
    """Return each curve's formatted value in the last frame's narration, by its label."""
    pattern = re.compile(r"(?:[\w ]+? of )?(.+) is (.+)\.")
    return dict(match.groups() for texts in scene.narrations if (match := pattern.match(texts[-1])))


def decode_mark_positions(mark, column, frame=-1):
    """Return `column` of `mark` in `frame` as fractions of the axis, with NaN for gaps."""
    coordinates = getattr(mark, column)[frame]
    return np.where(coordinates == GAP, np.nan, coordinates / COORDINATE_RESOLUTION)


def get_headline_metrics(url):
    """Return the formatted headline metrics for `url`, by label."""
    return {metric.label: metric.text for metric in build_url_report(url).headline_metrics}


def parse_formatted_number(text):
    """Return the value of `text`, a number in the output format of `format_number`."""
    text = re.sub("^10(?=[⁻⁰¹²³⁴⁵⁶⁷⁸⁹])", "1×10", text)
    mantissa, _, power = text.replace(",", "").replace("−", "-").partition("×10")
    exponent = power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"))
    return float(f"{mantissa}e{exponent or 0}")


def build_url_comparison(pinned_url, current_url):
    """Return the rows that compare the metrics for `pinned_url` and `current_url`."""
    return compare_metrics(build_url_report(pinned_url), build_url_report(current_url))
