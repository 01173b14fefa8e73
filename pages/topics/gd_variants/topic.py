"""Define the `Topic` through which shared code calls this topic's hooks."""

from dataclasses import replace

from data.dataset import Dataset
from data.generators.regression import make_plane
from engine.diagnosis.finding import round_down_to_one_digit, round_up_to_one_digit
from pages.experiments.topic import Topic
from pages.exports.scripts.numpy_script import build_numpy_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS, PRESETS
from .report import build_report
from .settings import TABLE_REQUIREMENTS, Settings, migrate_query
from .training import build_linear_model, build_momentum_map_configs, build_run_configs


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings for batch descent at half the maximum stable rate, until convergence.

    The step count is capped, at a lower value for larger `data`.
    """
    batch_changes: SettingChanges = {
        "standardise": True,
        "batch_size": 0,
        "gradient_reduction": "averaged",
        "comparison_runs": (),
    }
    quadratic = build_linear_model(replace(settings, **batch_changes), data).quadratic
    curvatures = quadratic.curvatures
    learning_rate = round_down_to_one_digit(quadratic.max_stable_rate / 2)
    min_decay_rate = learning_rate * curvatures[curvatures > 1e-12 * curvatures[0]].min()
    max_step_count = max(20, 2e8 / data.x.size)
    steps = round_up_to_one_digit(min(max(20 / min_decay_rate, 20), 10_000, max_step_count))
    return {**batch_changes, "optimizer": "gd", "learning_rate": learning_rate, "steps": steps}


TOPIC = Topic(
    slug="gd_variants",
    title="GD variants",
    icon=":material/route:",
    question="How many examples should each step look at?",
    summary="Batch descent, SGD and mini-batches.",
    thumbnail_source=(
        replace(PRESETS["cloud"].settings, batch_size=2, steps=150, show_gradient_cloud=False),
        0,
    ),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    length_setting="steps",
    migrate_query=migrate_query,
    generate_dataset=lambda settings: make_plane(settings.data_seed),
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
    build_configs=build_run_configs,
    auxiliary_builders={"map": build_momentum_map_configs},
    build_scene=draw_scene,
    build_report=build_report,
    build_script=lambda experiment, index: build_numpy_script(
        experiment.data, experiment.run_results[index]
    ),
    knows_lowest_loss=True,
)
