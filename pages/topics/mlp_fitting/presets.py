"""Guided experiments on fitting a curve."""

from pages.experiments.topic import Preset
from pages.settings.field import RunOverride, TrainingMethod

from .settings import Settings

COURSE = {
    "good": Preset(
        "Four units and a curve",
        Settings(),
        ("steps", "show_unit_contributions"),
        "The four units start with their centres in different places. Will they fit the curve?",
        "Yes, to a loss near 0.003. Each unit already covers one part of the curve, so "
        "training only has to adjust them.",
    ),
    "inside": Preset(
        "Inside the network",
        Settings(hidden_sizes=(5,), initialisation="spread", view="network"),
        ("hidden_sizes",),
        "Five units each output one S-shaped curve. Can a weighted sum of them fit the data?",
        "Yes, to a loss under 0.001. The output weights start at zero, and grow with opposite "
        "signs, so that one unit's rise is undone by another's. Point at a unit to see its "
        "curve.",
    ),
    "units_sweep": Preset(
        "How many units",
        Settings(
            hidden_sizes=(3,),
            initialisation="spread",
            optimizer="lbfgs",
            steps=200,
            sweep="hidden",
            sweep_range=(1, 12),
        ),
        ("sweep", "steps"),
        "How many units does this curve need?",
        "Four. With fewer, the network misses a part of the curve, and the loss stays above "
        "0.01. From four on it is under 0.001, and more units change little that you can see.",
    ),
    "relu": Preset(
        "ReLU and a sine wave",
        Settings(
            hidden_sizes=(12,),
            activation="relu",
            initialisation="pytorch",
            optimizer="momentum",
            learning_rate=0.02,
            steps=3000,
            loss="mse",
            target_curve="sine",
            standardise=True,
            show_unit_contributions=True,
        ),
        ("activation",),
        "Twelve ReLU units fit a sine wave. What will the fitted curve be made of?",
        "Straight pieces. Each unit adds one corner, and some add nothing at all: a unit that "
        "is off at every point is dead, and gets no gradient.",
    ),
    "backprop": Preset(
        "Backpropagation",
        Settings(
            hidden_sizes=(3,),
            initialisation="pytorch",
            activation="tanh",
            optimizer="gd",
            learning_rate=0.05,
            batch_size=1,
            steps=2000,
            view="backprop",
        ),
        ("backprop_step",),
        "One example goes forward, and its loss comes back. Which way will each weight move?",
        "Against its gradient. Each unit's δ says how the loss changes with its z, and a "
        "weight's gradient is that δ times the weight's input. With one example in the batch, "
        "this is the step's whole gradient.",
    ),
    "rough": Preset(
        "A poor initialisation",
        Settings(initialisation="rough", steps=50_000),
        ("initialisation", "steps"),
        "All four units start with their centre at x = 0. Will five times as many steps help?",
        "No. After 50,000 steps the loss is 0.449, over a hundred times that of the good "
        "initialisation. The units stay together on the left, and the gradient is too small to "
        "move them.",
    ),
    "zero": Preset(
        "All weights zero",
        Settings(initialisation="zero", steps=50_000, show_unit_contributions=True),
        ("initialisation",),
        "Every weight starts at zero. How many different units will there be at the end?",
        "One. Identical units get identical gradients, so they stay identical for ever. The "
        "network is a single sigmoid, drawn four times over, and the loss stays at 0.561.",
    ),
    "fifty": Preset(
        "Fifty random seeds",
        Settings(
            initialisation="he", seed_count=50, optimizer="adam", learning_rate=0.05, steps=3000
        ),
        ("seed_count",),
        "Fifty random initialisations get the same training. Do they end alike?",
        "No. The best fits the curve, but the typical one misses part of it, and "
        "ends with a loss over ten times as high. So it is wise to try several.",
    ),
}

MORE_EXPERIMENTS = {
    "pretrained": Preset(
        "Each unit's share",
        Settings(initialisation="pretrained", steps=100, show_unit_contributions=True),
        ("show_unit_contributions",),
        "These weights come from a long training. How do four sigmoids make this curve?",
        "By cancelling. Each unit's share is far larger than the curve itself, and the small "
        "differences between them make its shape. The loss is 0.0007 before the first step.",
    ),
    "nelder_mead": Preset(
        "From zero, with no gradient",
        Settings(initialisation="zero", optimizer="nelder_mead"),
        ("optimizer",),
        "The same zero initialisation, with a method that uses no gradient. Is it stuck too?",
        "No. Its first simplex moves each weight on its own, which breaks the symmetry. The "
        "units come to differ, and the loss reaches 0.117.",
    ),
    "three": Preset(
        "Three initialisations compared",
        Settings(
            hidden_sizes=(8,),
            initialisation="spread",
            optimizer="adam",
            learning_rate=0.03,
            steps=2000,
            comparison_runs=(TrainingMethod("adam", 0.03),) * 2,
            comparison_overrides=(
                RunOverride(1, "initialisation", "glorot"),
                RunOverride(2, "initialisation", "zero"),
            ),
        ),
        ("initialisation",),
        "One network starts spread across the data, at random, or at zero. Which ends best?",
        "The one that is spread across the data, by more than tenfold. Glorot's weights are "
        "small, so its units start nearly straight. From zero they all stay alike, and do "
        "worst.",
    ),
    "too_fast": Preset(
        "A fixed learning rate",
        Settings(optimizer="gd", learning_rate=0.1, steps=100),
        ("learning_rate", "optimizer"),
        "The good initialisation again, with a fixed learning rate of 0.1 and no line search. "
        "What happens?",
        "It diverges within ten steps. The loss is a sum over 21 points, so it is steep, and "
        "the line search had been choosing far smaller steps.",
    ),
    "methods": Preset(
        "Four optimizers on one budget",
        Settings(
            steps=5000,
            progress_axis="evaluations",
            comparison_runs=(
                TrainingMethod("lbfgs"),
                TrainingMethod("nelder_mead"),
                TrainingMethod("adam", 0.03),
            ),
        ),
        ("steps",),
        "Four methods get 5,000 evaluations of the loss each. Which reaches the lowest loss?",
        "L-BFGS, by more than a hundredfold. This loss is a long, curved valley, and only "
        "L-BFGS estimates its curvature.",
    ),
}

PRESETS = COURSE | MORE_EXPERIMENTS
