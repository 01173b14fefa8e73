"""Define the `Topic` through which shared code calls this topic's hooks."""

from data.dataset import Dataset
from data.generators.regression import make_curve
from engine.diagnosis import Fault
from pages.experiments.backpropagation import build_backprop_configs
from pages.experiments.results import ExperimentResult
from pages.experiments.topic import Topic
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from pages.settings.field import SettingChanges
from pages.settings.schema import get_schema

from .plots import draw_scene
from .presets import COURSE, MORE_EXPERIMENTS, PRESETS
from .report import build_report
from .settings import TABLE_REQUIREMENTS, Settings
from .training import build_run_configs

_DEFAULT_PROBLEM_SETTING_NAMES = (
    "source",
    "target_curve",
    "hidden_sizes",
    "activation",
    "standardise",
)


def suggest_initialisation(settings: Settings) -> str | None:
    """Return an initialisation that is likely to fit, or None for multiple seeds.

    The default one is known to fit the default curve and network. Others get "spread".
    """
    defaults = Settings()
    if settings.seed_count > 1:  # multiple seeds need a random initialisation
        return None
    is_default_problem = all(
        getattr(settings, name) == getattr(defaults, name)
        for name in _DEFAULT_PROBLEM_SETTING_NAMES
    )
    return defaults.initialisation if is_default_problem else "spread"


def get_omitted_faults(settings: Settings) -> tuple[Fault, ...]:
    """Return the faults not to diagnose: those of the final fit, in the one-step backprop view."""
    if settings.view != "backprop":
        return ()
    return Fault.UNDERFITTING, Fault.NOISE_FLOOR, Fault.TOO_FEW_STEPS, Fault.STUCK, Fault.NO_PATTERN


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings that fit standardised `data` with L-BFGS."""
    steps = 300 if len(data.y) <= 10_000 else 100
    training = {"optimizer": "lbfgs", "steps": steps, "initialisation": "glorot", "seed_count": 1}
    return {"standardise": True, "loss": "mse", **training}


def build_script(experiment: ExperimentResult[Settings], index: int) -> str:
    """Return a PyTorch script that reproduces run `index`."""
    run_settings, result = (
        TOPIC.schema.build_run_settings(experiment.settings)[index],
        experiment.run_results[index],
    )
    return build_torch_script(
        experiment.data,
        result,
        RandomInitialisation.from_settings(run_settings, result.model.problem.network),
    )


TOPIC = Topic(
    slug="mlp_fitting",
    title="MLP fitting",
    icon=":material/timeline:",
    question="Why do the initial weights decide the fit?",
    summary="Build a network, and fit a curve.",
    thumbnail_source=(PRESETS["pretrained"].settings, 0),
    schema=get_schema(Settings()),
    course=COURSE,
    more_experiments=MORE_EXPERIMENTS,
    length_setting="steps",
    generate_dataset=lambda settings: make_curve(
        settings.target_curve,
        settings.point_count,
        settings.noise,
        settings.test_point_count,
        settings.data_seed,
    ),
    table_requirements=TABLE_REQUIREMENTS,
    suggest_table_settings=suggest_table_settings,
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
    suggest_initialisation=suggest_initialisation,
    get_omitted_faults=get_omitted_faults,
)
