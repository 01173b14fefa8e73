"""Build this topic's run configs from its settings and data."""

from dataclasses import replace
from functools import partial

from data import Refusal
from data.dataset import Dataset
from engine.activations import ACTIVATIONS
from engine.initialisations import INITIALISATIONS
from engine.network import Network
from engine.normalisation import NORMALISATIONS
from engine.objective import EditedGradient
from pages.experiments.model import Model, build_classification_model
from pages.experiments.run_config import RunConfig, build_configs_by_steps

from .settings import COMPARISONS, NO_COMPARISON, NO_NORMALISATION, Settings

_RECORD_COUNT = 40


def list_run_settings(settings: Settings) -> list[Settings]:
    """Return the main run's settings, followed by those of any comparison run."""
    if settings.comparison == NO_COMPARISON:
        return [settings]
    return [settings, replace(settings, **COMPARISONS[settings.comparison].changes)]


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the configs of the main run and of any comparison run, which is not diagnosed."""
    if settings.normalisation == "batch" and len(data.y) < 2:
        raise Refusal("Batch normalisation needs at least two training points.")
    main, *others = (_build_config(run, data) for run in list_run_settings(settings))
    return [
        replace(main, label=_format_main_label(settings)),
        *(
            replace(config, label=COMPARISONS[settings.comparison].label, is_diagnosable=False)
            for config in others
        ),
    ]


def _build_config(settings: Settings, data: Dataset) -> RunConfig:
    (config,) = build_configs_by_steps(
        settings, partial(_build_model, data=data), settings.steps, "steps", _RECORD_COUNT
    )
    return replace(config, style_family=settings.activation)


def _build_model(settings: Settings, data: Dataset) -> Model:
    network = Network(
        (data.x.shape[1], *settings.hidden_sizes, len(data.class_names)),
        settings.activation,
        normalisation=None
        if settings.normalisation == NO_NORMALISATION
        else settings.normalisation,
        residual=settings.residual,
    )
    model = build_classification_model(settings, data, network)
    if not settings.max_gradient_norm:
        return model
    return replace(
        model, objective=EditedGradient(model.objective, "norm", settings.max_gradient_norm)
    )


def _format_main_label(settings: Settings) -> str:
    """Return what distinguishes the main run from the comparison run, or else its activation."""
    if not (comparison := COMPARISONS.get(settings.comparison)):
        return f"{ACTIVATIONS[settings.activation].label} network"
    labels = {
        "activation": ACTIVATIONS[settings.activation].label,
        "normalisation": NORMALISATIONS.get(settings.normalisation, "No normalisation"),
        "residual": "Residual",
        "initialisation": f"{INITIALISATIONS[settings.initialisation].label} initialisation",
        "init_scale": "Scaled weights",
        "max_gradient_norm": "Clipped",
    }
    differences = [
        labels[name]
        for name, value in comparison.changes.items()
        if getattr(settings, name) != value
    ]
    return " + ".join(differences) or "Main run"
