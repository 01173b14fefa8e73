"""The printed operands of backpropagation give its printed results by hand."""

import math
import re

import numpy as np
import pytest
from pytest import approx

from engine.training import replay
from pages.experiments.backpropagation import compute_backprop_trace
from pages.plots.backprop import build_backprop_stages
from pages.plots.networks import NetworkLabels
from tests.support.app_driver import get_page_text, open_tab, set_widget_value
from tests.support.experiments import parse_formatted_number, train_from_url
from tests.support.oracles import compute_numeric_gradient

NUMBER_PATTERN = r"−?(?:10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+|\d[\d,]*(?:\.\d+)?(?:×10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)?)"
FITTING_URL = "mlp_fitting?hidden=3-2&activation=tanh&start=he&view=backprop"
CLASSIFIER_URL = "classifier_2d?hidden=3&shape=blobs&optimizer=adam&view=backprop"


def build_stages(url):
    """Return each stage's calculation lines by heading, for the first unit of each layer."""
    result = train_from_url(url)
    problem = result.main_result.model.problem
    sizes = problem.network.sizes
    names = NetworkLabels(["x"] * sizes[0], list("ABCDEF")[: sizes[-1]])
    stages = build_backprop_stages(
        problem,
        compute_backprop_trace(result, result.settings.backprop_example),
        names,
        [0] * len(sizes),
    )
    return {stage.heading: stage.calculation_lines for stage in stages}


def parse_numbers(*lines):
    return [parse_formatted_number(text) for text in re.findall(NUMBER_PATTERN, " ".join(lines))]


@pytest.mark.parametrize("example", range(1, 9))
def test_late_regression_step_is_reproducible_by_hand(example):
    stages = build_stages(
        f"{FITTING_URL}&optimizer=lbfgs&noise=0&steps=200&step=100&example={example}"
    )
    _, z, y, delta = parse_numbers(*stages["Back, from the loss"])
    assert 2 * (z - y) == approx(delta, rel=0.02)
    z, y, loss = parse_numbers(*stages["The loss"])
    assert (z - y) ** 2 == approx(loss, rel=0.03, abs=0)
    for heading, (_, *lines) in stages.items():
        if heading.startswith("Forward"):
            terms = [line for line in lines if not line.startswith(("z =", "a ="))]
            (z,) = parse_numbers(lines[len(terms)])
            assert sum(math.prod(parse_numbers(term)) for term in terms) == approx(z, rel=0.02)


@pytest.mark.parametrize("example", range(1, 7))
def test_late_classification_step_is_reproducible_by_hand(example):
    stages = build_stages(f"{CLASSIFIER_URL}&rate=0.05&epochs=300&step=300&example={example}")
    p, y, delta = parse_numbers(*stages["Back, from the loss"][2:])
    assert p - y == approx(delta, rel=0.02, abs=0)
    *probabilities, loss = parse_numbers(*stages["The loss"])
    assert -math.log(max(probabilities)) == approx(loss, rel=0.02, abs=0)


@pytest.mark.parametrize("dropout", [0, 0.3])
def test_update_stage_adds_batch_gradient_and_regularisation(dropout):
    url = f"{FITTING_URL}&optimizer=gd&rate=0.001&batch=4&l1=0.02&l2=0.1&steps=5&step=5"
    url += f"&loss=mse&dropout={dropout}"
    lines = build_stages(url)["The weights move"]
    values = {line.rpartition(": ")[0]: parse_numbers(line)[-1] for line in lines[1:]}
    main = train_from_url(url).main_result
    before, after = replay(main.model.objective, main.run, 5)
    index = main.model.parameter_names.index("W1[1,1]")
    weight, problem = before.params[0, index], main.model.problem
    parts = [
        values["Mean over the batch of 4"],
        values["+ L1 regularisation, λ·sign(w)"],
        values["+ L2 regularisation, λ·w"],
    ]
    assert parts[1:] == approx([0.02 * np.sign(weight), 0.1 * weight], rel=0.01)
    assert sum(parts) == approx(after.terms["g"][0, index], rel=0.01)
    assert sum(parts) == approx(values["The step's gradient g"], rel=0.02)
    if not dropout:
        batch_gradient = compute_numeric_gradient(
            lambda params: problem.loss_and_gradient(params, after.batch_indices)[0],
            before.params[0],
        )
        assert parts[0] == approx(batch_gradient[index], rel=0.01)


def test_one_step_tab_is_reproducible_by_hand(open_page):
    query = {"hidden": "3-2", "activation": "tanh", "start": "he", "optimizer": "lbfgs"}
    app = open_page("mlp_fitting", **query, noise="0", steps="200", l2="1e-6")
    open_tab(app, "mlp_fitting", "step")
    set_widget_value(app, "mlp_fitting", "step.number", 200)
    forward, backward = (table.value for table in app.table[-2:])
    (output,) = parse_numbers(forward.iloc[-1, -1].replace("\\", ""))
    (output_gradient,) = parse_numbers(backward.iloc[0, 1].replace("\\", ""))
    target = parse_formatted_number(
        re.search(f"whose target is ({NUMBER_PATTERN})", get_page_text(app))[1]
    )
    assert 2 * (output - target) == approx(output_gradient, rel=0.011)
    assert "plus that of the regularisation" in get_page_text(app)
