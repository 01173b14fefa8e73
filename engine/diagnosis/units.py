"""Rules for hidden units: badly normalised, symmetric, dead, saturated, exploding or vanishing."""

import numpy as np

from ..activations import ACTIVATIONS
from ..arrays import Array
from ..formatting import format_number
from ..inspection import (
    SATURATED_SLOPE_FRACTION,
    compute_gradient_rms,
    compute_hidden_values,
    measure_unit_activity,
    trace_example,
)
from .context import DiagnosisContext, draw_row_subset
from .evidence import RunEvidence
from .finding import Fault, Finding, Remedy
from .remedies import (
    MIN_DEEP_LAYER_COUNT,
    build_reinitialise_remedy,
    choose_initialisation,
    widen_layers,
)

SYMMETRY_TOLERANCE = 1e-5
MAX_FITTED_LOSS_FRACTION = 0.01  # of the loss scale
MIN_DEAD_FRACTION = 0.25  # of a layer
MAX_ACTIVE_UNIT_COUNT = 8  # units; with more, dead units do not limit a layer
MIN_DISPLACEMENT = 0.5  # how far a parameter has moved, or would have on a slope of 1
MIN_SATURATED_FRACTION = 0.6  # of all units on all points
MAX_GRADIENT_RATIO = 0.01  # of the gradient at the output
MAX_RELATIVE_DISPLACEMENT = 0.5  # of the first layer's starting weights
MIN_ACTIVATION_GROWTH = 1000  # from the first hidden layer to the last
TRACED_ROWS = 3
MIN_NORMALISED_BATCH_SIZE = 8


def _format_layer_name(evidence: RunEvidence, index: int) -> str:
    return (
        f"hidden layer {index + 1}"
        if len(evidence.context.network.hidden) > 1
        else "the hidden layer"
    )


def detect_small_batches(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the fit is poor, and batch normalisation has very few examples."""
    if not (
        evidence.context.problem.has_running_statistics
        and evidence.batch_size < min(MIN_NORMALISED_BATCH_SIZE, evidence.context.objective.n_rows)
        and evidence.is_poor
    ):
        return None
    message = (
        f"Batch normalisation takes each unit's mean and variance from only {evidence.batch_size} "
        "examples, so an example's output depends on the others in its batch. The "
        f"{evidence.loss_name} ends at {evidence.format_recorded_loss(-1)}."
    )
    return Finding(Fault.BATCH_TOO_SMALL, message, (Remedy(normalisation="layer"),))


def detect_symmetric_start(evidence: RunEvidence) -> Finding | None:
    """Return a finding if all units of a hidden layer have equal initial and final weights."""
    if (
        evidence.losses[-1] < MAX_FITTED_LOSS_FRACTION * evidence.loss_scale
        or not evidence.last_step
    ):
        return None
    for index, param_indices in enumerate(evidence.context.network.layer_indices[:-1]):
        units = np.array(
            [evidence.initial_params[param_indices], evidence.final_params[param_indices]]
        )
        if (
            len(param_indices) > 1
            and np.ptp(units, axis=1).max() <= SYMMETRY_TOLERANCE * np.abs(units).max()
        ):
            message = (
                f"All {len(param_indices)} units of {_format_layer_name(evidence, index)} started "
                "with the same weights, so they get the same updates and stay alike. They can do "
                f"no more than one unit, and the {evidence.loss_name} ends at "
                f"{evidence.format_recorded_loss(-1)}."
            )
            return Finding(
                Fault.SYMMETRIC_START,
                message,
                (build_reinitialise_remedy(evidence.context.network),),
            )
    return None


def detect_dead_units(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the fit is poor, and dead ReLU units leave a layer too narrow."""
    network, x = evidence.context.network, evidence.context.problem.x
    if (
        not (ACTIVATIONS[network.activation].can_die and evidence.is_poor)
        or evidence.has_collapsed_weights
    ):
        return None
    layers = [layer.dead[0] for layer in measure_unit_activity(network, evidence.final_params, x)]
    mostly_dead = [
        index
        for index, dead in enumerate(layers)
        if dead.mean() >= MIN_DEAD_FRACTION and np.count_nonzero(~dead) <= MAX_ACTIVE_UNIT_COUNT
    ]
    if not mostly_dead:
        return None
    index = max(mostly_dead, key=lambda index: layers[index].mean())
    dead = layers[index]
    if (
        evidence.has_learning_rate
        and max(evidence.max_displacement, evidence.learning_rate * evidence.last_step)
        < MIN_DISPLACEMENT
        and not dead.all()
    ):
        return None  # the active units have barely been trained
    layer, points = _format_layer_name(evidence, index), f"{len(x):,} points"
    if evidence.context.is_sampled:
        points = f"{len(x):,} points checked"
    if dead.sum() == 1:
        cause = (
            f"1 of the {len(dead)} ReLU units in {layer} is dead: zero on all {points}, so it gets "
            "no gradient."
        )
    else:
        cause = (
            f"{dead.sum()} of the {len(dead)} ReLU units in {layer} are dead: zero on all "
            f"{points}, so they get no gradient."
        )
    message = f"{cause} The {evidence.loss_name} ends at {evidence.format_recorded_loss(-1)}."
    remedy = Remedy(hidden=widen_layers(network.hidden), activation="leaky_relu")
    return Finding(Fault.DEAD_UNITS, message, (remedy,))


def _measure_saturated_fraction(context: DiagnosisContext, params: Array) -> float:
    """Return the fraction of hidden activations that are saturated, over all units and points."""
    activation = ACTIVATIONS[context.network.activation]
    values = np.concatenate(
        context.network.compute_layer_outputs(params, context.problem.x)[:-1], axis=1
    )
    slopes = np.empty_like(values)
    activation.slope(values, values, out=slopes)  # these slopes follow from a alone, so z is unused
    return float(
        np.mean(slopes < SATURATED_SLOPE_FRACTION * activation.evaluate_with_slope(np.zeros(1))[1])
    )


def detect_saturated_units(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the fit is poor, and most units start and end saturated."""
    activation = ACTIVATIONS[evidence.context.network.activation]
    if not (
        activation.can_saturate
        and evidence.is_poor
        and _measure_saturated_fraction(evidence.context, evidence.initial_params)
        > MIN_SATURATED_FRACTION
    ):
        return None
    if (
        fraction := _measure_saturated_fraction(evidence.context, evidence.final_params)
    ) <= MIN_SATURATED_FRACTION:
        return None
    message = (
        f"The {activation.label} units started saturated, and are still saturated {fraction:.0%} "
        f"of the time, where almost no gradient gets through. The {evidence.loss_name} ends at "
        f"{evidence.format_recorded_loss(-1)}."
    )
    return Finding(
        Fault.SATURATED_UNITS, message, (build_reinitialise_remedy(evidence.context.network),)
    )


def detect_exploding_gradients(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the fit is poor, and the activations start by growing with depth."""
    network, params = evidence.context.network, evidence.initial_params
    if len(network.hidden) < MIN_DEEP_LAYER_COUNT or not evidence.is_poor:
        return None
    first, *_, last, _ = (
        float(outputs.std())
        for outputs in network.compute_layer_outputs(params, evidence.context.problem.x)
    )
    if not last > MIN_ACTIVATION_GROWTH * first:
        return None
    message = (
        f"At the start, the activations' spread grows from {format_number(first, 2)} in the first "
        f"hidden layer to {format_number(last, 2)} in the last, and the gradient grows with it. "
        f"The {evidence.loss_name} ends at {evidence.format_recorded_loss(-1)}."
    )
    remedies = build_reinitialise_remedy(network), Remedy(normalisation="batch")
    return Finding(Fault.EXPLODING_GRADIENTS, message, remedies)


def _measure_gradient_ratio(context: DiagnosisContext, params: Array) -> float:
    """Return the norm of ∂loss/∂z at the first layer over its norm at the output layer."""
    rows = draw_row_subset(context.problem.n_rows, TRACED_ROWS)
    if not context.network.is_plain:  # compare the first hidden layer with the last instead
        layers = compute_hidden_values(context.problem, params)
        return float(np.linalg.norm(layers[0][1]) / np.linalg.norm(layers[-1][1]))
    traces = [trace_example(context.problem, params, row)[1] for row in rows]
    first, last = (np.linalg.norm([layers[i].delta for layers in traces]) for i in (0, -1))
    return float(first / last)


def detect_vanishing_gradients(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the fit is poor, and almost no gradient reaches the first layer."""
    network = evidence.context.network
    if len(network.hidden) < 2 or not evidence.is_poor:
        return None
    first = network.layer_indices[0]
    if np.linalg.norm(
        (evidence.final_params - evidence.initial_params)[first]
    ) > MAX_RELATIVE_DISPLACEMENT * np.linalg.norm(evidence.initial_params[first]):
        return None
    fraction = _measure_gradient_ratio(evidence.context, evidence.final_params)
    if not (
        0 < fraction < MAX_GRADIENT_RATIO
        and _measure_gradient_ratio(evidence.context, evidence.initial_params) < MAX_GRADIENT_RATIO
    ):
        return None
    # The message quotes the weights' gradients, since those are what the app plots by layer.
    first_size, *_, last_size = compute_gradient_rms(
        evidence.context.problem, evidence.initial_params[None]
    )[0]
    subject = "the first layer" if first_size < last_size / 10 else "the network"
    message = (
        f"At the start, the gradient's size is {format_number(last_size, 2)} in the last layer and "
        f"{format_number(first_size, 2)} in the first, so {subject} hardly learns. The "
        f"{evidence.loss_name} ends at {evidence.format_recorded_loss(-1)}."
    )
    # A sigmoid's slope is at most ¼, so no initialisation fixes a deep sigmoid network.
    activation = "leaky_relu" if network.activation == "sigmoid" else None
    start = choose_initialisation(network.hidden, activation or network.activation)
    remedy = Remedy(hidden=widen_layers(network.hidden), activation=activation, start=start)
    if network.normalisation or len(network.hidden) < MIN_DEEP_LAYER_COUNT:
        return Finding(Fault.VANISHING_GRADIENTS, message, (remedy,))
    return Finding(Fault.VANISHING_GRADIENTS, message, (remedy, Remedy(normalisation="batch")))
