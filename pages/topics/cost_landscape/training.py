"""Build this topic's run configs from its settings and data."""

from dataclasses import replace
from functools import partial

import numpy as np

from data.dataset import Dataset
from data.generators.regression import make_line_with_outlier, make_three_points
from engine.arrays import Array
from engine.network import Network
from engine.objective import EditedGradient, unwrap_objective
from engine.optimizers import Adam, Momentum, Scan
from engine.problem import Problem
from engine.scaling import Scaling
from engine.surfaces import Surface
from engine.training import choose_record_steps
from pages.experiments.model import Model
from pages.experiments.run_config import RunConfig, build_configs_by_steps
from pages.settings.schema import get_schema

from .settings import (
    LINE_LOSSES,
    PlotBounds,
    Settings,
    get_plot_bounds,
    get_surface_formula,
    is_regression_surface,
)

BASIN_GRID_SIZE = 96
_MAX_RECORD_COUNT = 501


def build_line_dataset(settings: Settings) -> Dataset:
    """Return the built-in points. If there is an outlier, it is the last one."""
    if settings.has_outlier:
        return make_line_with_outlier(settings.outlier_x, settings.outlier_y, settings.data_seed)
    return make_three_points(settings.data_seed)


def _build_model(settings: Settings, data: Dataset) -> Model:
    """Return the model of the selected surface: a formula, or a line fitted to `data`."""
    point = (
        np.random.default_rng(settings.seed).normal(size=2)
        if settings.random_start
        else (settings.x0, settings.y0)
    )
    if not is_regression_surface(settings):
        return Model(
            Surface(get_surface_formula(settings)),
            lambda: np.array([point], float),
            custom_parameter_names=("x", "y"),
        )
    network = Network((1, 1), bias=settings.surface == "line_bias")
    x_scale = Scaling.from_values(data.x, settings.standardise, centre=network.bias)
    x = x_scale.transform(data.x)
    return Model(
        Problem(network, x, data.y, settings.loss, huber_delta=settings.huber_delta),
        lambda: np.array([point[: network.n_params]], float),
        x_scale=x_scale,
        custom_parameter_names=("W", "b")[: network.n_params],
    )


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return a config for the scan, or one each for the main run and the comparison runs."""
    if settings.scan:
        return [_build_scan_config(settings, _build_model(settings, data))]
    configs = build_configs_by_steps(
        settings,
        partial(_build_model, data=data),
        settings.steps,
        settings.progress_axis,
        _MAX_RECORD_COUNT,
    )
    return [
        _enable_velocity_recording(_apply_gradient_edit(run_settings, config))
        for run_settings, config in zip(
            get_schema(settings).build_run_settings(settings), configs, strict=True
        )
    ]


def _build_scan_config(settings: Settings, model: Model) -> RunConfig:
    """Return a config that evaluates `model` at evenly spaced values of W."""
    scan, records = (
        Scan(settings.scan_spacing),
        choose_record_steps(settings.steps, _MAX_RECORD_COUNT),
    )
    return RunConfig(
        model, scan, settings.steps, scan.label, "gd", recorded_steps=records, is_diagnosable=False
    )


def _apply_gradient_edit(settings: Settings, config: RunConfig) -> RunConfig:
    """Return `config` with `settings.gradient_edit` applied to its objective."""
    if settings.gradient_edit == "none":
        return config
    edited = EditedGradient(
        config.model.objective, settings.gradient_edit, settings.gradient_edit_amount, settings.seed
    )
    return replace(config, model=replace(config.model, objective=edited))


def _enable_velocity_recording(config: RunConfig) -> RunConfig:
    """Return `config` set to record its velocity, so that showing arrows needs no retraining."""
    if isinstance(config.optimizer, Momentum):
        return replace(config, record_terms=("v",))
    if isinstance(config.optimizer, Adam):
        return replace(config, record_terms=("m",))
    return config


def build_loss_comparison_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the main run's config with each of `LINE_LOSSES`, labelled by its loss."""
    return [
        replace(build_run_configs(replace(settings, loss=name), data)[0], label=loss.label)
        for name, loss in LINE_LOSSES.items()
    ]


def build_basin_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return one config that runs the main method from every point of a grid, without noise."""
    main_config = build_run_configs(settings, data)[0]
    model = replace(
        main_config.model,
        create_initial_params=lambda: _compute_cell_centres(
            get_plot_bounds(settings), BASIN_GRID_SIZE
        ),
        seed_count=BASIN_GRID_SIZE**2,
    )
    if settings.gradient_edit == "noise":
        model = replace(model, objective=unwrap_objective(model.objective))
    return [
        replace(
            main_config,
            model=model,
            recorded_steps=choose_record_steps(main_config.step_count, 40),
            record_terms=(),
        )
    ]


def _compute_cell_centres(bounds: PlotBounds, size: int) -> Array:
    """Return the centres of `size` × `size` cells in `bounds`, by rows from the bottom left."""
    centres = (np.arange(size) + 0.5) / size
    x, y = np.meshgrid(*(low + (high - low) * centres for low, high in bounds))
    return np.column_stack([x.ravel(), y.ravel()])
