"""Define the `Topic` through which shared code calls this topic's hooks."""

from data.dataset import Dataset
from data.generators.shapes import make_shape
from engine.diagnosis import Fault
from engine.diagnosis.remedies import choose_initialisation
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import Topic
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS
from .report import build_report
from .settings import NO_NORMALISATION, TABLE_REQUIREMENTS, Settings
from .training import build_run_configs, list_run_settings

# The faults of a run whose gradients or activations do not pass through all the layers.
_DEPTH_FAULTS = (
    Fault.VANISHING_GRADIENTS,
    Fault.SATURATED_UNITS,
    Fault.DEAD_UNITS,
    Fault.STUCK,
    None,
)
_MAX_GRADIENT_NORM = 1.0


def suggest_fixes(settings: Settings, fault: Fault | None) -> list[SettingChanges]:
    """Return the cures for `fault` that `settings` lack, the smallest change first."""
    clipping = {} if settings.max_gradient_norm else {"max_gradient_norm": _MAX_GRADIENT_NORM}
    if fault == Fault.RATE_TOO_HIGH:
        return [clipping]
    if fault == Fault.EXPLODING_GRADIENTS:  # He's weights are too large for residual layers
        return [{"initialisation": "pytorch", "init_scale": 1.0}]
    if fault not in _DEPTH_FAULTS:
        return []
    initialisation = choose_initialisation(settings.hidden_sizes, settings.activation)
    normalisation = {"normalisation": "batch"} if settings.normalisation == NO_NORMALISATION else {}
    cures: list[SettingChanges] = [
        {"initialisation": initialisation, "init_scale": 1.0},
        normalisation,
        {"residual": True},
        {"residual": True, **clipping},
        {"residual": True, **normalisation},
    ]
    # No initialisation makes up for a sigmoid's slope, which is at most ¼.
    return cures[1:] if settings.activation == "sigmoid" else cures


def map_fix_to_settings(settings: Settings, index: int, changes: SettingChanges) -> SettingChanges:
    """Return `changes` with any hidden sizes replaced by their width."""
    mapped_changes = dict(changes)
    if hidden_sizes := mapped_changes.pop("hidden_sizes", None):
        mapped_changes["width"] = max(hidden_sizes)
    return mapped_changes


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings for `data`, with a test set if it has enough rows."""
    return {"standardise": True, "test_share": 0.25 if len(data.all_y) >= 40 else 0.0}


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a PyTorch script that reproduces run `index`."""
    result, settings = experiment.run_results[index], list_run_settings(experiment.settings)[index]
    return build_torch_script(
        experiment.data,
        result,
        RandomInitialisation.from_settings(settings, result.model.problem.network),
    )


TOPIC = Topic(
    slug="deep_networks",
    title="Deep networks",
    short_title="Depth",
    icon=":material/layers:",
    question="Why is a deep network hard to train?",
    summary="See gradients vanish, and try the cures.",
    thumbnail_source=(COURSE["surface"].settings, 0),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    length_setting="steps",
    generate_dataset=lambda settings: make_shape(
        settings.shape, settings.point_count, 2, settings.noise, settings.data_seed
    ),
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
    build_configs=build_run_configs,
    build_scene=draw_scene,
    build_report=build_report,
    build_script=build_script,
    suggest_fixes=suggest_fixes,
    map_fix_to_settings=map_fix_to_settings,
)
