"""Generate PyTorch scripts for networks."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from data.dataset import Dataset, DataSplit
from engine.activations import ACTIVATIONS
from engine.dropout import Dropout
from engine.early_stopping import EarlyStopping
from engine.initialisations import INITIALISATIONS
from engine.network import Network
from engine.objective import EditedGradient, Objective, Penalised, find_wrapper
from engine.optimizers import (
    AdaGrad,
    Adam,
    AdamW,
    FixedRate,
    GradientDescent,
    Momentum,
    Nesterov,
    RMSProp,
    Search,
)
from engine.problem import Problem
from pages.experiments.model import Model, resolve_initial_values
from pages.experiments.results import RunResult
from pages.settings.field import BIAS_SOURCE_ID, InitialValue, SharedSettings

from .builder import (
    ScriptBuilder,
    add_schedule,
    add_search_loop,
    add_training_loop,
    build_gradient_edit_code,
    build_scaling_code,
    build_update_code,
    create_script_builder,
    embed_arrays,
    format_array_literal,
    format_block,
    join_lines,
)

# The torch.optim class name, and a function from the engine's options to its keyword arguments.
_TORCH_EQUIVALENTS: dict[type[FixedRate], tuple[str, Callable[..., dict[str, Any]]]] = {
    GradientDescent: ("SGD", lambda: {}),
    Momentum: ("SGD", lambda momentum: {"momentum": momentum}),
    # PyTorch rejects nesterov=True with zero momentum, where it would have no effect.
    Nesterov: ("SGD", lambda momentum: {"momentum": momentum, "nesterov": bool(momentum)}),
    AdaGrad: ("Adagrad", lambda **_: {}),
    RMSProp: ("RMSprop", lambda **_: {}),
    Adam: ("Adam", lambda beta1, beta2, **_: {"betas": (beta1, beta2)}),
    AdamW: (
        "AdamW",
        lambda beta1, beta2, weight_decay, **_: {
            "betas": (beta1, beta2),
            "weight_decay": weight_decay,
        },
    ),
}


def has_torch_equivalent(optimizer: FixedRate) -> bool:
    """Return whether torch.optim implements the update rule of `optimizer`."""
    return type(optimizer) in _TORCH_EQUIVALENTS


def build_torch_optimizer_code(optimizer: FixedRate, parameters: str) -> str:
    """Return code that creates the torch.optim equivalent on `parameters`, with `lr=RATE`."""
    name, torch_options = _TORCH_EQUIVALENTS[type(optimizer)]
    keywords = (f"{key}={value}" for key, value in torch_options(**optimizer.options).items())
    return f"torch.optim.{name}({', '.join([parameters, 'lr=RATE', *keywords])})"


_DROPOUT_TEMPLATE = '''\
class Dropout(nn.Module):
    """It does what nn.Dropout does. NumPy draws the masks, to give the run on screen."""

    def __init__(self, layer):
        super().__init__()
        self.rng = np.random.default_rng([{seed}, layer])

    def forward(self, a):
        if not self.training:
            return a
        kept = self.rng.random(tuple(a.shape), np.float32) >= DROPOUT
        return a * torch.tensor(kept) / (1 - DROPOUT)'''

_RESIDUAL_CODE = '''\
class Residual(nn.Sequential):
    """Layers with a residual connection, which adds their input to their output."""

    def forward(self, a):
        return a + super().forward(a)'''

_TORCH_NORMALISATIONS = {"batch": "BatchNorm1d", "layer": "LayerNorm"}

_ZERO_BIAS_GRADIENT_CODE = """\
# Batch normalisation cancels the bias before it, so that bias has a gradient of zero.
# Make it exactly zero, or an adaptive optimizer magnifies its rounding error.
for layer in layers[:-1]:
    layer.bias.register_hook(torch.zeros_like)"""

_EARLY_STOPPING_CODE = '''\
def is_out_of_patience(t):
    """Check the validation loss, and keep the weights if it is the lowest so far."""
    loss = score(x_validation, y_validation)
    if loss < best["loss"]:
        best.update(loss=loss, step=t, weights=deepcopy(model.state_dict()))
    return t - best["step"] >= PATIENCE * CHECK_EVERY'''

EARLY_STOPPING_CHECK_CODE = format_block(
    "if t > 0 and t % CHECK_EVERY == 0 and is_out_of_patience(t):", "break"
)
RESTORE_BEST_WEIGHTS_CODE = join_lines(
    'model.load_state_dict(best["weights"])', 'print("best step:", best["step"])'
)


def add_dropout(script: ScriptBuilder, dropout: Dropout) -> None:
    """Define DROPOUT, and a `Dropout` module that draws the same masks as the engine."""
    script.constants.append(f"DROPOUT = {dropout.rate!s}")
    script.helper_definitions.append(_DROPOUT_TEMPLATE.format(seed=dropout.seed))


def add_early_stopping(script: ScriptBuilder, early_stopping: EarlyStopping) -> None:
    """Define the constants, state and function that `EARLY_STOPPING_CHECK_CODE` uses."""
    script.imports.add("from copy import deepcopy")
    script.constants += [
        f"CHECK_EVERY = {early_stopping.every}  # steps, for early stopping",
        f"PATIENCE = {early_stopping.patience}  # checks",
    ]
    script.add_block('best = {"loss": np.inf, "step": 0, "weights": deepcopy(model.state_dict())}')
    script.add_block(_EARLY_STOPPING_CODE)


class RandomInitialisation(NamedTuple):
    """Initial weights that a script draws, as the run did."""

    scheme: str  # a key of INITIALISATIONS
    seed: int
    scale: float = 1.0
    initial_values: tuple[InitialValue, ...] = ()

    @staticmethod
    def from_settings(settings: SharedSettings, network: Network) -> RandomInitialisation | None:
        """Return the initialisation in `settings`, or None if the weights are not random."""
        if settings.initialisation not in INITIALISATIONS:
            return None
        return RandomInitialisation(
            settings.initialisation,
            settings.seed,
            settings.init_scale,
            resolve_initial_values(settings, network),
        )


def build_torch_script(
    data: Dataset,
    run_result: RunResult,
    random_init: RandomInitialisation | None,
    feature_code: Sequence[str] = (),
    misdirected_rate: float | None = None,
) -> str:
    """Return a PyTorch script that reproduces `run_result`.

    Without `random_init`, the initial weights are literals. `feature_code` derives features from x.
    With a `misdirected_rate`, the optimizer gets that learning rate and another model's parameters.
    An `EditedGradient` must be the outermost wrapper of the run's objective.
    """
    model, optimizer = run_result.model, run_result.config.optimizer
    problem = model.problem
    shape = "-".join(map(str, problem.network.sizes))
    if is_classification := problem.criterion.is_classification:
        script = create_script_builder(f"Classifying with a {shape} network", run_result)
    else:
        script = create_script_builder(f"Fitting with a {shape} network", run_result)
    script.imports |= {"import torch", "from torch import nn"}

    _add_data_tensor_code(script, data, model, feature_code)
    network = problem.network
    if dropout := find_wrapper(model.objective, Dropout):
        add_dropout(script, dropout)
    script.add_block(
        _build_network_code(script, network, bool(dropout))
        + (".double()" if problem.dtype == np.float64 else ""),
        (random_init or network.normalisation or find_wrapper(model.objective, Penalised))
        and "layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]",
    )
    script.add_block(problem.has_running_statistics and network.bias and _ZERO_BIAS_GRADIENT_CODE)
    script.add_block(_build_criterion_code(problem))
    script.add_block(
        _build_random_weights_code(random_init, network)
        if random_init
        else _build_literal_weights_code(run_result)
    )
    eval_code = _build_eval_code(model.objective)
    script.add_block(_build_score_code(model, eval_code))
    if early_stopping := run_result.config.early_stopping:
        add_early_stopping(script, early_stopping)

    if isinstance(optimizer, Search):
        _add_search_optimizer_code(script, run_result, optimizer)
    elif isinstance(optimizer, FixedRate) and _can_use_torch_optimizer(model.objective, optimizer):
        _add_torch_optimizer_loop(script, run_result, optimizer, misdirected_rate)
    elif isinstance(optimizer, FixedRate):
        _add_engine_rule_loop(script, run_result, optimizer)
    if early_stopping and not run_result.run.diverged[0]:
        script.add_block(RESTORE_BEST_WEIGHTS_CODE)
    predictions = "(model(x) > 0)" if problem.criterion.is_binary else "model(x).argmax(dim=1)"
    script.add_block(
        eval_code and "model.eval()",
        is_classification
        and f'print("training accuracy:", ({predictions} == y).double().mean().item())',
        model.validation and 'print("validation loss:", score(x_validation, y_validation))',
        model.test and 'print("test loss:", score(x_test, y_test))',
        "# Libraries round differently, and a long, bumpy run can magnify the difference.",
        'print("final loss:", score(x, y))',
    )
    return script.build_source()


def _can_use_torch_optimizer(objective: Objective, optimizer: FixedRate) -> bool:
    """Return whether PyTorch implements both the update rule and any gradient edit."""
    has_other_edit = isinstance(objective, EditedGradient) and objective.edit != "norm"
    return has_torch_equivalent(optimizer) and not has_other_edit


def _add_data_tensor_code(
    script: ScriptBuilder, data: Dataset, model: Model, feature_code: Sequence[str]
) -> None:
    suffixes = {split: "" if split == DataSplit.TRAINING else f"_{split}" for split in data.splits}
    arrays: dict[str, np.ndarray] = {}
    for split, (x, y) in data.splits.items():
        arrays |= {f"x{suffixes[split]}": x, f"y{suffixes[split]}": y}
    embed_arrays(script, data, **arrays)

    scaling_lines, conversion_lines = [], []
    for name, values, scaling in (("x", data.x, model.x_scale), ("y", data.y, model.y_scale)):
        if scaling.is_standardising:
            scaling_lines.append(build_scaling_code(name, values, scaling))
            conversion_lines.append(f"{name} = ({name} - {name}_mean) / {name}_spread")
    script.add_block(*scaling_lines)

    precision = "float" if model.problem.dtype == np.float32 else "double"
    targets = f"torch.tensor(y).{precision}()[:, None]"
    if model.problem.criterion.is_classification and not model.problem.criterion.is_binary:
        targets = "torch.tensor(y).long()"
    return_code = f"return torch.tensor(x).{precision}(), {targets}"
    script.add_block(
        format_block("def as_tensors(x, y):", *conversion_lines, *feature_code, return_code)
    )
    script.add_block(
        *(
            f"x{suffix}, y{suffix} = as_tensors(x{suffix}, y{suffix})"
            for suffix in suffixes.values()
        )
    )


def _build_network_code(script: ScriptBuilder, network: Network, has_dropout: bool) -> str:
    bias, lines = "" if network.bias else ", bias=False", []
    for number, (n_in, n_out) in enumerate(pairwise(network.sizes), start=1):
        modules = [f"nn.Linear({n_in}, {n_out}{bias})"]
        if number <= len(network.hidden):
            if network.normalisation:
                modules.append(f"nn.{_TORCH_NORMALISATIONS[network.normalisation]}({n_out})")
            modules.append(f"nn.{ACTIVATIONS[network.activation].torch_name}()")
            if has_dropout:
                modules.append(f"Dropout({number})")
        line = ", ".join(modules)
        lines.append(f"Residual({line})," if network.layout.is_residual[number - 1] else f"{line},")
    if any(network.layout.is_residual):
        script.helper_definitions.append(_RESIDUAL_CODE)
    return join_lines(format_block("model = nn.Sequential(", *lines), ")")


def _build_criterion_code(problem: Problem) -> str:
    if problem.class_weights is None:
        return f"criterion = {problem.criterion.torch_code}"
    weights = format_array_literal(problem.class_weights.astype(float))
    return join_lines(
        "# Every class gets the same total weight. The mean is over points, not over weights.",
        f"class_weights = torch.tensor({weights}).to(x.dtype)",
        'weighted_sum = nn.CrossEntropyLoss(class_weights, reduction="sum")',
        format_block("def criterion(outputs, y):", "return weighted_sum(outputs, y) / len(y)"),
    )


def _build_eval_code(objective: Objective) -> str | None:
    """Return code that selects evaluation mode, or None if it is the same as training mode."""
    effects = []
    if objective.is_random_in_training:
        effects.append("switches dropout off")
    if objective.has_running_statistics:
        effects.append("normalises with the running statistics")
    return f"model.eval()  # which {' and '.join(effects)}" if effects else None


def _build_score_code(model: Model, eval_code: str | None) -> str:
    loss = "criterion(model(x), y).item()"
    if model.y_scale.is_standardising:
        loss += " * y_spread.item() ** 2  # in the data's own units"
    if not eval_code:
        return format_block("def score(x, y):", f"return {loss}")
    return format_block(
        "def score(x, y):", eval_code, f"loss = {loss}", "model.train()", "return loss"
    )


def _build_literal_weights_code(run_result: RunResult) -> str:
    network = run_result.model.problem.network
    start = run_result.run.params[0, 0, : network.layout.linear_count]
    module = "nn.ModuleList(layers)" if network.normalisation else "model"
    return join_lines(
        "# The initial weights, in the order W1, b1, W2, b2 ...",
        f"start = {format_array_literal(start)}",
        f"nn.utils.vector_to_parameters(torch.tensor(start).to(x.dtype), {module}.parameters())",
    )


def _build_random_weights_code(random_init: RandomInitialisation, network: Network) -> str:
    initialisation = INITIALISATIONS[random_init.scheme]

    def build_draw_code(shape: str) -> str:
        if initialisation.is_normal:
            return f"rng.normal(0, 1, {shape})"
        return f"rng.uniform(-1, 1, {shape})"

    biases = f"torch.tensor(0 * {build_draw_code('n_out')})  # zero, but drawn as on screen"
    if initialisation.has_random_biases:
        biases = f"torch.tensor(scale * {build_draw_code('n_out')})"
    return join_lines(
        f"# Initialisation: {initialisation.label}. NumPy draws them, to give the run on screen.",
        f"rng = np.random.default_rng({random_init.seed})",
        format_block(
            "for layer in layers:",
            "n_out, n_in = layer.weight.shape",
            f"scale = {initialisation.code}"
            + (f" * {random_init.scale}" if random_init.scale != 1 else ""),
            f"layer.weight.data[:] = torch.tensor(scale * {build_draw_code('(n_out, n_in)')})",
            network.bias and f"layer.bias.data[:] = {biases}",
        ),
        *map(_build_initial_value_code, random_init.initial_values),
    )


def _build_initial_value_code(initial_value: InitialValue) -> str:
    layer, unit = f"layers[{initial_value.layer - 1}]", initial_value.unit - 1
    if initial_value.source == BIAS_SOURCE_ID:
        return f"{layer}.bias.data[{unit}] = {initial_value.value}"
    return f"{layer}.weight.data[{unit}, {initial_value.source - 1}] = {initial_value.value}"


def _build_loss_code(script: ScriptBuilder, objective: Objective, rows: str = "") -> str:
    code = [f"loss = criterion(model(x{rows}), y{rows})"]
    if penalised := find_wrapper(objective, Penalised):
        if penalised.l1:
            script.constants.append(f"L1 = {penalised.l1}")
            code.append("loss = loss + L1 * sum(layer.weight.abs().sum() for layer in layers)")
        if penalised.l2:
            script.constants.append(f"L2 = {penalised.l2}")
            squares = "sum(layer.weight.square().sum() for layer in layers)"
            code.append(f"loss = loss + L2 / 2 * {squares}")
    return join_lines(*code)


def _build_gradient_code(script: ScriptBuilder, objective: Objective) -> str:
    """Return code that sets `g` to the gradient of `loss` as a NumPy vector, after any edit."""
    return join_lines(
        "gradients = torch.autograd.grad(loss, list(model.parameters()))",
        "g = torch.cat([each.flatten() for each in gradients]).numpy()",
        isinstance(objective, EditedGradient) and build_gradient_edit_code(script, objective),
    )


def _add_torch_optimizer_loop(
    script: ScriptBuilder,
    run_result: RunResult,
    optimizer: FixedRate,
    misdirected_rate: float | None,
) -> None:
    rate, trained = optimizer.learning_rate, "model"
    if misdirected_rate is not None:
        rate, trained = misdirected_rate, "linear_model"
        script.add_block(
            "# There is a bug near here. Why does the loss never move?",
            f"linear_model = nn.Linear({run_result.model.problem.network.sizes[0]}, 1)",
        )
    script.constants.append(f"RATE = {rate!s}")
    if clipped := find_wrapper(run_result.model.objective, EditedGradient):
        script.constants.append(f"MAX_NORM = {clipped.amount}")
    add_schedule(script, optimizer)
    script.add_block(
        f"optimizer = {build_torch_optimizer_code(optimizer, f'{trained}.parameters()')}",
        optimizer.schedule and "scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, decay)",
    )
    add_training_loop(
        script,
        run_result,
        "optimizer.zero_grad()",
        _build_loss_code(
            script, run_result.model.objective, "[rows]" if run_result.config.batches else ""
        ),
        "loss.backward()",
        clipped and "nn.utils.clip_grad_norm_(model.parameters(), MAX_NORM)",
        "optimizer.step()",
        optimizer.schedule and "scheduler.step()",
        run_result.config.early_stopping and EARLY_STOPPING_CHECK_CODE,
        loss="score(x, y)",
    )


def _add_engine_rule_loop(
    script: ScriptBuilder, run_result: RunResult, optimizer: FixedRate
) -> None:
    """Add a training loop that calls the engine's rule, for an optimizer that torch.optim lacks."""
    script.constants.append(f"RATE = {optimizer.learning_rate!s}")
    add_schedule(script, optimizer)
    _add_parameter_vector_code(script)
    add_training_loop(
        script,
        run_result,
        _build_loss_code(
            script, run_result.model.objective, "[rows]" if run_result.config.batches else ""
        ),
        _build_gradient_code(script, run_result.model.objective),
        build_update_code(script, optimizer),
        "load(theta)",
        run_result.config.early_stopping and EARLY_STOPPING_CHECK_CODE,
        loss="score(x, y)",
    )


def _add_search_optimizer_code(
    script: ScriptBuilder, run_result: RunResult, optimizer: Search
) -> None:
    _add_parameter_vector_code(script)
    return_code = "return loss.item()"
    if optimizer.uses_gradient:
        gradient_code = _build_gradient_code(script, run_result.model.objective)
        return_code = join_lines(gradient_code, "return loss.item(), g")
    objective = join_lines(
        "load(theta)", _build_loss_code(script, run_result.model.objective), return_code
    )
    step_code = join_lines(
        "load(theta)", run_result.config.early_stopping and EARLY_STOPPING_CHECK_CODE
    )
    add_search_loop(script, run_result, optimizer, objective, step_code, loss="score(x, y)")


def _add_parameter_vector_code(script: ScriptBuilder) -> None:
    script.add_block(
        format_block(
            "def load(theta):",
            "nn.utils.vector_to_parameters(torch.tensor(theta), model.parameters())",
        )
    )
    script.add_block("theta = nn.utils.parameters_to_vector(model.parameters()).detach().numpy()")
