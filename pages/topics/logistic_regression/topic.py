"""Define the `Topic` through which shared code calls this topic's hooks."""

import numpy as np

from data.dataset import Dataset
from engine.diagnosis import Fault, Finding
from engine.formatting import format_percent
from engine.losses import sigmoid
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import InjectedFault, Topic
from pages.exports.scripts.torch_script import build_torch_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS
from .report import build_report, compute_goal_quantities
from .settings import TABLE_REQUIREMENTS, Settings
from .training import build_run_configs, build_squared_error_configs, generate_dataset

_CONFIDENT_ERROR = 0.95  # between a probability and its label
_MIN_WRONG_SHARE = 0.25


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings for `data` that give the maximum-likelihood coefficients."""
    row_count = len(data.all_y)
    return {
        "standardise": True,
        "optimizer": "lbfgs",
        "steps": 100,
        "l1": 0.0,
        "l2": 0.0,
        "initial_weight": 0.0,
        "initial_bias": 0.0,
        "test_share": 0.25 if row_count >= 40 else 0.0,
    }


@np.errstate(all="ignore")
def find_saturated_sigmoid(experiment: ExperimentResult[Settings]) -> InjectedFault | None:
    """Return a fault if squared error ends with many points confidently wrong."""
    result, data = experiment.main_result, experiment.data
    if result.model.problem.loss_name != "sigmoid_mse" or result.run.diverged.any():
        return None
    probabilities = sigmoid(result.model.predict(result.run.final_params, data.x)[0, :, 0])
    wrong_share = np.mean(np.abs(probabilities - data.y) > _CONFIDENT_ERROR)
    if wrong_share < _MIN_WRONG_SHARE:
        return None
    message = (
        f"The model is confidently wrong on {format_percent(wrong_share)} of the training points. "
        "The sigmoid is flat there, so squared error gets almost no gradient from them."
    )
    finding = Finding(Fault.STUCK, message, ())
    return InjectedFault(finding, 0, "Use cross-entropy", {"loss": "binary_cross_entropy"})


TOPIC = Topic(
    slug="logistic_regression",
    title="Logistic regression",
    short_title="Logistic",
    icon=":material/line_curve:",
    question="How does a linear model predict a probability?",
    summary="Fit a sigmoid, and move the decision threshold.",
    thumbnail_source=(COURSE["sigmoid"].settings, 0),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    length_setting="steps",
    generate_dataset=generate_dataset,
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
    build_configs=build_run_configs,
    auxiliary_builders={"losses": build_squared_error_configs},
    build_scene=draw_scene,
    supports_pinned_run=lambda settings: settings.view != "threshold",
    build_report=build_report,
    compute_goal_quantities=compute_goal_quantities,
    build_script=lambda experiment, index: build_torch_script(
        experiment.data, experiment.run_results[index], None
    ),
    find_injected_fault=find_saturated_sigmoid,
    # This page answers a rare class with the threshold, and has no class weights.
    get_omitted_faults=lambda settings: (Fault.CLASS_IMBALANCE,),
)
