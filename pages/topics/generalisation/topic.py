"""Define the `Topic` through which shared code calls this topic's hooks."""

from engine.diagnosis import Fault
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import Topic
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS, PRESETS
from .report import build_report, compute_sweep_metrics
from .settings import TABLE_REQUIREMENTS, Settings
from .training import (
    SETTINGS_BY_TASK,
    build_bias_variance_configs,
    build_polynomial_code,
    build_run_configs,
    build_task_dataset,
    suggest_table_settings,
    transform_training_set,
)


def get_omitted_faults(settings: Settings) -> tuple[Fault, ...]:
    """Return the faults not to diagnose.

    The bias-variance view measures many samples, which supersedes a diagnosis from one sample.
    The rules blame an unregularised polynomial's underfitting on its lack of hidden layers.
    """
    if settings.view == "samples":
        return Fault.OVERFITTING, Fault.UNDERFITTING
    return (Fault.UNDERFITTING,) if settings.degree > 1 and not (settings.l1 or settings.l2) else ()


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a PyTorch script that reproduces run `index`."""
    result = experiment.run_results[index]
    return build_torch_script(
        experiment.data,
        result,
        RandomInitialisation.from_settings(experiment.settings, result.model.problem.network),
        build_polynomial_code(experiment.settings.degree),
    )


TOPIC = Topic(
    slug="generalisation",
    title="Generalisation",
    icon=":material/fact_check:",
    question="Does it work on data that it has not seen?",
    summary="Stop early, regularise, and read digits.",
    thumbnail_source=(PRESETS["early_stop"].settings, 0),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    bare_link_preset="early_stop",
    length_setting="epochs",
    dependent_defaults={"task": lambda settings: SETTINGS_BY_TASK[settings.task]},
    generate_dataset=build_task_dataset,
    table_requirements=TABLE_REQUIREMENTS,
    get_target_type=lambda settings: settings.target_kind,
    suggest_table_settings=suggest_table_settings,
    transform_training_set=transform_training_set,
    build_configs=build_run_configs,
    auxiliary_builders={"samples": build_bias_variance_configs},
    build_scene=draw_scene,
    supports_pinned_run=lambda settings: settings.view != "samples",
    build_report=build_report,
    compute_sweep_metrics=compute_sweep_metrics,
    build_script=build_script,
    get_omitted_faults=get_omitted_faults,
)
