"""Define the `Topic` through which shared code calls this topic's hooks."""

from dataclasses import replace

from data.dataset import Dataset
from data.generators.shapes import make_shape
from pages.experiments.backpropagation import build_backprop_configs
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import Topic
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS, PRESETS
from .report import build_report
from .settings import INPUT_FEATURES, TABLE_REQUIREMENTS, Settings
from .training import append_added_points, build_run_configs


def reset_clicked_points(settings: Settings) -> SettingChanges:
    """Return changes that clear the added points and the probe point, for a new dataset."""
    return {"added_points": (), "probe_point": ()}


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings for `data`, with mini-batches above 2,000 rows."""
    row_count = len(data.all_y)
    batch_size, epochs = (0, 300) if row_count <= 2000 else (row_count // 20, 20)
    return {
        "standardise": True,
        "hidden_sizes": (16,),
        "optimizer": "adam",
        "learning_rate": 0.03,
        "batch_size": batch_size,
        "epochs": epochs,
        "test_share": 0.25 if row_count >= 40 else 0.0,
    }


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a PyTorch script for run `index`, including the added points and input features."""
    settings, feature_code = experiment.settings, []
    if settings.features != ("x1", "x2"):
        columns = ", ".join(INPUT_FEATURES[name].code for name in settings.features)
        feature_code = ["x1, x2 = x.T", f"x = np.column_stack([{columns}])"]
    data = append_added_points(settings, experiment.data)
    result = experiment.run_results[index]
    return build_torch_script(
        data,
        result,
        RandomInitialisation.from_settings(settings, result.model.problem.network),
        feature_code,
    )


TOPIC = Topic(
    slug="classifier_2d",
    title="2D classifier",
    icon=":material/scatter_plot:",
    question="How does a network draw a decision boundary?",
    summary="Look inside every unit, and play backpropagation.",
    thumbnail_source=(
        replace(PRESETS["spiral"].settings, point_count=300, test_share=0.0, epochs=300),
        0,
    ),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    length_setting="epochs",
    dependent_defaults=dict.fromkeys(("shape", "source", "columns"), reset_clicked_points),
    generate_dataset=lambda settings: make_shape(
        settings.shape,
        settings.point_count,
        settings.class_count,
        settings.noise,
        settings.data_seed,
    ),
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
    stratifies_test_set=False,  # stratifying would change the test points of existing links
    get_effective_dataset=append_added_points,
    build_configs=build_run_configs,
    auxiliary_builders={
        "backprop": lambda settings, data: build_backprop_configs(
            settings.backprop_step, build_run_configs(settings, data)[0]
        )
    },
    build_scene=draw_scene,
    supports_pinned_run=lambda settings: settings.view != "backprop",
    build_report=build_report,
    build_script=build_script,
)
