"""A linear model and its loss curve. A larger topic has a module for each of these functions."""

from data.dataset import Dataset
from data.generators.regression import make_plane
from engine import Network
from pages.charts.scene import FULL_BOX, Scene
from pages.experiments.model import Model, build_regression_model
from pages.experiments.reports import sentences
from pages.experiments.reports.metrics import Metric, Report, RunMetrics
from pages.experiments.results import ExperimentResult
from pages.experiments.run_config import RunConfig, build_configs_by_steps
from pages.experiments.topic import Preset, Topic
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from pages.plots.curves import build_loss_curves, build_pinned_curves, draw_curves_panel
from pages.plots.timeline import Timeline
from pages.settings.schema import get_schema

from .settings import TABLE_REQUIREMENTS, Settings

COURSE = {
    "first": Preset(
        "The loss falls",
        Settings(),
        ("learning_rate",),
        "Does the loss reach zero?",
        "No. The points have noise, so no plane passes through all of them.",
    )
}


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the run configs that fit a linear model to `data`."""

    def build_model(run_settings: Settings) -> Model:
        return build_regression_model(run_settings, data, Network((data.x.shape[1], 1)), "mse")

    return build_configs_by_steps(settings, build_model, settings.steps, "steps", record_count=50)


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return a scene of the loss curves, including those of `pinned`."""
    # Sweeps require `sweep_context` to be passed on.
    timeline = Timeline.from_results(experiment.run_results, "steps", experiment.sweep_context)
    scene = timeline.create_scene("The loss at each step.", experiment.run_results)
    curves = build_loss_curves(experiment.run_results, "steps") + build_pinned_curves(
        pinned, "steps", experiment.main_result
    )
    draw_curves_panel(scene, FULL_BOX, "Loss over time", "Loss", timeline, curves)
    return scene


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return a summary of the loss progress, with the final loss as a metric."""
    loss = Metric("loss", "Loss", experiment.main_result.losses[-1, 0])
    text = " ".join(sentences.describe_loss_progress(experiment.run_results, "loss"))
    return Report(text, (RunMetrics.from_result(experiment.main_result, loss),))


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a PyTorch script that reproduces run `index`."""
    result = experiment.run_results[index]
    return build_torch_script(
        experiment.data,
        result,
        RandomInitialisation.from_settings(experiment.settings, result.model.problem.network),
    )


TOPIC = Topic(
    slug="linear_example",
    title="Example",
    icon=":material/science:",
    question="How does a linear model learn?",
    summary="A new topic.",
    thumbnail_source=(Settings(), 0),
    schema=get_schema(Settings()),
    course=COURSE,
    length_setting="steps",
    generate_dataset=lambda settings: make_plane(settings.data_seed),
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=lambda settings, data: {"standardise": True},
    build_configs=build_run_configs,
    build_scene=draw_scene,
    build_report=build_report,
    build_script=build_script,
    knows_lowest_loss=True,
)
