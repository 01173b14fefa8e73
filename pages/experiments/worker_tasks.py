"""The functions that a worker process calls to train and score runs.

Their arguments and results hold only engine objects and built-in types, so that a worker imports
neither the app nor pandas. `RunConfig.build_task` binds the arguments, and
`RunResult.from_task_output` reads the output.
"""

import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from engine.arrays import Array
from engine.objective import Objective
from engine.run import Run

# `(records, runs)` arrays by `DataSplit` value, because unpickling the enum would import pandas.
type Losses = dict[str, Array]
# The run, its losses, and the losses of `Run.before_going_back` if early stopping was on.
type TaskOutput = tuple[Run, Losses, Losses | None]
type TrainingTask = Callable[[Callable[[float], None]], TaskOutput]


def run_tasks(tasks: Sequence[TrainingTask], progress: Callable[[float], None]) -> list[TaskOutput]:
    """Run `tasks` in order, and report the completed fraction of all of them to `progress`."""
    outputs: list[TaskOutput] = []
    for task in tasks:
        output = task(lambda fraction: progress((len(outputs) + fraction) / len(tasks)))
        outputs.append(output)
    return outputs


def limit_processor_time[T](
    task: Callable[[Callable[[float], None]], T],
    max_seconds: float,
    progress: Callable[[float], None],
) -> T:
    """Run `task`. Raise `TimeoutError` after `max_seconds` of processor time, whatever the load."""
    deadline = time.thread_time() + max_seconds

    def check_deadline(fraction: float) -> None:
        if time.thread_time() > deadline:
            raise TimeoutError
        progress(fraction)

    return task(check_deadline)


def train_and_score(
    train: Callable[..., Run],
    objectives: Mapping[str, Objective | None],
    loss_unit: float,
    progress: Callable[[float], None],
) -> TaskOutput:
    """Call `train`, and compute the loss of every record on each of `objectives`.

    An objective of None stands for the losses that training recorded. All losses are multiplied by
    `loss_unit`. The run before early stopping is not scored on the test set.
    """
    run = train(progress=progress)
    losses = _compute_losses(run, objectives, loss_unit)
    if not run.before_going_back:
        return run, losses, None
    monitored = {split: objective for split, objective in objectives.items() if split != "test"}
    return run, losses, _compute_losses(run.before_going_back, monitored, loss_unit)


@np.errstate(all="ignore")
def _compute_losses(
    run: Run, objectives: Mapping[str, Objective | None], loss_unit: float
) -> Losses:
    def evaluate_records(objective: Objective | None) -> Array:
        if objective is None:
            return run.losses
        return objective.loss(run.params.reshape(-1, objective.n_params)).reshape(run.losses.shape)

    return {
        split: evaluate_records(objective).astype(float) * loss_unit
        for split, objective in objectives.items()
    }
