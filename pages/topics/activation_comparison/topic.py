"""Define the `Topic` through which shared code calls this topic's hooks."""

from data.dataset import Dataset
from data.generators.regression import make_saddle
from engine.diagnosis import Fault, Finding
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import InjectedFault, Topic
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS
from .report import build_report
from .settings import TABLE_REQUIREMENTS, Settings
from .training import build_grid_configs, build_run_configs, is_never_updated, list_architectures


def map_fix_to_settings(settings: Settings, index: int, changes: SettingChanges) -> SettingChanges:
    """Return `changes` as settings that replace the activation or hidden sizes of run `index`."""
    activation, hidden = list_architectures(settings)[index]
    mapped_changes = dict(changes)
    if new_activation := mapped_changes.pop("activation", None):
        activations = (
            new_activation if name == activation else name for name in settings.activations
        )
        mapped_changes["activations"] = tuple(dict.fromkeys(activations))
    if "hidden_sizes" in mapped_changes and hidden != settings.hidden_sizes:
        new_hidden_sizes = mapped_changes.pop("hidden_sizes")
        mapped_changes["other_hidden_sizes"] = tuple(
            new_hidden_sizes if sizes == hidden else sizes for sizes in settings.other_hidden_sizes
        )
    return mapped_changes


def find_injected_fault(experiment: ExperimentResult[Settings]) -> InjectedFault | None:
    """Return the fault that `updates_wrong_parameters` injects, or None if no run is affected."""
    settings = experiment.settings
    frozen_indices = [
        index
        for index, (name, _) in enumerate(list_architectures(settings))
        if is_never_updated(settings, name)
    ]
    if not frozen_indices:
        return None
    message = "Its gradients are computed, but its weights stay just as they were at the start."
    finding = Finding(Fault.NOT_UPDATED, message, ())
    action = "Give each network its own optimizer"
    return InjectedFault(finding, frozen_indices[-1], action, {"updates_wrong_parameters": False})


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings for `data` that take about the default step count, at any row count."""
    row_count = len(data.y)
    if row_count <= 200:
        training = {"optimizer": "momentum", "batch_size": 0, "epochs": 500}
    else:
        epochs = 20 if row_count <= 10_000 else 10
        training = {"optimizer": "gd", "batch_size": max(10, row_count // 70), "epochs": epochs}
    return {
        "standardise": True,
        "learning_rate": 0.03,
        "seed_count": 20 if row_count <= 10_000 else 5,
        **training,
    }


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a PyTorch script that reproduces run `index`, including any injected fault."""
    settings, result = experiment.settings, experiment.run_results[index]
    misdirected_rate = (
        settings.learning_rate
        if is_never_updated(settings, result.model.problem.network.activation)
        else None
    )
    return build_torch_script(
        experiment.data,
        result,
        RandomInitialisation.from_settings(settings, result.model.problem.network),
        misdirected_rate=misdirected_rate,
    )


TOPIC = Topic(
    slug="activation_comparison",
    title="Activation comparison",
    short_title="Activations",
    icon=":material/ssid_chart:",
    question="Which activation learns best, and is that luck?",
    summary="Compare many seeds, and see units die or saturate.",
    thumbnail_source=(Settings(seed_count=10), 0),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    length_setting="epochs",
    generate_dataset=lambda settings: make_saddle(
        settings.point_count, settings.noise, settings.data_seed
    ),
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
    build_configs=build_run_configs,
    auxiliary_builders={"grid": build_grid_configs},
    build_scene=draw_scene,
    build_report=build_report,
    build_script=build_script,
    map_fix_to_settings=map_fix_to_settings,
    find_injected_fault=find_injected_fault,
)
