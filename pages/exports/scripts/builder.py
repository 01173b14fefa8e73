"""The parts that NumPy and PyTorch scripts share: layout, embedded data and the training loop."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill, indent
from typing import Any

import numpy as np

from data.dataset import Dataset
from engine.batches import SAMPLINGS, Batches
from engine.objective import GRADIENT_EDITS, EditedGradient
from engine.optimizers import Combined, FixedRate, GradientDescent, Restarting, Search
from engine.optimizers.schedules import Schedule
from engine.scaling import Scaling
from pages.experiments.results import RunResult

from .definitions import extract_function_source

MAX_INLINE_DATA_LINE_COUNT = 12  # longer data is placed at the end of the script


def join_lines(*parts: object) -> str:
    """Join the strings in `parts` with newlines. `condition and "text"` makes a line optional."""
    return "\n".join(part for part in parts if isinstance(part, str))


def format_block(header: str, *body: object) -> str:
    """Return `header`, followed by `body` indented by one level."""
    return f"{header}\n{indent(join_lines(*body), '    ')}"


@dataclass
class ScriptBuilder:
    """Accumulates the sections of a script, and assembles them in `build_source`."""

    title: str
    imports: set[str] = field(default_factory=lambda: {"import numpy as np"})
    constants: list[str] = field(default_factory=list)
    helper_definitions: list[str] = field(default_factory=list)  # functions that need no data
    body_blocks: list[str] = field(default_factory=list)  # the experiment itself
    data_code: str = ""
    data_names: tuple[str, ...] = ()

    def add_block(self, *parts: object) -> None:
        """Append a paragraph of code to the body, joining `parts` with `join_lines`."""
        self.body_blocks.append(join_lines(*parts))

    def build_engine_call(
        self,
        function: Callable[..., Any],
        *arguments: str,
        options: Mapping[str, Any] | None = None,
    ) -> str:
        """Return code that calls the engine's `function`, and add its source to the script."""
        source = extract_function_source(function)
        self.imports |= source.imports
        self.helper_definitions += [
            definition
            for definition in source.definitions
            if definition not in self.helper_definitions
        ]
        keywords = (f"{name}={value}" for name, value in (options or {}).items())
        return f"{function.__name__}({', '.join([*arguments, *keywords])})"

    def build_source(self) -> str:
        """Return the script. If the data is long, it follows the body, which becomes `main`."""
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        head = f'"""{self.title}\n\nExported from Descent Lab.\n"""', join_lines(*imports)
        top = "\n\n".join([*head, join_lines(*self.constants)]).rstrip()
        body = "\n\n".join(filter(None, self.body_blocks))
        if self.data_code.count("\n") < MAX_INLINE_DATA_LINE_COUNT:
            rest = ["\n\n".join(filter(None, [self.data_code, body]))]
        else:
            call = f"main({', '.join(self.data_names)})"
            rest = [format_block(f"def {call}:", body), self.data_code, call]
        return "\n\n\n".join([top, *self.helper_definitions, *rest]) + "\n"


MAX_LITERAL_COUNT = 2000  # numbers in one array; a larger one is embedded as Base64
MAX_LINE_LENGTH = 96


def embed_arrays(script: ScriptBuilder, data: Dataset, **arrays: np.ndarray) -> None:
    """Define each of `arrays` in `script`, under a comment with the column and class names."""
    script.data_names = tuple(arrays)
    script.data_code = join_lines(
        _format_names_comment("Columns of x", data.feature_names),
        _format_names_comment("y", [data.target_name]),
        data.class_names and _format_names_comment("Classes, from 0", data.class_names),
        *(f"{name} = {_format_array(script, values)}" for name, values in arrays.items()),
    )


def _format_names_comment(title: str, names: Sequence[str]) -> str:
    # Names are user input. `repr` escapes everything that could end the comment.
    return f"# {title}: {', '.join(repr(str(name)) for name in names)}"


def _format_array(script: ScriptBuilder, values: np.ndarray) -> str:
    if values.size <= MAX_LITERAL_COUNT:
        return format_array_literal(values)
    script.imports.add("from base64 import b64decode")
    dtype = "<f8" if values.dtype.kind == "f" else "<i8"
    encoded = base64.encodebytes(values.astype(dtype).tobytes()).decode()
    return f'np.frombuffer(b64decode("""\n{encoded}"""), "{dtype}").reshape{values.shape}'


def format_array_literal(values: np.ndarray) -> str:
    """Return an `np.array([...])` expression for `values`, wrapped at `MAX_LINE_LENGTH`."""
    items = list(map(repr, values.tolist()))
    joined = ", ".join(items)
    if len(joined) < MAX_LINE_LENGTH - 24:
        return f"np.array([{joined}])"
    rows = [joined] if values.ndim == 1 else items
    wrapped = (
        fill(f"{row},", MAX_LINE_LENGTH, initial_indent="    ", subsequent_indent="    ")
        for row in rows
    )
    return join_lines("np.array([", *wrapped, "])")


def build_scaling_code(name: str, values: np.ndarray, scaling: Scaling) -> str:
    """Return code that sets `<name>_mean` and `<name>_spread` to those of `scaling`."""
    if np.allclose(scaling.spread, values.std(axis=0), rtol=1e-12, atol=0):
        mean, spread = f"{name}.mean(axis=0)", f"{name}.std(axis=0)"
        if np.array_equal(scaling.mean, values.mean(axis=0)):
            return f"{name}_mean, {name}_spread = {mean}, {spread}"
    return join_lines(
        "# A constant column has no spread, and a model without biases cannot undo a shift.",
        f"{name}_mean = {format_array_literal(np.atleast_1d(scaling.mean))}",
        f"{name}_spread = {format_array_literal(np.atleast_1d(scaling.spread))}",
    )


LOSS_PRINT_COUNT = 10


def create_script_builder(subject: str, result: RunResult) -> ScriptBuilder:
    """Return a builder whose title begins with `subject`, and that defines STEPS for `result`."""
    config, run = result.config, result.run
    steps, note = config.step_count, ""
    # A search needs its true limit, since Nelder-Mead's last step is unlike the others.
    if run.diverged[0] and not isinstance(config.optimizer, Search):
        steps, note = run.stop_steps[0], f"  # of {config.step_count}: the run diverges here"
    elif config.steps_per_epoch > 1:
        note = f"  # {steps // config.steps_per_epoch} epochs of {config.steps_per_epoch} batches"
    return ScriptBuilder(
        f"{subject}: {config.optimizer.label}.", constants=[f"STEPS = {steps}{note}"]
    )


def add_schedule(script: ScriptBuilder, optimizer: FixedRate) -> None:
    """Define `decay`, if the optimizer has a schedule."""
    if schedule := optimizer.schedule:
        docstring = '"""What the learning rate is multiplied by, after so many steps."""'
        factor = _build_decay_expression(script, schedule, "step")
        script.helper_definitions.append(
            format_block("def decay(step):", docstring, f"return {factor}")
        )


def _build_decay_expression(script: ScriptBuilder, schedule: Schedule, step: str) -> str:
    """Return code for the factor by which `schedule` scales the learning rate at `step`."""
    if isinstance(schedule, Combined):
        return " * ".join(_build_decay_expression(script, part, step) for part in schedule.parts)
    if isinstance(schedule, Restarting):
        return _build_decay_expression(script, schedule.schedule, f"{step} % {schedule.every}")
    return script.build_engine_call(type(schedule).rule, step, options=vars(schedule))


def build_update_code(script: ScriptBuilder, optimizer: FixedRate) -> str:
    """Return code that updates `theta` at step `t`, given the gradient `g`."""
    rate = "RATE * decay(t - 1)" if optimizer.schedule else "RATE"
    if type(optimizer) is GradientDescent:  # simpler without a call to the rule
        return f"theta = theta - {rate} * g"
    direction = script.build_engine_call(
        type(optimizer).rule, "g", "theta", "state", "t", options=optimizer.options
    )
    script.add_block("state = {}  # what the rule carries from one step to the next")
    return join_lines(f"d, state = {direction}", f"theta = theta - {rate} * d")


def build_gradient_edit_code(script: ScriptBuilder, objective: EditedGradient) -> str:
    """Return code that applies the edit of `objective` to the gradient `g`."""
    edit = GRADIENT_EDITS[objective.edit]
    if edit.takes_amount:
        script.constants.append(f"AMOUNT = {objective.amount}")
    if edit.is_random:
        script.helper_definitions.append(
            format_block(
                "def noise(theta):",
                '"""Draws from N(0, 1), seeded by the position so that a step can be repeated."""',
                f"seed = [{objective.seed}, *theta.astype(np.float32).view(np.uint32)]",
                "return np.random.default_rng(seed).normal(size=len(theta))",
            )
        )
    return f"g = {edit.code}  # {edit.label.lower()}"


def add_training_loop(script: ScriptBuilder, result: RunResult, *body: object, loss: str) -> None:
    """Add a loop that runs `body` at each step `t`, with any batch in `rows`, and prints `loss`."""
    header = "for t in range(1, STEPS + 1):"
    if batches := result.config.batches:
        _add_batch_generator_code(script, batches)
        header = "for t, rows in zip(range(1, STEPS + 1), batches(len(y))):"
    script.add_block(format_block(header, *body, build_loss_print_code(result, loss)))


def build_loss_print_code(result: RunResult, loss: str) -> str:
    """Return code that prints `loss` at step `t`, about `LOSS_PRINT_COUNT` times in the run."""
    line = f'print(f"step {{t}}: loss {{{loss}:.6g}}")'
    interval = result.run.stop_steps[0] // LOSS_PRINT_COUNT
    return format_block(f"if t % {interval} == 0:", line) if interval > 1 else line


def _add_batch_generator_code(script: ScriptBuilder, batches: Batches) -> None:
    sampling = SAMPLINGS[batches.sampling]
    draw = script.build_engine_call(sampling.draw_epoch, "rng", "n", "BATCH_SIZE")
    script.constants.append(f"BATCH_SIZE = {batches.size}")
    script.helper_definitions.append(
        format_block(
            "def batches(n):",
            f'"""Row numbers, batch after batch. {sampling.label}."""',
            f"rng = np.random.default_rng({batches.seed})",
            format_block("while True:", f"yield from {draw}"),
        )
    )


def add_search_loop(
    script: ScriptBuilder,
    result: RunResult,
    optimizer: Search,
    objective: str,
    *step_code: str,
    loss: str,
) -> None:
    """Add a loop that updates `theta` with `optimizer`, runs `step_code` and prints `loss`.

    `objective` is the body of the function that it minimises.
    """
    algorithm = type(optimizer).algorithm
    iterates = script.build_engine_call(
        algorithm, "objective", "theta", "STEPS", options=optimizer.options
    )
    script.helper_definitions.append(
        "evaluations = 0  # how often the search has called the objective"
    )
    script.add_block(
        format_block("def objective(theta):", "global evaluations", "evaluations += 1", objective)
    )
    script.add_block(
        f"iterates = {iterates}",
        format_block(
            "for t, (theta, _, _, stop) in enumerate(iterates):",
            *step_code,
            build_loss_print_code(result, loss),
            format_block(f"if {' or '.join(_build_stop_conditions(script, result))}:", "break"),
        ),
        'print("steps:", t)',
        'print("evaluations:", evaluations)',
    )


def _build_stop_conditions(script: ScriptBuilder, result: RunResult) -> list[str]:
    conditions = ["stop"]
    if budget := result.config.max_evaluations:
        script.constants.append(f"MAX_EVALUATIONS = {budget}")
        conditions.append(
            "(t > 0 and evaluations >= MAX_EVALUATIONS)"
        )  # `train` takes a first step
    if result.run.diverged[0]:
        script.constants.append(f"LAST_STEP = {result.run.stop_steps[0]}  # the run diverges here")
        conditions.append("t == LAST_STEP")
    return conditions
