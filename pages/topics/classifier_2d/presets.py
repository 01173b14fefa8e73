"""Guided experiments on classifying points in the plane."""

from dataclasses import replace

from pages.experiments.topic import Preset

from .settings import Settings

_XOR_SETTINGS = Settings(
    shape="xor",
    test_share=0.3,
    hidden_sizes=(4, 3),
    activation="tanh",
    optimizer="adam",
    learning_rate=0.03,
    epochs=200,
    noise=0.1,
    point_count=300,
    view="network",
)
_CIRCLES_SETTINGS = Settings(
    shape="circles", hidden_sizes=(), learning_rate=0.3, epochs=500, test_share=0.3
)

COURSE = {
    "inside": Preset(
        "Inside the network",
        _XOR_SETTINGS,
        ("shape", "activation"),
        "Each unit of the first layer can only split the plane with a line. Can they solve XOR?",
        "Together they can. The second layer combines their half-planes into bands and "
        "corners, and the output combines those. Over 95% of the test points end up right. "
        "Point at a unit to see its map.",
    ),
    "no_layer": Preset(
        "No hidden layer",
        _CIRCLES_SETTINGS,
        ("hidden_sizes", "shape"),
        "One class is a ring around the other. How well can a network with no hidden layer do?",
        "No better than guessing. Its decision boundary is one straight line, and no line has "
        "a ring on one side and the ring's centre on the other.",
    ),
    "squares": Preset(
        "Squared features",
        replace(_CIRCLES_SETTINGS, features=("x1", "x2", "x1_2", "x2_2"), view="network"),
        ("features",),
        "Still no hidden layer, but x₁² and x₂² are inputs too. Is that enough?",
        "Yes. A circle is a straight line in x₁² and x₂², so over 95% of the test points are "
        "right. The thickest edges come from the two squares.",
    ),
    "moons": Preset(
        "Two moons",
        Settings(),
        ("epochs", "learning_rate"),
        "A hundred ReLU units train for 1,000 epochs. Will the decision boundary follow the moons?",
        "Only roughly. A straight decision boundary comes within the first hundred epochs, "
        "and it takes far longer to curve. About nine points in ten are right, and the loss is "
        "still falling.",
    ),
    "bend": Preset(
        "What hidden layers do",
        Settings(
            hidden_sizes=(4, 2),
            activation="tanh",
            optimizer="adam",
            learning_rate=0.02,
            epochs=600,
            noise=0.1,
            l2=0.001,
            view="bend",
        ),
        ("activation",),
        "The output layer can only draw a straight line. How does the decision boundary get "
        "its curves?",
        "The hidden layers move the points first. The last one has two units, so its view can "
        "be drawn: there the moons are pulled apart, and one straight line splits them.",
    ),
    "spiral": Preset(
        "A spiral",
        Settings(
            shape="spirals",
            point_count=500,
            noise=0.15,
            test_share=0.3,
            hidden_sizes=(32, 32),
            optimizer="adam",
            learning_rate=0.01,
            epochs=500,
        ),
        ("hidden_sizes",),
        "Two arms wind round each other. Can two layers trace them from x₁ and x₂ alone?",
        "Yes, with enough units and Adam: over 95% of the test points are right. Many "
        "straight pieces join up into a winding decision boundary.",
    ),
    "six": Preset(
        "Six classes",
        Settings(
            shape="blobs",
            class_count=6,
            point_count=300,
            test_share=0.3,
            hidden_sizes=(8,),
            learning_rate=0.2,
            epochs=500,
        ),
        ("class_count", "noise"),
        "Six blobs stand in a ring. Which classes will be confused with which?",
        "Neighbours only, where their blobs overlap. The Confusion tab has its few mistakes "
        "right beside the diagonal, or in its corners, where the ring closes.",
    ),
}

MORE_EXPERIMENTS = {
    "backprop": Preset(
        "Backpropagation",
        replace(
            _XOR_SETTINGS,
            hidden_sizes=(3, 2),
            optimizer="gd",
            learning_rate=0.05,
            batch_size=1,
            epochs=30,
            view="backprop",
        ),
        ("backprop_step",),
        "One point goes forward, and its loss comes back. Which output's δ is negative?",
        "That of the point's true class: raising its z would lower the loss. The δ of the "
        "other class is just as large, and positive. Each earlier δ is a weighted sum of "
        "those after it, times the slope of the activation.",
    ),
    "dead": Preset(
        "Four units on XOR",
        Settings(
            shape="xor4",
            hidden_sizes=(4,),
            learning_rate=0.1,
            epochs=2000,
            seed=5,
            view="network",
        ),
        ("seed",),
        "There are four points and four ReLU units. Will the network get all four right?",
        "Not from these initial weights. Three units die, off at every point, and the one "
        "that is left cannot make XOR alone. The accuracy stays at 75%. Many other seeds "
        "succeed.",
    ),
    "zero": Preset(
        "All weights zero",
        Settings(initialisation="zero"),
        ("initialisation",),
        "The two moons again, with every weight starting at zero. How far does it get?",
        "Nowhere. Each layer's gradient is multiplied by the other's zeros, so no weight ever "
        "moves. The loss stays at ln 2 = 0.693, the loss of a guess.",
    ),
}

PRESETS = COURSE | MORE_EXPERIMENTS
