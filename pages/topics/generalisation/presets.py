"""Guided experiments on points that the network has not seen."""

from dataclasses import replace

from pages.experiments.topic import Preset
from pages.settings.field import copy_settings

from .settings import Settings
from .training import SETTINGS_BY_TASK

_CURVE_SETTINGS = Settings()
_SAMPLES_SETTINGS = replace(_CURVE_SETTINGS, view="samples", training_point_count=30, noise=0.3)
_DIGITS_SETTINGS = copy_settings(Settings(task="digits"), **SETTINGS_BY_TASK["digits"])
_NOISY_DIGITS_SETTINGS = replace(_DIGITS_SETTINGS, training_point_count=300, label_noise=0.2)
_RARE_CLASS_SETTINGS = copy_settings(Settings(task="rare"), **SETTINGS_BY_TASK["rare"])
_POLYNOMIAL_SETTINGS = Settings(
    hidden_sizes=(),
    degree=15,
    optimizer="lbfgs",
    epochs=500,
    training_point_count=30,
    noise=0.3,
    standardise=False,
)

COURSE = {
    "degree": Preset(
        "Underfitting and overfitting",
        replace(_POLYNOMIAL_SETTINGS, degree=3, sweep="degree", sweep_range=(1, 15)),
        ("training_point_count", "noise"),
        "A polynomial is fitted to 30 training points. Which degree does best on new points, the "
        "validation set?",
        "One in the middle. Degree 1, a line, misses the curve: it underfits. The training loss "
        "falls as the degree rises, but degree 15 follows the noise: it overfits. Its validation "
        "loss is over ten times the lowest.",
    ),
    "polynomial_l2": Preset(
        "L2 regularisation",
        replace(_POLYNOMIAL_SETTINGS, l2=0.05, sweep="l2", sweep_range=(1e-6, 10.0)),
        ("degree", "view"),
        "The degree stays at 15, and L2 regularisation adds the squared weights to the loss. Can "
        "it stop the overfitting?",
        "Yes. A curve that follows the noise needs large weights, and those now add to the loss. "
        "The best strength lowers the validation loss to under 0.2. With far more, the fit is "
        "flat: it underfits.",
    ),
    "polynomial_l1": Preset(
        "L1 sets weights to zero",
        replace(
            _POLYNOMIAL_SETTINGS,
            view="coefficients",
            optimizer="gd",
            learning_rate=0.2,
            schedule="cosine",
            l1=0.05,
        ),
        ("l1", "l2"),
        "L1 regularisation adds the absolute weights to the loss. How many of the polynomial's 15 "
        "weights does the fit keep?",
        "At most five. L1 pulls a small weight as hard as a large one, so those that help little "
        "end at zero. Turn L1 off, and set L2 to 0.05: its pull shrinks with the weight, so at "
        "most one ends at zero.",
    ),
    "overfit": Preset(
        "A network overfits",
        _CURVE_SETTINGS,
        ("epochs", "training_point_count"),
        "A large network trains for long on a few noisy points. Which loss shows trouble?",
        "Only the validation loss. The noise alone makes a loss of 0.16 on new points, and no "
        "fit can expect to do better. The training loss ends well below that, so the fit has "
        "followed the noise.",
    ),
    "early_stop": Preset(
        "Early stopping",
        replace(_CURVE_SETTINGS, patience=500),
        ("patience",),
        "A large network trains on sixteen noisy points. Is its last fit its best?",
        "No. The training loss goes on falling, but the validation loss soon turns and rises: "
        "the network has begun to fit the noise. Early stopping waits 500 epochs for a new "
        "low, and then goes back to the weights that had the lowest validation loss.",
    ),
    "more_data": Preset(
        "More data",
        replace(_CURVE_SETTINGS, epochs=600, sweep="training_points", sweep_range=(8, 400)),
        ("sweep",),
        "With more training points, does the training loss fall?",
        "No, it rises: many points cannot all be memorised. The validation loss falls to "
        "meet it, near the 0.16 that the noise alone makes.",
    ),
    "bias": Preset(
        "Bias: a small network",
        replace(_SAMPLES_SETTINGS, hidden_sizes=(1,)),
        ("hidden_sizes",),
        "A network with one unit is fitted to twenty fresh samples. Is the mean of the fits right?",
        "No. One unit can only rise or only fall, so every fit misses the curve in the same "
        "way. That is bias, and bias² is larger here than the variance.",
    ),
    "variance": Preset(
        "Variance: a large network",
        _SAMPLES_SETTINGS,
        ("hidden_sizes",),
        "Now a large network is fitted to the same twenty samples. Is the mean right? Is each fit?",
        "The mean is close to the true curve, so there is little bias. But each fit follows "
        "the noise of its own sample, and the variance is over five times the bias².",
    ),
}

MORE_EXPERIMENTS = {
    "new_points": Preset(
        "Points it has not seen",
        replace(_CURVE_SETTINGS, training_point_count=200, epochs=300),
        ("training_point_count",),
        "A network trains on 200 noisy points. Does it do as well on points that it has not seen?",
        "Nearly. Those points are the validation set. With so many training points, the fit is "
        "close to the true curve, and both losses end near the 0.16 that the noise alone makes.",
    ),
    "l2": Preset(
        "L2 on a network",
        replace(_CURVE_SETTINGS, l2=0.05, sweep="l2", sweep_range=(1e-5, 1.0)),
        ("sweep",),
        "Which strength of L2 regularisation gives the lowest training loss?",
        "A very weak one, so the training loss cannot choose. The validation loss is lowest "
        "in between. With too little, the fit follows the noise. With too much, it is flat.",
    ),
    "trade_off": Preset(
        "Bias against variance",
        replace(
            _SAMPLES_SETTINGS,
            hidden_sizes=(4, 4),
            sweep="hidden",
            sweep_range=(1, 32),
            sweep_count=7,
        ),
        ("sweep",),
        "From small networks to large ones, which has the lowest expected loss?",
        "Neither the smallest nor the largest. With more units, bias² falls and the variance "
        "rises. The noise stays at 0.09, whatever the network.",
    ),
    "dropout": Preset(
        "Dropout",
        replace(
            _NOISY_DIGITS_SETTINGS, hidden_sizes=(64,), epochs=300, dropout=0.5, sweep="dropout"
        ),
        ("sweep", "label_noise"),
        "A fifth of the training labels are redrawn at random. Can it help to switch units off?",
        "Yes. No unit can rely on another, so the wrong labels are harder to memorise. The "
        "best dropout lowers the validation loss by over a quarter. With far more, too few "
        "units are left to learn from.",
    ),
    "random_labels": Preset(
        "Random labels",
        replace(
            _DIGITS_SETTINGS,
            training_point_count=300,
            label_noise=1.0,
            hidden_sizes=(128,),
            epochs=300,
        ),
        ("label_noise",),
        "Each of 300 digits gets a label at random. Can a network learn labels that mean nothing?",
        "Yes, every one of them. On the validation set it gets about 10% right, as guessing "
        "would. A perfect score on the training set says nothing about new data.",
    ),
    "rare": Preset(
        "When accuracy misleads",
        _RARE_CLASS_SETTINGS,
        ("rare_share", "class_weights"),
        "One point in twenty is of the rare class. Is an accuracy of 95% good?",
        "No. To call every point common gives 95%, and that is nearly what the network does. "
        "Its recall of the rare class is under 20%.",
    ),
    "class_weights": Preset(
        "Class weights",
        replace(_RARE_CLASS_SETTINGS, class_weights=True),
        ("class_weights",),
        "Now a mistake on a rare point weighs 19 times as much. What happens to the accuracy?",
        "It falls below 85%, since many common points are now called rare. In return, the "
        "network finds more than half of the rare points.",
    ),
    "mistakes": Preset(
        "Digits: the mistakes",
        replace(_DIGITS_SETTINGS, view="mistakes"),
        ("hidden_sizes",),
        "A network with 32 hidden units reads digits of 8 × 8 pixels. How many new ones does "
        "it get wrong?",
        "Fewer than 5%, against fewer than 1% of the training digits. Look at the mistakes: "
        "at this size, some are hard for a person too.",
    ),
    "confusion": Preset(
        "Digits: the confusion matrix",
        replace(_DIGITS_SETTINGS, training_point_count=100),
        ("training_point_count",),
        "With only 100 digits to learn from, are all ten classes equally hard?",
        "No. Each row of the matrix is one true class, and its recall is the share on the "
        "diagonal. Some classes have a recall of over 90%, and the hardest has under 85%.",
    ),
    "weights": Preset(
        "Digits: the weights as images",
        replace(_DIGITS_SETTINGS, view="weights", l2=0.003),
        ("l2",),
        "Each unit has one weight for each pixel. Will its weights look like a digit?",
        "Not like a whole one. They begin as noise, and become strokes and spots that several "
        "digits share. The top left pixel has no ink in any digit, so L2 regularisation takes "
        "its weights to zero.",
    ),
    "width": Preset(
        "Digits: more units",
        replace(_DIGITS_SETTINGS, training_point_count=200, sweep="hidden", sweep_range=(2, 128)),
        ("sweep",),
        "With 200 digits, does a wider network overfit more?",
        "Not here. The narrowest network underfits. The widest has over 40 parameters for "
        "each digit and gets them all right, yet its validation loss is among the lowest.",
    ),
    "double_descent": Preset(
        "Double descent",
        replace(
            _NOISY_DIGITS_SETTINGS,
            hidden_sizes=(10,),
            epochs=1000,
            sweep="hidden",
            sweep_range=(2, 128),
            sweep_count=9,
        ),
        ("sweep", "label_noise"),
        "Now a fifth of the labels are redrawn, and training is long. Which width does worst?",
        "One in the middle, that can only just memorise the wrong labels. A narrower network "
        "cannot, and a wider one can do it with a smoother function. So the validation loss "
        "has a peak, and falls again after it.",
    ),
}

PRESETS = COURSE | MORE_EXPERIMENTS
