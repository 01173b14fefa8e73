"""Guided experiments on batch, stochastic and mini-batch descent."""

from dataclasses import replace

from pages.experiments.topic import Preset
from pages.settings.field import TrainingMethod

from .settings import Settings

_THREE_RATES_SETTINGS = Settings(
    comparison_runs=(TrainingMethod("gd", 0.001), TrainingMethod("gd", 0.00005))
)
_STOCHASTIC_SETTINGS = Settings(learning_rate=0.05, batch_size=1, steps=2000)
_MINI_BATCH_SETTINGS = Settings(learning_rate=0.05, batch_size=10, steps=200)

COURSE = {
    "exact": Preset(
        "Batch gradient descent",
        Settings(learning_rate=0.08, steps=300),
        ("learning_rate", "steps"),
        "Every step sees all 100 points. Will gradient descent reach the least possible loss?",
        "Yes, to four digits, and the loss falls at every step.",
    ),
    "batch": Preset(
        "Three learning rates",
        _THREE_RATES_SETTINGS,
        ("learning_rate", "steps"),
        "Three learning rates get 100 steps each. Do they converge, and how fast?",
        "All three are stable, and the loss falls at every step, but none has converged. "
        "Learning rate 0.01 gets most of the way, 0.001 only a little of it, and 0.00005 "
        "barely moves.",
    ),
    "sweep": Preset(
        "The best learning rate",
        Settings(sweep="rate", sweep_count=100),
        ("sweep", "steps"),
        "Many learning rates run at once. Is the best one far from those that fail?",
        "It is right beside them. The loss improves as the learning rate rises almost to 2/λ, "
        "where λ is the steepest curvature, and above that limit every run diverges.",
    ),
    "standardised": Preset(
        "Standardised features",
        Settings(learning_rate=0.5, steps=20, standardise=True),
        ("standardise", "learning_rate"),
        "The features are shifted and scaled first. How many steps does descent need now?",
        "Fewer than ten. The condition number drops from about 98 to 1.3, so the contours are "
        "nearly circles, and a learning rate five times the old limit is safe.",
    ),
    "stochastic": Preset(
        "SGD: one point at a time",
        _STOCHASTIC_SETTINGS,
        ("batch_size", "learning_rate"),
        "Each of 2,000 updates sees one random point. Will the loss converge?",
        "No. It falls quickly, and then stays above the least loss, with large jumps: one "
        "point's gradient can lead far the wrong way, however good the fit already is.",
    ),
    "mini_batch": Preset(
        "Mini-batches of ten",
        replace(
            _MINI_BATCH_SETTINGS,
            comparison_runs=(TrainingMethod("gd", 0.05, 1),),
            progress_axis="examples",
        ),
        ("batch_size",),
        "Both runs see 2,000 examples: ten at a time, or one at a time. Which ends better?",
        "Ten at a time. Averaging ten gradients cancels most of their noise, so that run "
        "stays close to the least loss, with a tenth of the updates.",
    ),
    "schedule": Preset(
        "SGD with a schedule",
        replace(_STOCHASTIC_SETTINGS, schedule="cosine"),
        ("schedule",),
        "SGD again, but the learning rate shrinks to zero. Does it converge now?",
        "Yes, within 2% of the least loss. Large steps cover the distance early, and small "
        "ones average the noise away at the end.",
    ),
    "summed": Preset(
        "Summing, not averaging",
        replace(_THREE_RATES_SETTINGS, gradient_reduction="summed"),
        ("gradient_reduction", "learning_rate"),
        "The same three learning rates, but the gradient is summed, not averaged. What changes?",
        "Every step is 100 times larger. Learning rate 0.01 now diverges, 0.00005 is slow, "
        "and 0.001 is just above the largest stable learning rate.",
    ),
}

MORE_EXPERIMENTS = {
    "stochastic_short": Preset(
        "SGD with fewer steps",
        replace(_STOCHASTIC_SETTINGS, steps=1000),
        ("steps",),
        "With half as many updates, is the fit half as good?",
        "It is about as good. After a few hundred updates the noise sets the loss, and more "
        "updates at the same learning rate do not lower it.",
    ),
    "batch_sweep": Preset(
        "Batch size against noise",
        replace(_MINI_BATCH_SETTINGS, steps=400, sweep="batch"),
        ("sweep", "learning_rate"),
        "As the batch size grows, what happens to the jumps in the loss?",
        "They shrink. Late in the run, a batch of 1 is typically over tenfold farther from "
        "the least loss than a batch of 50. With all the points there are no jumps at all, "
        "but each step takes longest.",
    ),
    "cloud": Preset(
        "A cloud of gradients",
        replace(_MINI_BATCH_SETTINGS, batch_size=3, steps=12, show_gradient_cloud=True),
        ("batch_size",),
        "Each dot is where another batch would have stepped. Does the cloud point the right way?",
        "On average it does: the mean of the batch gradients is the true gradient. A single "
        "batch of three, though, typically misses it by as much as the true step is long.",
    ),
    "map": Preset(
        "Momentum and the limit",
        Settings(optimizer="momentum", learning_rate=0.12, momentum=0.7, view="map"),
        ("learning_rate", "momentum"),
        "Learning rate 0.12 is past gradient descent's limit. Does momentum make that better "
        "or worse?",
        "Better. With momentum β, descent is stable while ηλ < 2 + 2β, so the limit nearly "
        "doubles as β nears 1. This run converges, where gradient descent would diverge.",
    ),
    "summed_mini_batch": Preset(
        "Summing a mini-batch",
        replace(_MINI_BATCH_SETTINGS, gradient_reduction="summed"),
        ("gradient_reduction", "batch_size"),
        "Learning rate 0.05 worked for batches of ten. Does it still work if the gradients "
        "are summed?",
        "No, it diverges within ten steps. Summing ten gradients is averaging them at "
        "learning rate 0.5, five times this problem's limit.",
    ),
    "creep": Preset(
        "Down, and then up again",
        Settings(learning_rate=0.001, gradient_reduction="summed", view="eigen"),
        ("learning_rate", "steps"),
        "The loss falls very low, and then slowly rises again. How can batch descent do that?",
        "The excess loss is a sum of terms, each multiplied by (1 − ηλ)² at every step. Here "
        "one has ηλ = 2.015, so it grows, but it starts small. The others shrink first: the "
        "loss goes from 13.9 to 0.125 at step 35, and back to 0.178. Meanwhile θ zigzags.",
    ),
    "wrong_error": Preset(
        "A loss curve that rises",
        Settings(learning_rate=0.05, steps=1000, show_loss_without_intercept=True),
        ("show_loss_without_intercept",),
        "One loss curve rises while θ changes smoothly. Is the learning rate too high?",
        "No: too high a learning rate makes θ zigzag. The rising curve forgets θ₀, so it is "
        "not the loss that is minimised. The true loss falls at every step.",
    ),
}

PRESETS = COURSE | MORE_EXPERIMENTS
