"""Guided experiments on why deep networks fail to train, and on the cures."""

from dataclasses import replace

from pages.experiments.topic import Preset

from .settings import NO_COMPARISON, Settings

_DEEP_SIGMOID = Settings(depth=16, activation="sigmoid", learning_rate=0.005, steps=700)
_RESIDUAL = Settings(depth=30, residual=True, standardise=True, learning_rate=0.005)
_SHALLOW_NORMALISED = Settings(depth=3, normalisation="batch", standardise=True, view="modes")

COURSE = {
    "vanishing": Preset(
        "Vanishing gradients",
        Settings(initialisation="he", comparison="sigmoid"),
        ("depth",),
        "Two networks have ten hidden layers, of ReLU or of sigmoid. How much gradient reaches "
        "layer 1?",
        "With sigmoid, almost none. At the start, which the faint lines show, the gradient in "
        "layer 1 is over 100,000 times smaller than in the output layer, as each layer multiplies "
        "it by a slope of at most ¼. "
        "With ReLU, about a tenth arrives, and the network learns the two spirals.",
    ),
    "initialisation": Preset(
        "He initialisation",
        Settings(depth=24, initialisation="he", learning_rate=0.003),
        ("initialisation",),
        "Two networks of 24 ReLU layers differ only in their initial weights. Can both learn?",
        "No. With PyTorch's default initialisation, each layer shrinks the spread of the "
        "activations, and the plain network stays at 50%. He initialisation draws larger weights, "
        "with variance 2/n for n inputs. The spread then survives, and the network passes 90%.",
    ),
    "batch_norm": Preset(
        "Batch normalisation",
        replace(_DEEP_SIGMOID, normalisation="batch"),
        ("normalisation",),
        "Sixteen plain sigmoid layers learn nothing. Does it help to normalise each unit's "
        "weighted sum, z?",
        "Yes. Batch normalisation gives each unit's z mean 0 and variance 1 over the batch. The "
        "activations keep their spread in every layer, and the gradient reaches the first. The "
        "network passes 90%, and the plain one stays at 50%.",
    ),
    "modes": Preset(
        "Training and evaluation mode",
        replace(_SHALLOW_NORMALISED, batch_size=16, comparison=NO_COMPARISON),
        ("batch_size",),
        "With batch normalisation, does a point's output depend on the other points in its batch?",
        "Only in training mode, which uses the mean and variance of the batch: the dots scatter. "
        "Evaluation mode uses running averages of them, so each z has one result: the line. "
        "Without that noise, the final loss is lower in evaluation mode.",
    ),
    "batch_of_two": Preset(
        "A batch of two",
        replace(
            _SHALLOW_NORMALISED, batch_size=2, steps=2000, learning_rate=0.003, comparison="layer"
        ),
        ("batch_size",),
        "Each batch has only two points. What does batch normalisation make of their values of z?",
        "It turns nearly every pair into −1 and 1, and keeps only which was larger. The network "
        "stays under 80%. Layer normalisation averages over the units of one example, so it "
        "needs no batch, and passes 85%.",
    ),
    "residual": Preset(
        "Residual connections",
        replace(_RESIDUAL, view="regions"),
        ("residual", "view"),
        "Thirty plain ReLU layers learn nothing. What if each layer adds its input to its output?",
        "Then the network passes 95%, while the plain one stays at 50%. The added input is a path "
        "on which the gradient goes back unchanged. At the start, layer 1 gets over 1,000,000 "
        "times as much gradient as in the plain network. To see that, change the picture to "
        "**Gradients and activations by layer**.",
    ),
    "surface": Preset(
        "The loss surface",
        replace(_RESIDUAL, view="surface"),
        ("depth",),
        "Each run's path is drawn on a slice of its own loss surface. Why does the plain run fail?",
        "It is on a plateau: its loss is near 0.69 on the whole slice, which is the loss of "
        "guessing. The residual network's slice has a valley, where the loss is under 0.1. A "
        "slice shows only 2 of over 7,000 directions.",
    ),
    "clipping": Preset(
        "Exploding gradients",
        Settings(
            depth=30,
            residual=True,
            optimizer="momentum",
            learning_rate=0.05,
            max_gradient_norm=1.0,
            comparison="unclipped",
            view="norm",
        ),
        ("max_gradient_norm",),
        "Thirty residual layers start with a very large gradient. Does it help to limit its norm?",
        "Yes. The norm starts above 1,000, so the unclipped run diverges at once. Clipping scales "
        "the gradient down to norm 1, and keeps its direction. With the same learning rate, that "
        "run passes 95%.",
    ),
}

MORE_EXPERIMENTS = {
    "depth_sweep": Preset(
        "How deep is too deep?",
        Settings(
            activation="sigmoid",
            normalisation="batch",
            learning_rate=0.005,
            sweep="depth",
            sweep_range=(2, 14),
            sweep_count=5,
        ),
        ("sweep",),
        "Sigmoid networks get deeper, with and without batch normalisation. Which keep learning?",
        "Only those with batch normalisation. With 14 layers, the plain network stays at the loss "
        "of guessing, 0.69. Each added layer divides its first layer's gradient by more than 4.",
    ),
    "sigmoid_residual": Preset(
        "Residual sigmoid layers",
        replace(_DEEP_SIGMOID, residual=True),
        ("residual", "normalisation"),
        "Sixteen sigmoid layers get residual connections, but no normalisation. Is that enough?",
        "Not in this many steps. The gradient now reaches layer 1, and the loss falls, but it "
        "ends higher than with batch normalisation alone.",
    ),
    "scale": Preset(
        "The scale of initial weights",
        Settings(
            depth=5,
            activation="tanh",
            initialisation="glorot",
            init_scale=0.2,
            optimizer="gd",
            learning_rate=0.3,
            shape="xor",
            steps=200,
            comparison=NO_COMPARISON,
            view="histograms",
        ),
        ("init_scale",),
        "Five tanh layers start with a fifth of Glorot's weights. What reaches the last layer?",
        "Almost nothing. At first its activations are under a hundredth of the size of the "
        "first layer's, as each layer shrinks them again. Set the scale to 1, and they keep "
        "over a third of their size.",
    ),
    "scale_sweep": Preset(
        "Scale against gradient size",
        Settings(
            depth=8,
            initialisation="he",
            optimizer="gd",
            learning_rate=0.03,
            shape="xor",
            steps=200,
            comparison=NO_COMPARISON,
            sweep="init_scale",
            sweep_range=(0.3, 3),
            sweep_count=10,
        ),
        ("sweep",),
        "The initial weights of eight ReLU layers are scaled. How does the gradient change?",
        "By a huge factor, as it passes through every layer. At scale 0.3 the first layer's "
        "gradient starts under a hundredth of what it is at scale 1, and nothing is learned. "
        "At 3 it starts over a hundredfold larger, and training diverges.",
    ),
}
