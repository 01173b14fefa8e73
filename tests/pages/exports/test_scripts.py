"""Run exported scripts, and compare their final loss with the engine's."""

import ast
import inspect
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from data.dataset import Dataset
from engine.activations import ACTIVATIONS
from engine.batches import SAMPLINGS
from engine.formula import FUNCTIONS
from engine.initialisations import INITIALISATIONS
from engine.objective import GRADIENT_EDITS
from engine.optimizers import OPTIMIZERS, SCHEDULES, Search
from pages.settings.field import InitialValue, RateChange
from pages.topics import TOPICS
from pages.topics.classifier_2d.settings import INPUT_FEATURES, AddedPoint
from pages.topics.cost_landscape.settings import SURFACES
from tests.support.experiments import (
    PRESET_SETTINGS,
    build_url_request,
    load_default_dataset,
    train_from_settings,
)
from tests.support.lion import retrain_with_lion
from tests.support.sampling import IS_EXHAUSTIVE, select_count
from tests.support.scripts import (
    assert_same_loss,
    assert_script_matches_run,
    build_short_settings,
    export_script,
    is_rounding_sensitive,
    parse_script_summary,
    run_script,
)

pytestmark = pytest.mark.peers

SEARCHES = [
    name for name, optimizer_class in OPTIMIZERS.items() if issubclass(optimizer_class, Search)
]
SETTING_VALUES = {
    "optimizer": list(OPTIMIZERS),
    "progress_axis": ["steps", "evaluations"],
    "learning_rate": [0.0003, 0.002],
    "momentum": [0.0, 0.5, 0.9],
    "schedule": list(SCHEDULES),
    "beta1": [0.5, 0.9],
    "beta2": [0.9, 0.999],
    "weight_decay": [0.01, 2.0],
    "schedule_period": [0, 2],
    "warmup_steps": [0, 5],
    "learning_rate_changes": [(), (RateChange(1, 0.001), RateChange(2, 0.0001))],
    "init_scale": [1.0, 0.3],
    "initial_values": [(), (InitialValue(1, 1, 1, 0.7), InitialValue(0, 1, 0, -0.4))],
    "batch_size": [0, 1, 7, 5000],
    "sampling": list(SAMPLINGS),
    "seed": range(100),
    "data_seed": range(100),
    "standardise": [False, True],
    "surface": list(SURFACES),
    "random_start": [False, True],
    "x0": [-0.7, 1.3],
    "gradient_edit": ["none", *GRADIENT_EDITS],
    "gradient_edit_amount": [0.3, 2.0],
    "gradient_reduction": ["averaged", "summed"],
    "hidden_sizes": [(), (4,), (5, 3)],
    "activation": list(ACTIVATIONS),
    "activations": [(name,) for name in ACTIVATIONS],
    "initialisation": list(INITIALISATIONS),
    "seed_count": [1, 3],
    "bias": [False, True],
    "l1": [0.0, 0.02],
    "l2": [0.0, 0.1],
    "test_point_count": [0, 9],
    "test_share": [0.0, 0.3],
    "validation_share": [0.0, 0.2],
    "patience": [0, 1],
    "dropout": [0.0, 0.3],
    "class_weights": [False, True],
    "task": ["curve", "digits", "rare"],
    "training_point_count": [0, 30],
    "label_noise": [0.0, 0.2],
    "updates_wrong_parameters": [False, False, False, True],
    "shape": ["circles", "blobs", "spirals"],
    "class_count": [2, 3, 6],
    "features": [("x1", "x2"), ("x2", "x1"), ("x1x2",), tuple(INPUT_FEATURES)],
    "added_points": [(), (AddedPoint(0.5, -1, 1), AddedPoint(2, 2, 5))],
    "degree": [1, 4],
    "has_outlier": [False, True],
    "huber_delta": [0.5, 3.0],
}


@pytest.fixture(autouse=True, scope="module")
def limit_torch_threads():
    import torch

    torch.set_num_threads(1)


def assert_search_matches_run(experiment, reason):
    """Assert that the script's step count, evaluation count and loss equal the engine's."""
    run, printed = experiment.main_result.run, run_script(export_script(experiment))
    assert run.stop_reasons[0] == reason
    assert int(printed["steps"]) == run.stop_steps[0]
    assert int(printed["evaluations"]) == run.evaluations[0]
    assert_same_loss(printed, experiment)


# The lesson's own runs. Their scripts must match even if they are sensitive to rounding.
LESSON_RUNS = [f"mlp_fitting/{name}" for name in ("good", "rough", "zero", "nelder_mead")]


@pytest.mark.parametrize("name", LESSON_RUNS)
def test_lesson_presets_match_at_full_length(name):
    if name == "mlp_fitting/rough" and not IS_EXHAUSTIVE:
        pytest.skip("A minute and a half of the same code as mlp_fitting/good; see make test-all.")
    experiment = train_from_settings(PRESET_SETTINGS[name])
    assert_same_loss(run_script(export_script(experiment)), experiment)
    if name != "mlp_fitting/zero":  # there, rounding can break the units' symmetry
        assert not is_rounding_sensitive(experiment.main_result)


@pytest.mark.parametrize("name", [name for name in PRESET_SETTINGS if name not in LESSON_RUNS])
def test_other_presets_match(name):
    experiment = train_from_settings(PRESET_SETTINGS[name])
    for index in range(len(experiment.run_results)):
        assert_script_matches_run(experiment, index)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("slug", ["gd_variants", "mlp_fitting"])
def test_search_respects_max_evaluations(slug, name):
    experiment = train_from_settings(
        build_short_settings(slug, optimizer=name, progress_axis="evaluations", steps=9, l1=0.01)
    )
    assert experiment.main_result.run.stop_steps[0] < 9
    assert_search_matches_run(experiment, "step_limit")


@pytest.mark.parametrize(
    ("name", "formula", "reason"),
    [
        *((name, "1 + (x - 1)*(x - 1) + 3*y*y", "converged") for name in SEARCHES),
        *((name, "3", "converged") for name in SEARCHES),
        *((name, "x + y", "diverged") for name in SEARCHES),
        *((name, "log(-x)", "diverged") for name in SEARCHES),
        *((name, "1 + 1e60*x*x + y*y", "stalled") for name in ("line_search", "lbfgs")),
        *((name, "1 + max(x, -2*x)", "search_failed") for name in ("line_search", "lbfgs")),
    ],
)
def test_search_stop_step_matches_engine(name, formula, reason):
    changes = {"surface": "formula", "formula": formula, "y0": 0.3, "steps": 500}
    assert_search_matches_run(
        train_from_settings(build_short_settings("cost_landscape", optimizer=name, **changes)),
        reason,
    )


@pytest.mark.parametrize("name", SEARCHES)
def test_script_embeds_search_source(name):
    code = export_script(train_from_settings(build_short_settings("gd_variants", optimizer=name)))
    _, body = inspect.getsource(OPTIMIZERS[name].algorithm).split("\n", 1)
    assert body in code
    assert "scipy" not in code
    assert ("gradient(theta)" in code) == OPTIMIZERS[name].uses_gradient


@pytest.mark.parametrize("seed", range(select_count(10, 40)))
@pytest.mark.parametrize("slug", TOPICS)
def test_random_settings_match(slug, seed):
    rng = random.Random(f"{slug} {seed}")
    values_by_name = dict(SETTING_VALUES)
    if loss_setting := TOPICS[slug].schema.settings.get("loss"):  # each topic has its own options
        values_by_name["loss"] = list(loss_setting.field_type.options)
    changes = {name: rng.choice(values) for name, values in values_by_name.items()}
    assert_script_matches_run(train_from_settings(build_short_settings(slug, **changes)))


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("slug", TOPICS)
def test_each_optimizer_matches_on_each_topic(slug, name):
    assert_script_matches_run(
        train_from_settings(
            build_short_settings(
                slug, optimizer=name, l2=0.01, gradient_reduction="summed", learning_rate=1e-4
            )
        )
    )


@pytest.mark.parametrize("slug", TOPICS)
def test_divergence_step_matches_engine(slug):
    # Logistic regression has a bounded gradient, so it diverges only with L2.
    changes = {"l2": 0.1} if slug == "logistic_regression" else {}
    experiment = train_from_settings(
        build_short_settings(
            slug, learning_rate=1e4, activation="relu", epochs=30, schedule="cosine", **changes
        )
    )
    assert experiment.main_result.run.diverged[0]
    assert "diverges here" in export_script(experiment)
    assert_script_matches_run(experiment)


@pytest.mark.parametrize(
    "formula",
    [
        *(f"{name}(x/9{', y' * (name in ('max', 'min'))}) + y^2" for name in FUNCTIONS),
        "pi*x² − e^y",
        "3",
        "x + 1/0",
        "x^2 + 1/9^9^9",
        "x*(-8)^(1/3)",
        "(0 - 2)^3*sin(x) + abs(2)^-1",
        "x^2 + sin(99999999999*99999999999)",
        "sqrt(x - 4.99)",
        "-" * 199 + "x",
        "x^" * 99 + "y",
        "max(" * 28 + "x" + ",y)" * 28,
    ],
)
def test_formula_scripts_match(formula):
    assert_script_matches_run(
        train_from_settings(
            build_short_settings("cost_landscape", surface="formula", formula=formula, y0=0.3)
        )
    )


def test_edited_weights_match():
    weights = tuple(np.linspace(-1, 2, 13).tolist())
    assert_script_matches_run(
        train_from_settings(
            build_short_settings("mlp_fitting", initialisation="edited", edited_weights=weights)
        )
    )


@pytest.mark.parametrize("slug", ["gd_variants", "activation_comparison"])
def test_standardised_constant_column_matches(slug):
    x = np.random.default_rng(0).normal([5, 300, 0.1], [1, 40, 0], (30, 3))
    data = Dataset(x, x[:, 0] - x[:, 1], ("a", "b", "c"))
    assert_script_matches_run(
        train_from_settings(build_short_settings(slug, standardise=True), data)
    )


@pytest.mark.parametrize("slug", ["activation_comparison", "classifier_2d"])
def test_large_data_is_encoded_at_end_of_script(slug):
    experiment = train_from_settings(build_short_settings(slug, point_count=20_000, batch_size=0))
    code = export_script(experiment)
    assert len(code) < 12 * 3 * 20_000
    assert code.index("final loss") < 3000
    assert_script_matches_run(experiment)


@pytest.mark.parametrize("points", [12, 200])
@pytest.mark.parametrize(
    "name",
    ["a\nboom()", "a\rboom()", '"""; boom() #', "'\\", "{boom()}", "\0\f\u2028\ud800", "温度"],
)
def test_column_names_cannot_inject_code(name, points):
    settings = build_short_settings("classifier_2d", point_count=points)
    plain = load_default_dataset(settings)
    named = replace(plain, feature_names=(name, name), target_name=name, class_names=(name, "b"))
    codes = [export_script(train_from_settings(settings, data)).encode() for data in (plain, named)]
    assert ast.dump(ast.parse(codes[0])) == ast.dump(ast.parse(codes[1]))
    assert repr(name).encode() in codes[1]


@pytest.mark.parametrize("name", ["gd", "lbfgs", "nelder_mead"])
@pytest.mark.parametrize("slug", ["gd_variants", "classifier_2d"])
def test_script_runs_in_isolated_process(slug, name, tmp_path):
    experiment = train_from_settings(
        build_short_settings(slug, batch_size=10, optimizer=name, hidden_sizes=(4,))
    )
    (tmp_path / "lesson.py").write_text(export_script(experiment), encoding="utf-8")
    process = subprocess.run(
        [sys.executable, "-I", "lesson.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert not process.stderr
    assert_same_loss(parse_script_summary(process.stdout), experiment)
    assert ("torch" in export_script(experiment)) == (slug == "classifier_2d")


@pytest.mark.parametrize("slug", ["mlp_fitting", "classifier_2d"])
def test_script_embeds_optimizer_missing_from_torch(slug):
    experiment = retrain_with_lion(
        train_from_settings(
            build_short_settings(
                slug, batch_size=7, l2=0.01, initialisation="he", hidden_sizes=(4,)
            )
        )
    )
    assert "torch.optim" not in export_script(experiment)
    assert_same_loss(run_script(export_script(experiment)), experiment)


def test_comparison_run_scripts_use_run_settings():
    url = "mlp_fitting?steps=30&optimizer=adam&rivals=adam:0.01:0,adamw:0.01:0"
    experiment = train_from_settings(
        build_url_request(f"{url}&differences=1:start:he,1:hidden:7,2:start:spread").settings
    )
    for index in range(3):
        assert_script_matches_run(experiment, index)
