"""Uploaded tables with many features, many classes or a numeric target."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_blobs, make_regression
from sklearn.linear_model import LogisticRegression

from pages.experiments import pipeline
from tests.support.app_driver import (
    get_page_metrics,
    get_page_state,
    get_page_text,
    set_widget_value,
    upload_files,
)
from tests.support.experiments import parse_formatted_number

SLUG = "generalisation"


def build_csv_file(x, y):
    table = pd.DataFrame(x).add_prefix("feature ").assign(target=y)
    return "table.csv", table.to_csv(index=False).encode()


def build_blobs_file(class_count):
    x, y = make_blobs(40 * class_count, 5, centers=class_count, random_state=0)
    return build_csv_file(x, [f"kind {label}" for label in y])


def get_test_accuracy(app):
    return parse_formatted_number(get_page_metrics(app)["Test accuracy"].removesuffix("%")) / 100


def test_thirty_features_match_logistic_regression(open_page):
    app = open_page(SLUG)
    upload_files(app, build_csv_file(*load_breast_cancer(return_X_y=True)))
    data = get_page_dataset(app)
    assert data.x.shape[1] == 30
    baseline_accuracy = (
        LogisticRegression(max_iter=10_000).fit(data.x, data.y).score(data.x_test, data.y_test)
    )
    assert get_test_accuracy(app) > baseline_accuracy - 0.03


def get_page_dataset(app):
    return pipeline.get_dataset(get_page_state(app, SLUG).request)


def test_class_count_limit(open_page):
    app = open_page(SLUG)
    upload_files(app, build_blobs_file(20))
    assert len(get_page_dataset(app).class_names) == 20
    assert get_test_accuracy(app) > 0.95
    upload_files(app, build_blobs_file(21))
    assert "20" in " ".join(alert.value for alert in (*app.error, *app.warning))


def test_numeric_target_loss_is_unscaled(open_page):
    x, y = make_regression(400, 12, noise=5, random_state=0)
    app = open_page(SLUG)
    upload_files(app, build_csv_file(x, 1e5 + y))
    assert 15 < parse_formatted_number(get_page_metrics(app)["Test loss"]) < 0.05 * y.var()


def test_target_kind_overrides_integer_class_detection(open_page):
    x = np.random.default_rng(0).uniform(0, 4, (200, 3))
    app = open_page(SLUG)
    upload_files(app, build_csv_file(x, x[:, 0].astype(int)))
    assert "Test accuracy" in get_page_metrics(app)
    set_widget_value(app, SLUG, "target_kind", "number")
    assert "Test accuracy" not in get_page_metrics(app)


def test_run_that_early_stopping_rolled_back_is_not_called_stuck(open_page):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 5))
    app = open_page(SLUG)
    upload_files(app, build_csv_file(x, x[:, 0] + rng.normal(size=60)))
    result = pipeline.get_experiment_result(get_page_state(app, SLUG).request).main_result
    assert result.before_rollback.losses[-1] < result.losses[-1] / 2
    assert "early stopping went back" in get_page_text(app)
    assert "Stuck" not in get_page_text(app)
