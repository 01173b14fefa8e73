"""The configuration of one training run, and how it is built from settings."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import partial

import numpy as np

from data.dataset import DataSplit
from engine.arrays import Indices
from engine.batches import Batches, count_batches_per_epoch
from engine.early_stopping import EarlyStopping
from engine.objective import Objective, ObjectiveWrapper, Penalised, find_wrapper, unwrap_objective
from engine.optimizers import (
    OPTIMIZERS,
    SCHEDULES,
    Combined,
    FixedRate,
    GradientDescent,
    Optimizer,
    RateChanges,
    Restarting,
    WarmUp,
)
from engine.optimizers.schedules import Schedule
from engine.run import Run
from engine.stability import compute_exact_rate_limit
from engine.training import choose_record_steps, train
from pages.settings.common import OptimizerSettings
from pages.settings.field import SharedSettings, has_learning_rate
from pages.settings.schema import get_schema

from .model import Model
from .worker_tasks import TrainingTask, train_and_score


@dataclass(frozen=True, eq=False)
class RunConfig:
    """Everything that is needed to train and record one run, or a vectorised stack of runs."""

    model: Model
    optimizer: Optimizer
    step_count: int
    label: str
    style_family: str  # the optimizer or activation whose colour it takes
    batches: Batches | None = None
    recorded_steps: Indices | None = None
    record_terms: tuple[str, ...] = ()
    steps_per_epoch: int = 1
    max_evaluations: int | None = None
    patience: int = 0  # of early stopping, in epochs if it has those, and else in steps
    is_diagnosable: bool = True  # if False, diagnosis skips this run

    @property
    def run_count(self) -> int:
        """Return the number of runs on the engine's run axis."""
        return max(self.model.seed_count, self.optimizer.run_count)

    @property
    def rate_change_steps(self) -> list[int]:
        """Return the steps at which the user changed the learning rate."""
        schedule = self.optimizer.schedule if isinstance(self.optimizer, FixedRate) else None
        parts = schedule.parts if isinstance(schedule, Combined) else (schedule,)
        return [step for part in parts if isinstance(part, RateChanges) for step, _ in part.changes]

    @property
    def batch_size(self) -> int:
        """Return the number of examples per step: all the rows if there are no mini-batches."""
        return self.batches.size if self.batches else self.model.objective.n_rows

    @property
    def is_plain_descent(self) -> bool:
        """Return whether each step is θ ← θ − η·g, with constant η and the exact full gradient."""
        has_constant_rate = type(self.optimizer) is GradientDescent and not self.optimizer.schedule
        is_wrapped = isinstance(self.model.objective, ObjectiveWrapper)
        return has_constant_rate and not self.batches and not is_wrapped

    @property
    def max_stable_rate(self) -> float | None:
        """Return the highest stable learning rate, or None if theory gives no exact value."""
        return (
            None if self.batches else compute_exact_rate_limit(self.model.objective, self.optimizer)
        )

    @property
    def early_stopping(self) -> EarlyStopping | None:
        """Return the early stopping rule, or None without a patience and a validation set."""
        if not (self.patience and self.model.validation):
            return None
        return EarlyStopping(self.model.validation, self.patience, self.steps_per_epoch)

    def bind_train(self) -> partial[Run]:
        """Draw the initial weights, and return the engine's `train` with its arguments bound.

        Every argument is bound by keyword, so a caller can read or override it.
        """
        return partial(
            train,
            objective=self.model.objective,
            optimizer=self.optimizer,
            start=self.model.create_initial_params(),
            steps=self.step_count,
            batches=self.batches,
            record=self.recorded_steps,
            record_terms=self.record_terms,
            max_evaluations=self.max_evaluations,
            early_stopping=self.early_stopping,
        )

    def build_task(self, training_objective: Objective | None = None) -> TrainingTask:
        """Draw the initial weights, and return a picklable task that trains and scores the run.

        `training_objective`, if given, replaces the model's objective during training only.
        """
        model = self.model
        is_penalised = find_wrapper(model.objective, Penalised) is not None
        objectives = {
            DataSplit.TRAINING.value: unwrap_objective(model.objective) if is_penalised else None
        }
        held_out_problems = {DataSplit.VALIDATION: model.validation, DataSplit.TEST: model.test}
        objectives |= {
            split.value: problem for split, problem in held_out_problems.items() if problem
        }
        bound_train = partial(self.bind_train(), objective=training_objective or model.objective)
        return partial(train_and_score, bound_train, objectives, model.loss_unit)


def build_configs_by_steps[S: SharedSettings](
    settings: S, build_model: Callable[[S], Model], steps: int, axis: str, record_count: int
) -> list[RunConfig]:
    """Return the configs of the main run and its comparison runs, which share a budget of `steps`.

    If `axis` is "examples", the budget is `steps` times the main run's batch size, and each run
    takes the whole steps that fit in it, but at least one. About `record_count` steps are recorded.
    """
    all_settings = get_schema(settings).build_run_settings(settings)
    # A model holds a copy of the data, so runs share the main one's if they can.
    main_model, overridden_run_numbers = (
        build_model(settings),
        {override.run_number for override in settings.comparison_overrides},
    )
    models = [
        build_model(run_settings) if i in overridden_run_numbers else main_model
        for i, run_settings in enumerate(all_settings)
    ]
    n_rows = main_model.objective.n_rows
    all_batches = [_build_batches(run_settings, n_rows) for run_settings in all_settings]
    batch_sizes = [batches.size if batches else n_rows for batches in all_batches]

    configs = []
    for run_settings, model, batches, batch_size, label in zip(
        all_settings,
        models,
        all_batches,
        batch_sizes,
        _build_run_labels(all_settings, batch_sizes, n_rows),
        strict=True,
    ):
        steps_per_unit = Fraction(batch_sizes[0], batch_size) if axis == "examples" else Fraction(1)
        step_count = max(1, int(steps * steps_per_unit))
        # A fixed-rate step is one evaluation, but a search may take many.
        counts_evaluations = axis != "steps" and not has_learning_rate(run_settings.optimizer)
        config = RunConfig(
            model,
            _build_optimizer(run_settings, step_count, steps_per_unit),
            step_count,
            label,
            style_family=run_settings.optimizer,
            batches=batches,
            # The step before the last is kept for reporting the last change.
            recorded_steps=_add_rate_change_records(
                run_settings,
                np.union1d(choose_record_steps(step_count, record_count), [step_count - 1]),
            ),
            max_evaluations=step_count if counts_evaluations else None,
            patience=run_settings.patience,
        )
        configs.append(config)
    return configs


def build_config_by_epochs(
    settings: SharedSettings, model: Model, epochs: int, recorded_epochs: Indices
) -> RunConfig:
    """Return the config of a main run of `epochs` epochs, which records `recorded_epochs`."""
    n_rows = model.objective.n_rows
    batches = _build_batches(settings, n_rows)
    steps_per_epoch = count_batches_per_epoch(n_rows, batches.size) if batches else 1
    steps = epochs * steps_per_epoch
    return RunConfig(
        model,
        _build_optimizer(settings, steps, Fraction(steps_per_epoch)),
        steps,
        _get_method_name(settings, n_rows),
        style_family=settings.optimizer,
        batches=batches,
        recorded_steps=_add_rate_change_records(settings, recorded_epochs) * steps_per_epoch,
        steps_per_epoch=steps_per_epoch,
        patience=settings.patience,
    )


def _add_rate_change_records(settings: SharedSettings, records: Indices) -> Indices:
    """Return `records` with the positions of the learning-rate changes added."""
    positions = [
        change.start_position
        for change in settings.learning_rate_changes
        if change.start_position < records[-1]
    ]
    return np.union1d(records, np.array(positions, int))


def _build_batches(settings: SharedSettings, n_rows: int) -> Batches | None:
    if has_learning_rate(settings.optimizer) and 0 < settings.batch_size < n_rows:
        return Batches(settings.batch_size, settings.seed, settings.sampling)
    return None


def _build_optimizer(settings: SharedSettings, steps: int, steps_per_unit: Fraction) -> Optimizer:
    """Return the optimizer. `steps_per_unit` converts the settings' steps or epochs to steps."""
    optimizer_class = OPTIMIZERS[settings.optimizer]
    if not issubclass(optimizer_class, FixedRate):
        return optimizer_class()
    names = {field.name for field in fields(optimizer_class)} & {
        field.name for field in fields(OptimizerSettings)
    }
    options = {name: getattr(settings, name) for name in names}
    return optimizer_class(
        settings.learning_rate, schedule=_build_schedule(settings, steps, steps_per_unit), **options
    )


def _build_schedule(
    settings: SharedSettings, steps: int, steps_per_unit: Fraction
) -> Schedule | None:
    """Return the combined decay, warm-up and manual rate changes, or None for a constant rate."""
    parts: list[Schedule] = []
    period = (
        max(1, int(settings.schedule_period * steps_per_unit))
        if settings.schedule_period
        else steps
    )
    if decay := SCHEDULES[settings.schedule].build_schedule(period):
        parts.append(Restarting(decay, period) if period < steps else decay)
    if settings.warmup_steps:
        parts.append(WarmUp(settings.warmup_steps))
    changes = (
        (int(position * steps_per_unit), rate / settings.learning_rate)
        for position, rate in sorted(settings.learning_rate_changes)
    )
    if reached_changes := tuple(change for change in changes if change[0] < steps):
        parts.append(RateChanges(reached_changes))
    if len(parts) > 1:
        return Combined(tuple(parts))
    return parts[0] if parts else None


def _get_method_name(settings: SharedSettings, n_rows: int) -> str:
    """Return the optimizer's label, or the textbook name of gradient descent on mini-batches."""
    if settings.optimizer == "gd" and _build_batches(settings, n_rows):
        return "SGD" if settings.batch_size == 1 else "Mini-batch SGD"
    return OPTIMIZERS[settings.optimizer].label


def _build_run_labels[S: SharedSettings](
    all_settings: list[S], batch_sizes: list[int], n_rows: int
) -> list[str]:
    """Return a unique label for each run, which lists only what distinguishes it."""
    labels: list[str] = []
    for run_settings, batch_size in zip(all_settings, batch_sizes, strict=True):
        name = _get_method_name(run_settings, n_rows)
        peers = [other for other in all_settings if other.optimizer == run_settings.optimizer]
        parts = [name] if len(peers) < len(all_settings) else []
        if (
            has_learning_rate(run_settings.optimizer)
            and len({peer.learning_rate for peer in peers}) > 1
        ):
            rate = np.format_float_positional(
                run_settings.learning_rate, 4, fractional=False, trim="-"
            )
            parts.append(f"learning rate {rate}" if parts else f"Learning rate {rate}")
        if len(set(batch_sizes)) > 1:
            parts.append(f"batch of {batch_size:,}" if parts else f"Batch of {batch_size:,}")
        for key, setting in get_schema(run_settings).comparable_settings.items():
            values = {getattr(other, key) for other in all_settings if setting.applies(other)}
            if setting.applies(run_settings) and len(values) > 1:
                value_text = setting.field_type.format_value(getattr(run_settings, key))
                parts.append(f"{setting.label} = {value_text}")
        label = ", ".join(parts) or name
        labels.append(f"{label} (run {len(labels) + 1})" if label in labels else label)
    return labels
