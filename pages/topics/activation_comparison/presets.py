"""Guided experiments on activations, and on the shape of a small network."""

from pages.experiments.topic import Preset

from .settings import Settings

COURSE = {
    "three": Preset(
        "Three activations",
        Settings(activations=("sigmoid", "tanh", "relu"), view="functions"),
        ("activations",),
        "Three networks differ only in their activation. Does the same one win from every seed?",
        "No. Tanh has the lowest median loss, yet ReLU beats it from at least a quarter of "
        "the seeds. So one run of each cannot show which is better.",
    ),
    "linear": Preset(
        "A linear model",
        Settings(activations=("linear",), hidden_sizes=(), epochs=10),
        ("epochs",),
        "The target is a saddle, y = 2x₁² − x₂². How close can a plane get?",
        "Not close. Its loss stays near that of the best possible plane, which is hardly "
        "better than always guessing the mean. The model underfits, and no training can help "
        "it.",
    ),
    "stacked": Preset(
        "Two linear layers",
        Settings(activations=("linear",), other_hidden_sizes=((),)),
        ("hidden_sizes",),
        "Does a hidden layer with no activation do better than none at all?",
        "No. The two layers multiply out to one linear map, shown in the Linear map tab, so "
        "both networks end at the same loss. The loss of the deeper one fluctuates less from "
        "epoch to epoch, but a lower learning rate would do the same for the single layer.",
    ),
    "four": Preset(
        "With and without one",
        Settings(),
        ("activations",),
        "Four networks differ only in their activation. Is ReLU the best, and the most reliable?",
        "Not here. Every activation beats none, but tanh has the lowest median loss, and ReLU "
        "varies the most from seed to seed. Its best seeds do beat tanh's, so a single run "
        "can mislead.",
    ),
    "more_units": Preset(
        "Wider, or deeper",
        Settings(activations=("relu",), other_hidden_sizes=((16,), (4, 4), (4, 4, 4))),
        ("hidden_sizes",),
        "It is said that more ReLU units make things worse, as they die. Do they?",
        "Not in one layer: 16 units cut the loss about tenfold. Deep, narrow networks do "
        "worse. In 4-4-4 nearly half the units die, and one dead layer blocks everything.",
    ),
    "dying": Preset(
        "Dead ReLU units",
        Settings(activations=("relu", "leaky_relu"), hidden_sizes=(4, 4, 4), view="units"),
        ("learning_rate",),
        "Are ReLU units dead from the start, or do they die in training?",
        "Both: a few start dead, and training more than doubles their number. A leaky ReLU "
        "keeps a small slope below zero, so it never dies.",
    ),
    "saturated": Preset(
        "Saturated tanh units",
        Settings(activations=("tanh",), hidden_sizes=(8, 8), initialisation="large", view="units"),
        ("initialisation",),
        "The initial weights are about ten in size. What does that do to tanh?",
        "Most units are saturated: they are on tanh's flat ends, where almost no gradient "
        "gets through. The loss stays several times higher than from PyTorch's default "
        "initialisation.",
    ),
}

MORE_EXPERIMENTS = {
    "no_bias": Preset(
        "Without biases",
        Settings(bias=False),
        ("bias",),
        "The same four networks, without biases. Which can still fit a saddle?",
        "Only ReLU. Without biases, tanh makes odd functions, and sigmoid an odd function "
        "plus a constant, while the target is even. Both do little better than a plane.",
    ),
    "grid": Preset(
        "Every width and depth",
        Settings(activations=("relu",), view="grid"),
        ("learning_rate",),
        "Sixteen ReLU networks, from 2 to 16 units wide and 1 to 4 layers deep. Which is best?",
        "The widest and shallowest. This target needs many corners, not many layers, and at "
        "this learning rate every added layer is a new place for units to die.",
    ),
    "bug": Preset(
        "Spot the bug",
        Settings(updates_wrong_parameters=True),
        ("updates_wrong_parameters",),
        "Three of these networks have perfectly level curves. What is wrong with the code?",
        "The optimizer was built once, with the linear model's parameters, and reused for "
        "every model. The other three compute gradients, but their weights never change.",
    ),
    "epochs": Preset(
        "Miscounting epochs",
        Settings(activations=("sigmoid", "tanh", "relu"), epochs=190, seed_count=10),
        ("epochs",),
        "If round k trains k more epochs, “20 epochs” are really 190. Does the ranking hold?",
        "No. After 20 true epochs sigmoid has by far the highest loss of the three, and after "
        "190 it does as well: it only learns more slowly. A miscounted loop can change a "
        "conclusion.",
    ),
}
