"""Predict the final loss that an exported script prints, without running the script."""

from dataclasses import replace
from functools import partial

from pages.experiments import pipeline
from pages.experiments.cost_estimation import estimate_cost
from pages.experiments.requests import ExperimentRequest
from pages.experiments.results import RunResult
from pages.experiments.rounding import amplifies_rounding_errors
from pages.runtime.cache import CACHE
from pages.settings.field import SharedSettings


def get_script_final_loss(result: RunResult) -> float:
    """Return the final loss that the script prints, unless the run `amplifies_rounding_errors`.

    It is the first seed's training loss, in displayed units and without regularisation.
    """
    return float(result.losses[-1, 0])


def is_sensitive_to_rounding[S: SharedSettings](request: ExperimentRequest[S], index: int) -> bool:
    """Return whether the run at `index` amplifies rounding errors. A cache miss retrains it."""

    def check_rounding_sensitivity() -> bool:
        result = pipeline.get_experiment_result(request).run_results[index]
        single_seed_config = replace(result.config, model=replace(result.model, seed_count=1))
        task = partial(
            amplifies_rounding_errors,
            result.config.bind_train(),
            result.model.loss_unit,
            result.run.final_params[0],
        )
        return pipeline.run_with_time_limit([task], estimate_cost([single_seed_config]))[0]

    return CACHE.get_or_compute(
        ("magnifies rounding", request.cache_key, index), check_rounding_sensitivity
    )
