"""Guided experiments on logistic regression."""

from dataclasses import replace

from pages.experiments.topic import Preset

from .settings import Settings

_PLANE_SETTINGS = Settings(dataset="overlapping", point_count=200, learning_rate=0.3, steps=200)
_SEPARABLE_SETTINGS = Settings(dataset="separable", view="weights", learning_rate=1.0, steps=1000)
_WRONG_START_SETTINGS = Settings(
    view="losses", standardise=True, initial_weight=-10.0, initial_bias=2.0, steps=100
)
_RARE_SETTINGS = Settings(
    dataset="rare", view="threshold", point_count=1200, test_share=0.5, learning_rate=2.0, steps=300
)

COURSE = {
    "sigmoid": Preset(
        "Pass or fail",
        Settings(),
        ("steps", "learning_rate"),
        "Each student passed (1) or failed (0). What curve gives the probability of a pass?",
        "An S-shaped one. The sigmoid σ turns the line w·x + b into a probability. The weight w "
        "sets how steep it is, and it crosses 0.5 at x = −b/w, here at about 3 hours. That is the "
        "decision boundary. The loss is the cross-entropy: the mean of −log of the probability "
        "given to the true result. Gradient descent follows its valley to the minimum.",
    ),
    "line": Preset(
        "Why not a straight line?",
        Settings(show_line=True, point_count=80),
        ("show_line", "data_seed"),
        "Linear regression can fit the labels 0 and 1 too. Are its predictions probabilities?",
        "No. The line goes below 0 for the students who studied least, and above 1 for those who "
        "studied most. The sigmoid stays between 0 and 1 at any number of hours.",
    ),
    "wrong_start": Preset(
        "Cross-entropy or squared error",
        _WRONG_START_SETTINGS,
        ("initial_weight", "steps"),
        "Both runs start confidently wrong, with the sigmoid reversed. Which loss recovers?",
        "Cross-entropy. Its gradient at the logit, w·x + b, is p − y: largest when the model is "
        "confidently wrong. Squared error multiplies that by 2p(1 − p), which is almost zero "
        "there, so its surface is flat. Cross-entropy ends with over 70% of the points right, and "
        "squared error with under 40%.",
    ),
    "plane": Preset(
        "Two features",
        _PLANE_SETTINGS,
        ("dataset", "steps"),
        "With two features, p = σ(w₁x₁ + w₂x₂ + b). What shape is the decision boundary?",
        "A straight line, on which w₁x₁ + w₂x₂ + b is zero. The probability changes only across "
        "it: the dashed lines mark 10% and 90%. The classes overlap, so some points are wrong at "
        "any weights, and the loss stops above 0.2.",
    ),
    "separable": Preset(
        "Separable classes",
        _SEPARABLE_SETTINGS,
        ("l2", "steps"),
        "A line separates these classes. Once every point is right, do the weights stop growing?",
        "No. Larger weights make every prediction more confident, so the loss keeps falling and "
        "has no minimum. The weights grow ever more slowly, but without a limit. Set L2 "
        "regularisation to 0.01: now the loss has a minimum, and the weights stop there.",
    ),
    "softmax": Preset(
        "Three classes",
        replace(_PLANE_SETTINGS, dataset="three"),
        ("dataset", "steps"),
        "Each of three classes gets its own w·x + b. What do the decision boundaries look like?",
        "Three straight lines that meet at one point. This is softmax regression: softmax turns "
        "these logits into probabilities that add up to 1, and the largest wins. Each boundary is "
        "where two logits are equal.",
    ),
    "threshold": Preset(
        "Move the threshold",
        replace(_PLANE_SETTINGS, view="threshold", point_count=400, test_share=0.5),
        ("dataset",),
        "B is predicted where its probability is above the threshold. What if you raise it?",
        "Precision is the share of the predicted B that is truly B. Recall is the share of the "
        "true B that is found. From a threshold of 0.5 to 0.9, precision rises and recall falls. "
        "F1 is their harmonic mean. The false positive rate is the share of A that is called B. "
        "The ROC and precision-recall (PR) curves show every threshold at once. The area under "
        "each (AUC) grows with the model's quality. To choose a threshold, use a validation set.",
    ),
    "rare": Preset(
        "A rare class",
        _RARE_SETTINGS,
        ("rare_share",),
        "Only 5% of the points are Rare. Is a model with an accuracy of about 95% a good one?",
        "Not at this threshold: it finds under 10% of the Rare points. Always predicting Common "
        "has an accuracy of 95% too. Drag the threshold to 0.05. Accuracy falls, but the model "
        "now finds over half of the Rare points, at the cost of many false positives.",
    ),
}

MORE_EXPERIMENTS = {
    "l2": Preset(
        "L2 holds the weights",
        replace(_SEPARABLE_SETTINGS, l2=0.01),
        ("l2", "steps"),
        "The classes are separable, and L2 regularisation is on. Do the weights still grow?",
        "Only at first. They stop where the gradient of the regularisation cancels that of the "
        "cross-entropy. Every point is still right, with less extreme probabilities.",
    ),
    "near_start": Preset(
        "Squared error from zero",
        replace(_WRONG_START_SETTINGS, initial_weight=0.0, initial_bias=0.0, steps=300),
        ("initial_weight", "initial_bias"),
        "Both runs start at w = b = 0, where every probability is 0.5. Does squared error stall?",
        "No. The sigmoid is steepest there, so both losses have a large gradient, and their "
        "accuracies end within 5% of each other.",
    ),
}
