"""Polynomial fits against NumPy's and scikit-learn's solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import eval_sh_legendre
from sklearn.linear_model import Lasso, Ridge

from pages.topics.generalisation.report import find_zero_weights
from pages.topics.generalisation.topic import TOPIC
from tests.support.experiments import train_from_url, train_preset

URL = "generalisation?hidden=&optimizer=lbfgs&training_points=40"


def compute_legendre_features(experiment):
    return eval_sh_legendre(np.arange(1, experiment.settings.degree + 1), experiment.data.x)


@pytest.mark.parametrize("standardise", [0, 1])
@pytest.mark.parametrize("degree", [1, 2, 7])
def test_fit_matches_least_squares_on_powers(degree, standardise):
    experiment = train_from_url(f"{URL}&degree={degree}&standardise={standardise}")
    data, result = experiment.data, experiment.main_result
    expected = np.polynomial.Polynomial.fit(data.x[:, 0], data.y, degree)(data.x_validation[:, 0])
    predicted = result.model.predict(result.run.final_params, data.x_validation)[0, :, 0]
    assert_allclose(predicted, expected, atol=1e-4)
    expected_loss = np.mean((expected - data.y_validation) ** 2)
    assert result.evaluation_losses[-1, 0] == pytest.approx(expected_loss, rel=1e-4)


def test_l2_weights_match_ridge():
    experiment = train_preset(TOPIC.slug, "polynomial_l2")
    ridge = Ridge(alpha=experiment.settings.l2 * len(experiment.data.y) / 2)
    ridge.fit(compute_legendre_features(experiment), experiment.data.y)
    assert_allclose(experiment.main_result.run.final_params[0, :-1], ridge.coef_, atol=1e-6)


@pytest.mark.parametrize("data_seed", range(3))
def test_l1_zero_weights_match_lasso(data_seed):
    experiment = train_preset(TOPIC.slug, "polynomial_l1", data_seed=data_seed)
    lasso = Lasso(alpha=experiment.settings.l1 / 2, tol=1e-10)
    lasso.fit(compute_legendre_features(experiment), experiment.data.y)
    weights = experiment.main_result.run.final_params[0, :-1]
    assert_allclose(weights, lasso.coef_, atol=0.01)
    assert_array_equal(find_zero_weights(weights), lasso.coef_ == 0)
    assert f"**{np.sum(lasso.coef_ == 0)} of 15**" in TOPIC.build_report(experiment).text


def test_bias_variance_view_fits_polynomials():
    line, cubic = (
        TOPIC.build_report(train_from_url(f"{URL}&view=samples&degree={degree}")).all_metrics
        for degree in (1, 3)
    )
    # The best line misses sin(2πx) by a mean square of 1/2 − 3/π².
    assert line[0, "bias_squared"].value == pytest.approx(0.5 - 3 / np.pi**2, abs=0.01)
    assert cubic[0, "bias_squared"].value < 0.01


@pytest.mark.parametrize(
    "query", ["hidden=4", "hidden=&task=rare", "hidden=&source=diabetes&columns=2,10"]
)
def test_degree_applies_only_to_curve_without_hidden_layers(query):
    settings = train_from_url(
        f"generalisation?{query}&epochs=2&degree=5&view=coefficients"
    ).settings
    assert (settings.degree, settings.view) == (1, "fit")
