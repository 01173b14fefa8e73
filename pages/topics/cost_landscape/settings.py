"""Declare this topic's settings."""

from dataclasses import dataclass, replace

from engine.formula import MAX_FORMULA_LENGTH
from engine.losses import LOSSES
from engine.objective import GRADIENT_EDITS
from engine.surfaces import NAMED_SURFACES
from pages.settings import common
from pages.settings.common import COORDINATE_FIELD, uses_lesson_data
from pages.settings.field import (
    ControlGroup,
    PipelineStage,
    RateChange,
    RunOverride,
    SettingChanges,
    TrainingMethod,
    declare_setting,
    has_learning_rate,
)
from pages.settings.field_types import (
    BooleanField,
    ChoiceField,
    NumberField,
    TextField,
    get_option_labels,
)
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements()

PlotBounds = tuple[tuple[float, float], tuple[float, float]]

SURFACES = {
    "line": "A line's slope W",
    "line_bias": "A line's slope W and bias b",
    **get_option_labels(NAMED_SURFACES),
    "formula": "Your own formula",
}
LINE_LOSSES = {name: LOSSES[name] for name in ("mse", "mae", "huber")}
OUTLIER_X_FIELD = NumberField(-100, 100, step=0.1, slider_range=(-3, 3))
OUTLIER_Y_FIELD = NumberField(-1000, 1000, step=0.1, slider_range=(-8, 8))


def is_regression_surface(settings: Settings) -> bool:
    """Return whether the surface is the loss of a line fitted to data, rather than a formula."""
    return settings.surface in ("line", "line_bias")


def uses_generated_points(settings: Settings) -> bool:
    """Return whether a line is fitted to the built-in data."""
    return is_regression_surface(settings) and uses_lesson_data(settings)


def is_scan_disabled(settings: Settings) -> bool:
    """Return whether an optimizer trains W, rather than a scan over its values."""
    return not settings.scan


def _is_view_available(settings: Settings, view: str) -> bool:
    """Return whether `view` can be drawn for the selected surface and optimizer."""
    if view == "basins":  # only fixed-rate optimizers can vectorise thousands of runs
        return not is_regression_surface(settings) and has_learning_rate(settings.optimizer)
    if view == "losses":
        return is_regression_surface(settings) and is_scan_disabled(settings)
    return view == "flat" or settings.surface != "line"


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    surface: str = declare_setting(
        "line",
        "Loss surface",
        "The loss to descend: that of a line on data, or a formula.",
        ChoiceField(SURFACES),
    )
    formula: str = declare_setting(
        "sin(2*x) + (x^2 + y^2)/5",
        "f(x, y)",
        f"Use + − * / ^, pi, e and functions such as sin, exp, log, sqrt, abs and max, in up to "
        f"{MAX_FORMULA_LENGTH} characters.",
        # Allow longer text: the parser's error marks the limit, which the field's message cannot.
        TextField(10 * MAX_FORMULA_LENGTH),
        applies=lambda settings: settings.surface == "formula",
    )
    condition_number: float = declare_setting(
        20.0,
        "Condition number",
        "How many times steeper the ravine is across than along. With 1, it is a round bowl.",
        NumberField(1, 1e6, slider_range=(1, 1000)),
        applies=lambda settings: settings.surface == "ravine",
        link_id="condition",
    )
    loss: str = declare_setting(
        "mse",
        "Loss function",
        "How the residuals, from the line to each point, are combined into one number.",
        ChoiceField(get_option_labels(LINE_LOSSES)),
        applies=is_regression_surface,
    )
    scan: bool = declare_setting(
        False,
        "Set W by hand",
        "On: you set W with the slider under the picture. Off: an optimizer finds W.",
        BooleanField(),
        group=ControlGroup.TRAINING,
        applies=lambda settings: settings.surface == "line",
    )
    scan_spacing: float = declare_setting(
        0.1,
        "Spacing",
        "The gap between values of W.",
        NumberField(1e-6, 1e6, slider_range=(0.01, 1)),
        applies=lambda settings: settings.scan,
        link_id="spacing",
    )
    optimizer: str = common.declare_optimizer(applies=is_scan_disabled)
    learning_rate: float = common.declare_learning_rate(0.01, is_scan_disabled)
    steps: int = common.declare_step_count(100, 5000)
    view: str = common.declare_view(
        {"flat": "The loss surface", "3d": "3D", "basins": "Basins", "losses": "Three losses"},
        _is_view_available,
    )
    huber_delta: float = declare_setting(
        1.0,
        "Huber's δ",
        "The Huber loss is squared for residuals up to this size, and linear for larger ones.",
        NumberField(1e-3, 1e6, slider_range=(0.1, 10)),
        applies=lambda settings: settings.loss == "huber" or settings.view == "losses",
        link_id="delta",
    )
    comparison_runs: tuple[TrainingMethod, ...] = common.declare_comparison_runs(
        is_scan_disabled, has_batches=False
    )
    comparison_overrides: tuple[RunOverride, ...] = common.declare_run_overrides()
    progress_axis: str = common.declare_progress_unit(
        is_scan_disabled, has_examples=lambda settings: False
    )
    schedule: str = common.declare_schedule(is_scan_disabled)
    schedule_period: int = common.declare_restart_period("Length of the schedule, in steps")
    warmup_steps: int = common.declare_warmup(is_scan_disabled)
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes(is_scan_disabled)
    random_start: bool = declare_setting(
        False,
        "Random start",
        "Draw the start from N(0, 1).",
        BooleanField(),
        group=ControlGroup.START,
        set_with=("x0",),
    )
    x0: float = declare_setting(
        5.0,
        "Starting value of W or x",
        "Where the run begins: a line's slope W, or x on a surface. A click on the loss sets it.",
        COORDINATE_FIELD,
        group=ControlGroup.START,
        applies=lambda settings: not settings.random_start,
        comparable=True,
    )
    y0: float = declare_setting(
        0.0,
        "Starting value of b or y",
        "Where the run begins: a line's bias b, or y on a surface. A click on the loss sets it.",
        COORDINATE_FIELD,
        group=ControlGroup.START,
        applies=lambda settings: not settings.random_start and settings.surface != "line",
        comparable=True,
    )
    gradient_edit: str = declare_setting(
        "none",
        "Change to the gradient",
        "Applied between computing the gradient and taking the step.",
        ChoiceField({"none": "None", **get_option_labels(GRADIENT_EDITS)}),
        group=ControlGroup.GRADIENT,
        applies=lambda settings: (
            is_scan_disabled(settings) and has_learning_rate(settings.optimizer)
        ),
        comparable=True,
        link_id="edit",
    )
    gradient_edit_amount: float = declare_setting(
        1.0,
        "Amount",
        "The limit to clip at, the factor to scale by, or the size of the noise.",
        NumberField(0, 1e6, slider_range=(0.01, 100)),
        group=ControlGroup.GRADIENT,
        applies=lambda settings: (
            settings.gradient_edit in GRADIENT_EDITS
            and GRADIENT_EDITS[settings.gradient_edit].takes_amount
        ),
        comparable=True,
        link_id="amount",
    )
    seed: int = common.declare_seed(
        applies=lambda settings: settings.random_start or settings.gradient_edit == "noise",
        group=ControlGroup.START,
    )
    source: str = common.declare_data_source(TABLE_REQUIREMENTS, is_regression_surface)
    columns: tuple[int, ...] = common.declare_columns()
    standardise: bool = common.declare_standardise(applies=is_regression_surface)
    has_outlier: bool = common.declare_data_setting(
        False,
        "Data with an outlier",
        "In place of the three points: eleven near a line, and one that you can move.",
        BooleanField(),
        applies=uses_generated_points,
        link_id="outlier",
    )
    outlier_x: float = common.declare_data_setting(
        2.8,
        "The outlier's x",
        "Moves the outlier left or right. In the picture “Three losses”, a click moves it too.",
        OUTLIER_X_FIELD,
        applies=lambda settings: settings.has_outlier,
    )
    outlier_y: float = common.declare_data_setting(
        -6.0,
        "The outlier's y",
        "Moves the outlier up or down. In the picture “Three losses”, a click moves it too.",
        OUTLIER_Y_FIELD,
        applies=lambda settings: settings.has_outlier,
    )
    data_seed: int = common.declare_data_seed(uses_generated_points)
    plot_half_width: float = declare_setting(
        4.0,
        "Half-width",
        "The picture spans this far each way from zero.",
        NumberField(1e-3, 1e6, slider_range=(0.5, 100)),
        group=ControlGroup.DISPLAY,
        applies=lambda settings: settings.surface == "formula",
        stage=PipelineStage.STUDY,
        link_id="reach",
    )
    show_arrows: bool = declare_setting(
        False,
        "Arrows",
        "Solid: the negative gradient. Dashed: the momentum from earlier steps.",
        BooleanField(),
        group=ControlGroup.DISPLAY,
        applies=lambda settings: settings.surface != "line",
        stage=PipelineStage.DISPLAY,
        link_id="arrows",
    )

    @property
    def methods(self) -> list[TrainingMethod]:
        """Return the training methods with `batch_size=0`, whatever batch size a link specifies."""
        return [method._replace(batch_size=0) for method in super().methods]


def get_surface_formula(settings: Settings) -> str:
    """Return the formula of a named or custom surface. Regression surfaces have none."""
    if settings.surface == "formula":
        return settings.formula
    return NAMED_SURFACES[settings.surface].formula.format(
        condition=f"{settings.condition_number:.12g}"
    )


def get_plot_bounds(settings: Settings) -> PlotBounds:
    """Return the x range and the y range over which a formula surface is drawn."""
    if named_surface := NAMED_SURFACES.get(settings.surface):
        return named_surface.x_range, named_surface.y_range
    return (-settings.plot_half_width, settings.plot_half_width), (
        -settings.plot_half_width,
        settings.plot_half_width,
    )


def suggest_surface_settings(settings: Settings) -> SettingChanges:
    """Return an initial point and a learning rate that suit the selected surface."""
    if named_surface := NAMED_SURFACES.get(settings.surface):
        (x0, y0), learning_rate = named_surface.start, named_surface.learning_rate
    elif settings.surface == "formula":
        x0, y0, learning_rate = 2.5, 3.0, 0.05
    else:
        x0, y0, learning_rate = 5.0, 0.0, 0.1 if settings.standardise else 0.01
    # The suggested rates suit gradient descent only, so other optimizers keep the user's rate.
    keeps_learning_rate = settings.optimizer != "gd" and has_learning_rate(settings.optimizer)
    return {
        "x0": x0,
        "y0": y0,
        "learning_rate": settings.learning_rate if keeps_learning_rate else learning_rate,
    }


def build_surface_settings(surface: str) -> Settings:
    """Return the default settings for `surface`, with its suggested initial point and rate."""
    settings = Settings(surface=surface)
    return replace(settings, **suggest_surface_settings(settings))
