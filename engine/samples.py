"""One network on several samples of data at once: each run of the stack has its own."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array
from .problem import Problem


class Samples(Problem):
    """Trains run i on `problems[i]`. `x` and `y` are those of the first problem."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        first = problems[0]
        signatures = {
            (problem.network, problem.loss_name, problem.huber_delta, problem.n_rows, problem.dtype)
            for problem in problems
        }
        if len(signatures) > 1:
            raise ValueError("Samples need the same network, loss, precision and number of rows.")
        if first.criterion.is_classification or first.has_running_statistics:
            raise ValueError("Samples need a regression loss, and no batch normalisation.")
        super().__init__(
            first.network, first.x, first.y, first.loss_name, huber_delta=first.huber_delta
        )
        self.problems, self.run_count = problems, len(problems)
        # The passes need no change: a matrix product pairs each run's weights with its own data.
        self._columns = np.stack([problem._columns for problem in problems])
        self.targets = np.stack([problem.targets for problem in problems])

    def loss(self, params: Array) -> Array:
        """Return each row's loss. `params` is one stack, or several concatenated stacks."""
        stacks = np.reshape(params, (-1, self.run_count, self.n_params))
        return np.concatenate([self.loss_and_gradient(stack)[0] for stack in stacks])

    def select_run(self, index: int) -> Problem:
        """Return the problem of run `index`."""
        return self.problems[index]
