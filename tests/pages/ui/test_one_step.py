"""The One step tab with each loss, and with normalisation and residual layers."""

import math
import re
from dataclasses import replace

import pytest

from engine import Problem
from pages.runtime.cache import CACHE
from pages.topics.mlp_fitting import training
from pages.ui import results
from tests.support.app_driver import get_page_text, open_tab
from tests.support.experiments import parse_formatted_number


@pytest.fixture
def open_step_tab(open_page, monkeypatch):
    """Return a function that opens the tab, with `edit` applied to a function's result."""

    def open_with_edit(function_name, edit):
        function = getattr(training, function_name)
        monkeypatch.setattr(training, function_name, lambda *arguments: edit(function(*arguments)))
        # The cache is keyed by the settings, which do not include the edit.
        monkeypatch.setattr(CACHE, "get_or_compute", lambda key, compute, *_, **__: compute())
        monkeypatch.setattr(results, "get_advice", lambda *_: None)
        app = open_page("mlp_fitting", hidden="2-2", start="he", optimizer="gd", steps="3")
        open_tab(app, "mlp_fitting", "step")
        return app

    return open_with_edit


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


@pytest.mark.parametrize(
    ("loss", "rule", "compute_derivative"),
    [
        ("mae", "sign(a − y)", lambda a, y: math.copysign(1, a - y)),
        ("huber", "a − y, clipped to ±0.01", lambda a, y: max(-0.01, min(0.01, a - y))),
        ("binary_cross_entropy", "σ(z) − y", lambda z, y: sigmoid(z) - y),
        (
            "sigmoid_mse",
            "2(σ(z) − y) × σ(z) × (1 − σ(z))",
            lambda z, y: 2 * (sigmoid(z) - y) * sigmoid(z) * (1 - sigmoid(z)),
        ),
    ],
)
def test_stated_derivative_gives_printed_gradient(open_step_tab, loss, rule, compute_derivative):
    def replace_loss(model):
        network, x = model.problem.network, model.problem.x
        return replace(model, objective=Problem(network, x, [1] * len(x), loss, huber_delta=0.01))

    app = open_step_tab("build_regression_model", replace_loss)
    assert re.search(r"whose (target is|label is y =) 1\.", get_page_text(app))
    assert f"∂L/∂a = {rule};" in get_page_text(app)
    forward, backward = (table.value for table in app.table[-2:])
    output, gradient = (
        parse_formatted_number(cell.replace("\\", ""))
        for cell in (forward.iloc[-1, -1], backward.iloc[0, 1])
    )
    assert gradient == pytest.approx(compute_derivative(output, 1), rel=0.002)


@pytest.mark.parametrize("options", [{"normalisation": "batch"}, {"residual": True}])
def test_worked_example_and_running_statistics_are_hidden(open_step_tab, options):
    app = open_step_tab("build_network", lambda network: replace(network, **options))
    assert "forward and back" not in get_page_text(app)
    assert all(re.match("`[Wbγβ]", name) for name in app.table[-1].value["Parameter"])
