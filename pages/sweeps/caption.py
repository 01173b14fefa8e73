"""Build the caption that summarises a sweep."""

from statistics import mode

import numpy as np

from engine.formatting import format_number
from pages.settings.field import SharedSettings
from pages.settings.schema import SweepParameter

from .results import TEST_LOSS_KEY, VALIDATION_LOSS_KEY, SweepResult, SweepSummary

# Keyed by `has_lower_unstable_score`. In a near tie, the losses differ only by rounding error.
_SINGLE_BEST_TEMPLATES = {
    False: "**{values}** has the lowest final {quantity}, {loss}.",
    True: "Of the stable values, **{values}** has the lowest final {quantity}, {loss}.",
}
_TIE_TEMPLATES = {
    False: "**{values} tie** for the lowest final {quantity}, {loss}.",
    True: "**{values} tie** for the lowest final {quantity} of the stable values, {loss}.",
}
_NEAR_TIE_TEMPLATE = "**{values} tie**: each has a final {quantity} of at most {loss}."
# Keyed by (`has_multiple_runs`, `StabilityLimit.is_upper`).
_LIMIT_TEMPLATES = {
    (False, True): "In theory, the largest stable value is {limit}.",
    (False, False): "In theory, the smallest stable value is {limit}.",
    (True, True): "In theory, the largest stable value for the main run is {limit}.",
    (True, False): "In theory, the smallest stable value for the main run is {limit}.",
}


def build_sweep_caption[S: SharedSettings](sweep: SweepResult[S], summary: SweepSummary) -> str:
    """Return Markdown that states the best value, any divergence, and the comparison's caveats."""
    if len(sweep.values) == sweep.requested_count == 1:
        return "This range holds only one value. Make it wider."
    sentences = [_describe_best_values(sweep, summary)]
    if _has_varying_evaluation_data(sweep):
        sentences.append("Each value is scored on other points, so its task may just be easier.")
    else:
        sentences += _describe_test_loss(summary)
    sentences += _describe_divergence(sweep, summary)
    sentences += _describe_stability(sweep, summary)
    sentences += _describe_unswept_runs(summary)
    get_sort_key = sweep.parameter.field_type.get_sort_key
    if (
        not get_sort_key(sweep.values[0])
        <= get_sort_key(sweep.current_value)
        <= get_sort_key(sweep.values[-1])
    ):
        sentences.append("The experiment's own value is outside this range.")
    if len(sweep.values) < sweep.requested_count:
        sentences.append(
            f"Only {len(sweep.values)} of {sweep.requested_count} values were run, "
            "to keep the sweep short."
        )
    return " ".join(sentences)


def describe_current_value(parameter: SweepParameter, settings: SharedSettings) -> str:
    """Return the note that a report or advice beside a sweep is for the value of `parameter`."""
    assignment = f"{parameter.label} = {parameter.format_value(settings)}"
    return f"At the experiment's own value, {assignment}:"


def _describe_best_values[S: SharedSettings](sweep: SweepResult[S], summary: SweepSummary) -> str:
    best, quantity = summary.best_entries, summary.format_metric_label(summary.selection_metric)
    if not best:
        return (
            "**No value is stable.**" if summary.unstable_entries else "**Every value diverges.**"
        )
    lowest, highest = (
        format_number(summary.get_score(entry) or 0, 4) for entry in (best[0], best[-1])
    )
    frames = sorted({entry.frame_index for entry in best})
    value_labels = [summary.value_labels[frame] for frame in frames]
    if len(frames) == 1:
        values = f"{sweep.parameter.label} = {value_labels[0]}"
    elif len(frames) == len(sweep.values):
        values = f"All {len(frames)} values"
    elif len(frames) > 2 and frames[-1] - frames[0] + 1 == len(frames):
        values = f"{len(frames)} values from {value_labels[0]} to {value_labels[-1]}"
    else:
        values = f"{len(frames)} values ({'; '.join(value_labels)})"
    if len(frames) > 1 and lowest != highest:
        template, loss = _NEAR_TIE_TEMPLATE, highest
    else:
        templates = _TIE_TEMPLATES if len(frames) > 1 else _SINGLE_BEST_TEMPLATES
        template, loss = templates[summary.has_lower_unstable_score], lowest
    sentence = template.format(values=values, quantity=quantity, loss=loss)
    has_several_swept_runs = len(summary.swept_entries) > len(sweep.values)
    if has_several_swept_runs and len({entry.label for entry in best}) == 1:
        return f"{sentence} That run is **{best[0].label}**."
    return sentence


def _describe_test_loss(summary: SweepSummary) -> list[str]:
    if TEST_LOSS_KEY not in summary.metrics:
        return []
    if VALIDATION_LOSS_KEY not in summary.metrics:
        return ["Do not choose a value by the test set: that is what a validation set is for."]
    best = summary.best_entries
    if len(best) != 1 or (test := best[0].get_metric_value(TEST_LOSS_KEY)) is None:
        return []
    label = summary.format_metric_label(summary.metrics[TEST_LOSS_KEY])
    return [f"Its {label} is {format_number(test, 4)}."]


def _has_varying_evaluation_data[S: SharedSettings](sweep: SweepResult[S]) -> bool:
    """Return whether the evaluation points differ between the values of `sweep`."""
    first, *others = (
        result.data.splits.get(result.data.evaluation_split) for result in sweep.experiment_results
    )
    if first is None:  # the loss is a formula, with no data
        return False
    return not all(
        other and all(map(np.array_equal, first, other, strict=True)) for other in others
    )


def _describe_divergence[S: SharedSettings](
    sweep: SweepResult[S], summary: SweepSummary
) -> list[str]:
    diverged, count = len(summary.diverged_frames), len(sweep.values)
    if not diverged or all(entry.has_diverged for entry in summary.swept_entries):
        return []
    if summary.has_multiple_runs:
        return [f"At {diverged} of the {count} values, a swept run diverges."]
    return [f"The run diverges at {diverged} of the {count} values."]


def _describe_stability[S: SharedSettings](
    sweep: SweepResult[S], summary: SweepSummary
) -> list[str]:
    sentences = []
    if sweep.stability_limit:
        template = _LIMIT_TEMPLATES[summary.has_multiple_runs, sweep.stability_limit.is_upper]
        sentences.append(template.format(limit=format_number(sweep.stability_limit.value, 4)))
    if unstable := len({entry.frame_index for entry in summary.unstable_entries}):
        sentences.append(
            f"At {unstable} of the {len(sweep.values)} values, a run is past its stability limit "
            "but has not diverged, and is not ranked. It needs more steps to diverge, or a start "
            "that is off the minimum in the steepest direction."
        )
    return sentences


def _describe_unswept_runs(summary: SweepSummary) -> list[str]:
    unswept = [entry for entry in summary.entries if not entry.is_swept]
    # A run's label can differ at a value where a swept run equals it.
    labels = {
        mode(
            other.label for other in unswept if other.run_index == entry.run_index
        ): entry.has_diverged
        for entry in unswept
    }
    return [
        f"**{label}** is not swept and diverges, so it is not ranked."
        if diverged
        else f"**{label}** ends the same at every value, and is not ranked."
        for label, diverged in labels.items()
    ]
