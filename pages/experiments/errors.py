"""The exceptions that are shown to the user. Any other exception is a bug, and is logged."""

from collections.abc import Callable

from data import Refusal
from data.dataset import Dataset
from engine.formatting import format_number
from engine.formula import FormulaError
from pages.runtime.config import Cost, get_budget
from pages.runtime.worker_pool import WorkerLostError
from pages.settings.field import SharedSettings, copy_settings
from pages.settings.sources import FEATURES_LABEL

from .topic import Topic

_MAX_REDUCED_COST_FRACTION = 0.8  # a setting is named if its default cuts the cost below this


class OverBudgetError(Exception):
    """A request's estimated or actual cost exceeds the budget."""

    pass


USER_ERRORS = (Refusal, FormulaError, OverBudgetError, WorkerLostError)


def build_budget_error[S: SharedSettings](
    topic: Topic[S],
    settings: S,
    data: Dataset,
    cost: Cost,
    estimate_settings_cost: Callable[[S], Cost],
) -> OverBudgetError:
    """Return an error that states `cost` and names the settings that would reduce it most.

    `estimate_settings_cost` returns the cost of alternative settings.
    """
    schema, budget = topic.schema, get_budget()
    costly_names = [
        name for name, setting in schema.iter_applicable_settings(settings) if setting.costly
    ]
    fractions = {}  # of the budget, with one setting reset to its default
    for name in costly_names:
        default = getattr(schema.defaults, name)
        if getattr(settings, name) != default:
            fractions[name] = estimate_settings_cost(
                schema.resolve_settings(copy_settings(settings, **{name: default}))
            ).compute_budget_fraction(budget)
    suggested_names = [
        name
        for name in fractions
        if fractions[name] < _MAX_REDUCED_COST_FRACTION * cost.compute_budget_fraction(budget)
    ]
    suggested_names.sort(key=fractions.__getitem__)

    if cost.seconds > budget.seconds:
        suggested_names.append(topic.length_setting)
        message = (
            f"This run would need about {format_number(cost.seconds, 2)} seconds, and the limit is "
            f"{format_number(budget.seconds)}."
        )
    else:
        message = (
            f"This run would need about {format_number(cost.megabytes, 2)} MB, and the limit is "
            f"{format_number(budget.megabytes)}."
        )
    labels = [schema.settings[name].label for name in suggested_names]
    if data.x.shape[1] > 2:
        labels.append(FEATURES_LABEL)
    labels = labels or [schema.settings[name].label for name in costly_names]
    label_list = " or ".join(f"“{label}”" for label in dict.fromkeys(labels[:3]))
    return OverBudgetError(f"{message} Lower {label_list}.")
