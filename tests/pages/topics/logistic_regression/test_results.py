"""The page's numbers agree with scikit-learn's, and its scenes with those numbers."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from data.dataset import Dataset
from pages.advice.service import get_advice
from pages.charts.chart_data import ChartData
from pages.charts.palette import RED
from pages.topics import TOPICS
from pages.topics.logistic_regression.settings import VIEWS, Settings
from tests.support.experiments import (
    build_url_report,
    build_url_request,
    build_url_scene,
    decode_mark_positions,
    list_legend_texts,
    train_from_settings,
    train_from_url,
)

SLUG = "logistic_regression"
TOPIC = TOPICS[SLUG]
THRESHOLD_URL = f"{SLUG}?data=overlapping&points=300&test_share=0.5&steps=100&view=threshold"


def make_table_dataset(feature_count, class_count):
    """Return noisy classes whose features have very different units."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, feature_count))
    logits = x @ rng.normal(size=(feature_count, class_count)) + rng.gumbel(size=(300, class_count))
    names = tuple(f"feature {index}" for index in range(feature_count))
    x = (x + 3) * np.geomspace(0.1, 100, feature_count)
    return Dataset(x, logits.argmax(axis=1), names, "class", tuple("abcd"[:class_count]))


def decode_mark_points(scene, mark, frame):
    """Return the `(n, 2)` data coordinates of `mark` in `frame`."""
    panel = scene.panels[mark.panel]
    return np.column_stack(
        [
            axis.low + decode_mark_positions(mark, column, frame) * (axis.high - axis.low)
            for axis, column in ((panel.x, "us"), (panel.y, "vs"))
        ]
    )


def compute_test_probabilities(experiment):
    *weights, bias = experiment.main_result.run.final_params[0]
    return expit(experiment.data.x_test @ weights + bias)


@pytest.mark.parametrize(("feature_count", "class_count"), [(1, 2), (5, 2), (4, 3)])
def test_coefficients_in_data_units_match_scikit_learn(feature_count, class_count):
    data = make_table_dataset(feature_count, class_count)
    result = train_from_settings(Settings(optimizer="lbfgs", standardise=True), data).main_result
    reference = LogisticRegression(alpha=0, solver="newton-cg", tol=1e-10).fit(data.x, data.y)
    for output, expected in enumerate(np.c_[reference.intercept_, reference.coef_]):
        (actual,) = result.model.compute_coefficients(result.run.final_params, output)
        assert actual == approx(expected, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.835])
def test_threshold_metrics_match_scikit_learn(threshold):
    url = f"{THRESHOLD_URL}&threshold={threshold}"
    labels, scores = (
        train_from_url(url).data.y_test,
        compute_test_probabilities(train_from_url(url)),
    )
    actual = {metric.key: metric.value for metric in build_url_report(url).runs[0].metrics}
    for name in ("accuracy", "precision", "recall", "f1"):
        expected = getattr(metrics, f"{name}_score")(labels, scores > threshold)
        assert actual[f"test_{name}"] == approx(expected)
    for name in ("roc_auc", "average_precision"):
        assert actual[f"test_{name}"] == approx(getattr(metrics, f"{name}_score")(labels, scores))
    playback = build_url_scene(url).playback
    assert playback.frame_positions[playback.idle_frame] == threshold


@pytest.mark.parametrize("frame", [9, 49, 89])
def test_each_frame_draws_its_threshold(frame):
    experiment, scene = train_from_url(THRESHOLD_URL), build_url_scene(THRESHOLD_URL)
    threshold = scene.playback.frame_positions[frame]
    boundary, roc_point, precision_point = (
        decode_mark_points(scene, mark, frame)
        for mark in scene.marks
        if mark.style.colour == RED and not mark.texts
    )
    *weights, bias = experiment.main_result.run.final_params[0]
    ends = boundary[~np.isnan(boundary).any(axis=1)]
    assert expit(ends @ weights + bias) == approx([threshold] * 2, abs=0.003)
    (tn, fp), (fn, tp) = matrix = metrics.confusion_matrix(
        experiment.data.y_test, compute_test_probabilities(experiment) > threshold
    )
    assert roc_point[0] == approx([fp / (fp + tn), tp / (tp + fn)], abs=0.001)
    assert precision_point[0] == approx([tp / (tp + fn), tp / (tp + fp)], abs=0.001)
    cells = [m.texts[frame] for m in scene.marks if m.kind == "moving_text" and m.panel == 1]
    assert cells == [str(count) for count in matrix.ravel()]


def test_ratio_without_cases_has_no_value():
    url = f"{SLUG}?data=rare&points=20&rare_share=0.01&view=threshold"
    assert {"Precision n/a", "Recall n/a"} <= set(list_legend_texts(build_url_scene(url)))
    assert "finds 0 of the 0 training points" in build_url_report(url).text


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("feature_count", [1, 2, 6])
def test_every_view_draws_any_table(feature_count, class_count, view):
    settings = Settings(view=view, standardise=True, steps=20)
    experiment = train_from_settings(settings, make_table_dataset(feature_count, class_count))
    chart_data = ChartData.from_scene(TOPIC.build_scene(experiment, experiment))
    assert "nan" not in f"{chart_data.description} {TOPIC.build_report(experiment).text}".lower()
    assert bool(chart_data.playback.slider_setting) == (view == "threshold" and class_count == 2)


def test_stalled_squared_error_is_fixed_by_cross_entropy():
    advice = get_advice(
        build_url_request(f"{SLUG}?loss=sigmoid_mse&w0=-10&standardise=1&steps=100")
    )
    assert "confidently wrong" in advice.finding.message
    assert advice.fix.changes == {"loss": "binary_cross_entropy"}
    assert "accuracy is then" in advice.fix.text
    assert get_advice(build_url_request(f"{SLUG}?loss=sigmoid_mse&standardise=1")) is None
