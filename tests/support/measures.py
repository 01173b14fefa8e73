"""Measurements of a run that the tests of several topics share."""

import numpy as np

from engine.inspection import count_inactive_units


def get_parameter_path(result):
    """Return the first seed's parameters at each record, with axes of length 1 removed."""
    return result.run.params[:, 0].squeeze()


def compute_final_scores(experiment):
    """Return each run's final evaluation loss, as a median over seeds."""
    return [np.median(result.evaluation_losses[-1]) for result in experiment.run_results]


def compute_mean_inactive_units(result, record=-1):
    """Return the number of dead or saturated units at `record`, as a mean over seeds."""
    problem = result.model.problem
    dead, saturated = count_inactive_units(problem.network, result.run.params[record], problem.x)
    return (dead + saturated).mean()
