"""Guided experiments on the cost landscape."""

from dataclasses import replace
from typing import Any

from pages.experiments.topic import Preset
from pages.settings.field import TrainingMethod

from .settings import Settings, build_surface_settings


def _build_preset_settings(surface: str, **changes: Any) -> Settings:
    """Return the suggested settings for `surface`, with `changes` applied."""
    return replace(build_surface_settings(surface), **changes)


_NOISY_SETTINGS = Settings(
    gradient_edit="noise", gradient_edit_amount=5.0, learning_rate=0.02, steps=400
)
_OUTLIER_SETTINGS = Settings(
    surface="line_bias", view="losses", has_outlier=True, x0=0.0, learning_rate=0.05, steps=300
)

COURSE = {
    "curve": Preset(
        "Fit a line by hand",
        Settings(scan=True, x0=-3.0, steps=79),
        ("loss", "scan"),
        "Drag Slope W to turn the line. The loss is the mean square of the residuals, the red "
        "gaps. Which W has the lowest loss?",
        "The loss is zero at W = 1, where the line passes through all three points. It is 74.667 "
        "at W = −3. Together, the losses make a parabola, (14/3)(W − 1)².",
    ),
    "gradient": Preset(
        "The size of each step",
        Settings(),
        ("learning_rate", "x0"),
        "The learning rate never changes. Will the steps all be the same size?",
        "No. Each step is the learning rate times the gradient, and the gradient shrinks near "
        "the minimum: it starts at 37.33, and after 100 steps W is 1.000222. The Table tab "
        "shows that the formula 2·mean((W·x − y)·x) and backpropagation agree at every step.",
    ),
    "too_fast": Preset(
        "A high learning rate",
        Settings(learning_rate=0.25, x0=1.5, steps=40),
        ("learning_rate",),
        "The start is close to the answer, and the learning rate is 0.25. Where does W end?",
        "Nowhere: it diverges. Above 3/14, which is about 0.214, each step ends farther from "
        "the minimum than it began. Here the distance grows by a third each time, on "
        "alternate sides.",
    ),
    "rate_sweep": Preset(
        "From slow to divergent",
        Settings(
            learning_rate=0.1, steps=12, sweep="rate", sweep_range=(0.02, 0.24), sweep_count=23
        ),
        ("sweep", "steps"),
        "At which learning rate does W begin to zigzag, and at which to diverge?",
        "Below 3/28, which is about 0.107, W stays on one side of the minimum. Above that, "
        "each step crosses it, so W zigzags. Above 3/14, which is about 0.214, each step ends "
        "higher than it began.",
    ),
    "bias": Preset(
        "A second parameter",
        _build_preset_settings(
            "line_bias", x0=-2.0, y0=4.0, learning_rate=0.05, steps=300, show_arrows=True
        ),
        ("learning_rate", "steps"),
        "With a bias b the loss is a surface. Will gradient descent go straight to its minimum?",
        "No. It drops to the valley floor within ten steps, and then moves slowly along it: a "
        "larger slope with a smaller bias fits almost as well, so the floor is nearly level.",
    ),
    "outlier": Preset(
        "An outlier, and three losses",
        _OUTLIER_SETTINGS,
        ("outlier_y", "outlier_x"),
        "One point, the outlier, is far from the others. Click the picture to move it. Which "
        "loss lets it pull the line the most?",
        "Squared error, because a residual of 8 adds 64 to the sum. With absolute error it adds "
        "only 8, and that line stays near the other points. The Huber loss is squared for small "
        "residuals and linear for large ones, so its line stays near them too.",
    ),
    "ravine": Preset(
        "Momentum in a ravine",
        _build_preset_settings(
            "ravine",
            learning_rate=0.09,
            steps=60,
            momentum=0.45,
            show_arrows=True,
            comparison_runs=(TrainingMethod("momentum", 0.09),),
        ),
        ("momentum", "condition_number"),
        "The ravine is 20 times steeper across than along: its condition number is 20. Which run "
        "gets down first?",
        "Momentum. The steep direction limits the learning rate, so gradient descent zigzags "
        "across the ravine and moves slowly along it. Momentum adds up the steps that agree, "
        "and cancels those that alternate.",
    ),
    "rastrigin": Preset(
        "Many local minima",
        _build_preset_settings("rastrigin", steps=60),
        ("x0", "y0"),
        "The lowest point is at (0, 0). Will descent get there?",
        "No. It stops in the nearest local minimum, close to (−3, 3), with a loss near 18. The "
        "gradient there is zero, and says nothing about the lower minima around it.",
    ),
}

MORE_EXPERIMENTS = {
    "optimizer": Preset(
        "A good learning rate",
        Settings(learning_rate=0.1),
        ("learning_rate",),
        "At learning rate 0.1, how many steps until W is within 0.01 of the answer?",
        "Three: W goes 5, 1.266667, 1.017778, 1.001185. Each step leaves a fifteenth of the "
        "distance, because 1 − 0.1 × 28/3 = 1/15. The curvature here is 28/3, so learning "
        "rate 3/28 reaches W = 1 in a single step.",
    ),
    "absolute_error": Preset(
        "Descent on absolute error",
        Settings(loss="mae", x0=4.75, learning_rate=0.15, steps=30),
        ("loss", "learning_rate"),
        "The loss is now the mean absolute error. Do the steps still shrink near the minimum?",
        "No. This loss is a V, as steep beside the minimum as far from it. Every step has "
        "length 0.3, so W ends by crossing the minimum again and again. With the Huber loss, "
        "which is round at the bottom, the steps shrink and W converges.",
    ),
    "huber": Preset(
        "Huber's δ",
        replace(_OUTLIER_SETTINGS, loss="huber", huber_delta=3.0),
        ("huber_delta", "outlier_y"),
        "The Huber loss is squared for residuals up to δ, and linear beyond. Where does its line "
        "go as δ changes?",
        "With δ = 3 it lies between the other two. With δ = 10 every residual is below δ, so it "
        "is the line of squared error. With δ = 0.3 it is close to that of absolute error.",
    ),
    "by_hand": Preset(
        "An update by hand",
        Settings(gradient_edit="half", learning_rate=0.1, steps=21, random_start=True, seed=8),
        ("gradient_edit", "learning_rate"),
        "This update leaves out the derivative's factor 2. Does it still find the minimum?",
        "Yes. Half the gradient at learning rate 0.1 is the true gradient at learning rate "
        "0.05. The distance W − 1 shrinks by a factor of 8/15 at each step.",
    ),
    "clip": Preset(
        "Clipping the gradient",
        Settings(learning_rate=0.1, steps=20, gradient_edit="clip", gradient_edit_amount=3.0),
        ("gradient_edit_amount",),
        "The gradient is clipped to ±3 before each step. How does the path change?",
        "While the gradient is larger than 3, every step has the same length, 0.3. Near the "
        "minimum the clipping has no effect, and the run ends at W = 1 as before.",
    ),
    "schedule": Preset(
        "Noise, and a schedule",
        replace(_NOISY_SETTINGS, schedule="cosine"),
        ("schedule", "gradient_edit_amount"),
        "Noise is added to every gradient, and the learning rate shrinks to zero. Can the run "
        "converge?",
        "Yes. The noise in each step is multiplied by the learning rate, so it shrinks too. "
        "Set the schedule to Constant, and W keeps moving until the end.",
    ),
    "momentum_sweep": Preset(
        "How much momentum",
        _build_preset_settings(
            "ravine",
            optimizer="momentum",
            learning_rate=0.02,
            steps=60,
            momentum=0.5,
            sweep="momentum",
        ),
        ("sweep", "learning_rate"),
        "Is more momentum β always better?",
        "No. Up to about 0.75 it speeds the run along the floor of the ravine, and the loss "
        "ends over a hundredfold lower than with none. Above that, the run swings past the "
        "minimum and back. At 0.99 it does worse than with no momentum.",
    ),
    "saddle": Preset(
        "Leaving a saddle point",
        _build_preset_settings(
            "saddle",
            view="3d",
            comparison_runs=(TrainingMethod("momentum", 0.03), TrainingMethod("rmsprop", 0.03)),
        ),
        ("optimizer", "steps"),
        "All three start almost exactly on the ridge. Which leaves it first?",
        "RMSProp. It divides each direction by its own recent gradients, so even a tiny "
        "gradient to the side gives a full step. Momentum follows. Gradient descent is still "
        "at the saddle at the end.",
    ),
    "plateau": Preset(
        "Crossing a plateau",
        _build_preset_settings(
            "plateau",
            steps=150,
            comparison_runs=(TrainingMethod("adam", 0.1), TrainingMethod("adagrad", 0.5)),
        ),
        ("optimizer", "learning_rate"),
        "At the start the surface is almost flat. Can any optimizer find the minimum?",
        "Adam and AdaGrad do: they scale a tiny gradient up to a full step. Gradient descent "
        "takes steps as tiny as the gradient, and moves less than 0.1 in all.",
    ),
    "rosenbrock": Preset(
        "Four optimizers compared",
        _build_preset_settings(
            "rosenbrock",
            steps=1000,
            progress_axis="evaluations",
            comparison_runs=(
                TrainingMethod("momentum", 0.001),
                TrainingMethod("adam", 0.1),
                TrainingMethod("lbfgs"),
            ),
        ),
        ("steps",),
        "Four optimizers get 1,000 evaluations each in Rosenbrock's valley. Which gets lowest?",
        "L-BFGS, in under 100 evaluations, because it learns the valley's curvature. Momentum "
        "and Adam come close by the end. Gradient descent is still far from the minimum at (1, "
        "1).",
    ),
    "basins": Preset(
        "Four equal minima",
        _build_preset_settings("himmelblau", steps=100, view="basins"),
        ("surface", "learning_rate"),
        "This surface has four minima, all equally low. What decides which one a run finds?",
        "The start alone. Each point of the map is coloured by where descent from it ends, "
        "and each minimum gets about a quarter of the starts. Try two starts that are close "
        "together but differ in colour.",
    ),
    "formula": Preset(
        "Your own surface",
        _build_preset_settings("formula"),
        ("formula", "x0"),
        "Does this run find the lowest point? Then type a surface of your own.",
        "No. It ends in the local minimum near x = 2.1, while the lowest one lies near x = "
        "−0.7. Start farther to the left to reach it.",
    ),
}

PRESETS = COURSE | MORE_EXPERIMENTS
