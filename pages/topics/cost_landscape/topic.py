"""Define the `Topic` through which shared code calls this topic's hooks."""

from dataclasses import replace

from data.dataset import Dataset
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import Topic, map_changes_to_run
from pages.exports.scripts.numpy_script import build_numpy_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS, PRESETS
from .report import build_report, compute_sweep_metrics
from .settings import TABLE_REQUIREMENTS, Settings, suggest_surface_settings
from .training import (
    build_basin_configs,
    build_line_dataset,
    build_loss_comparison_configs,
    build_run_configs,
)


def map_fix_to_settings(settings: Settings, index: int, changes: SettingChanges) -> SettingChanges:
    """Return `changes` as settings for run `index`, translating the keys "point" and "bias"."""
    mapped_changes = dict(changes)
    if "point" in mapped_changes:
        mapped_changes["x0"], mapped_changes["y0"] = mapped_changes.pop("point")
        mapped_changes["random_start"] = False
    if mapped_changes.pop("bias", False):
        mapped_changes["surface"] = "line_bias"
    return map_changes_to_run(settings, index, mapped_changes)


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings that fit a line with a bias to standardised `data`."""
    return {"surface": "line_bias", "standardise": True, "x0": 0.0, "y0": 0.0, "learning_rate": 0.1}


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a NumPy script that reproduces run `index`."""
    run_settings = TOPIC.schema.build_run_settings(experiment.settings)[index]
    return build_numpy_script(
        experiment.data,
        experiment.run_results[index],
        run_settings.seed if run_settings.random_start else None,
    )


TOPIC = Topic(
    slug="cost_landscape",
    title="Cost landscape",
    icon=":material/landscape:",
    question="How does gradient descent find the lowest loss, also called cost?",
    summary="Follow each step, and compare optimizers.",
    thumbnail_source=(replace(PRESETS["ravine"].settings, show_arrows=False), 0),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    bare_link_preset="gradient",
    length_setting="steps",
    dependent_defaults={"surface": suggest_surface_settings},
    generate_dataset=build_line_dataset,
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
    build_configs=build_run_configs,
    auxiliary_builders={"basins": build_basin_configs, "losses": build_loss_comparison_configs},
    build_scene=draw_scene,
    supports_pinned_run=lambda settings: settings.view in ("flat", "3d") and not settings.scan,
    build_report=build_report,
    compute_sweep_metrics=compute_sweep_metrics,
    build_script=build_script,
    knows_lowest_loss=True,
    map_fix_to_settings=map_fix_to_settings,
)
