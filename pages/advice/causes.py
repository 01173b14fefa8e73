"""Choose the finding to report, from the rules' finding and the results of the candidates."""

from collections.abc import Sequence
from dataclasses import asdict

from engine.diagnosis import Fault, Finding, Remedy
from pages.settings.field import SettingChanges

from .run_selection import DiagnosedRun

# The fields of the engine's `Remedy` whose settings have another name.
_SETTING_BY_REMEDY_FIELD = {
    "rate": "learning_rate",
    "hidden": "hidden_sizes",
    "start": "initialisation",
}

_RATE = frozenset({"learning_rate", "learning_rate_changes"})
_LENGTH = frozenset({"steps", "epochs", "patience"})
_INITIALISATION = frozenset({"initialisation", "init_scale", "initial_values"})
_REGULARISATION = frozenset({"l1", "l2", "dropout"})

# The settings that each fault is attributed to. Underfitting takes them from its remedy.
_BLAMED_SETTINGS: dict[Fault, frozenset[str]] = {
    Fault.UNDEFINED_LOSS: frozenset({"point"}),
    Fault.UNDEFINED_GRADIENT: frozenset({"point"}),
    Fault.UNSCALED_FEATURES: frozenset({"standardise"}),
    Fault.UNSCALED_TARGET: frozenset({"standardise"}),
    Fault.RATE_TOO_HIGH: _RATE,
    Fault.SYMMETRIC_START: _INITIALISATION,
    Fault.SATURATED_UNITS: _INITIALISATION,
    Fault.BATCH_TOO_SMALL: frozenset({"normalisation", "batch_size"}),
    Fault.EXPLODING_GRADIENTS: _INITIALISATION | {"normalisation"},
    Fault.VANISHING_GRADIENTS: _INITIALISATION
    | {"hidden_sizes", "activation", "normalisation", "residual"},
    Fault.DEAD_UNITS: frozenset({"hidden_sizes", "activation"}),
    Fault.OVERFITTING: _REGULARISATION | _LENGTH | {"hidden_sizes"},
    Fault.CLASS_IMBALANCE: frozenset({"class_weights"}),
    Fault.RATE_TOO_LOW: _RATE,
    Fault.NOISE_FLOOR: _RATE | {"schedule", "batch_size"},
    Fault.TOO_FEW_STEPS: _LENGTH,
}

# The rules infer these from the end of the run alone, so a successful fix overrides them.
_TENTATIVE_FAULTS = (Fault.RATE_TOO_HIGH, Fault.RATE_TOO_LOW, Fault.NOISE_FLOOR, Fault.STUCK)
_MIN_UNCONFIRMED_GAP = 0.4  # with no rule and no fix as evidence; noise can explain a smaller gap
_MIN_GUESSING_RATIO = 0.9  # training loss / guessing loss, of a run that has learned nothing


def _create_finding(fault: Fault, message: str) -> Finding:
    return Finding(fault, message, ())


_RATE_TOO_LOW = _create_finding(
    Fault.RATE_TOO_LOW,
    "The steps are too short to reach the minimum in time. A higher learning rate does better.",
)
_RATE_TOO_HIGH = _create_finding(
    Fault.RATE_TOO_HIGH,
    "The steps are too long for this problem. A lower learning rate does better.",
)
_TOO_FEW_STEPS = _create_finding(
    Fault.TOO_FEW_STEPS, "The run ended before it had converged. It needs more steps."
)
_OVERFITTING = _create_finding(
    Fault.OVERFITTING, "The run does far worse on unseen points than on its training points."
)
_STOPPED_EARLY = _create_finding(
    Fault.OVERFITTING,
    "Further training lowered the training loss but not the validation loss, so early stopping "
    "went back to the lowest validation loss.",
)
_MAX_ROLLBACK_RATIO = 0.8  # of the training loss before going back to that after it
_STUCK = _create_finding(Fault.STUCK, "The run ends with much still to learn.")
_NO_PATTERN = _create_finding(
    Fault.NO_PATTERN,
    "The model does little or no better than guessing, even on its training points. The data may "
    "have no pattern that this model can learn.",
)
_LINEAR_MODEL = _create_finding(
    Fault.UNDERFITTING, "A linear model cannot follow this data. A hidden layer does better."
)
# The cause that is shown when a change of this setting alone fixes the run.
_FINDING_BY_SETTING = {
    "standardise": _create_finding(
        Fault.UNSCALED_FEATURES,
        "The sizes of the columns slow it down. Standardised, it does better.",
    ),
    "hidden_sizes": _create_finding(
        Fault.UNDERFITTING, "This network is too small for the data. More units do better."
    ),
    "dropout": _create_finding(
        Fault.UNDERFITTING, "Dropout switches off too many units. With less, it does better."
    ),
    "l1": _create_finding(
        Fault.UNDERFITTING, "The L1 regularisation is too strong. With less, it does better."
    ),
    "l2": _create_finding(
        Fault.UNDERFITTING, "The L2 regularisation is too strong. With less, it does better."
    ),
    "patience": _create_finding(
        Fault.TOO_FEW_STEPS,
        "Early stopping ended the run too soon. With a larger patience, it does better.",
    ),
    "point": _create_finding(
        Fault.STUCK, "The run ends above the lowest point. From another start, it gets lower."
    ),
    "initialisation": _create_finding(
        Fault.STUCK, "The run ends with much still to learn. Another initialisation does better."
    ),
    "normalisation": _create_finding(
        Fault.STUCK, "The run ends with much still to learn. With normalisation, it does better."
    ),
    "residual": _create_finding(
        Fault.STUCK,
        "The run ends with much still to learn. With residual connections, it does better.",
    ),
    "max_gradient_norm": _create_finding(
        Fault.STUCK, "The run ends with much still to learn. With clipping, it does better."
    ),
    "optimizer": _create_finding(
        Fault.STUCK, "The run ends with much still to learn. Another optimizer does better."
    ),
}


def convert_remedy(remedy: Remedy) -> SettingChanges:
    """Return the fields of `remedy` that are set, under the names that settings have."""
    return {
        _SETTING_BY_REMEDY_FIELD.get(name, name): value
        for name, value in asdict(remedy).items()
        if value is not None
    }


def get_remedy_changes(finding: Finding) -> SettingChanges:
    """Return the changes of the finding's first remedy, or an empty mapping."""
    return convert_remedy(finding.remedies[0]) if finding.remedies else {}


def get_blamed_settings(finding: Finding) -> frozenset[str]:
    """Return the names, as `convert_remedy` has them, of the settings that `finding` is about."""
    if finding == _LINEAR_MODEL:
        return frozenset({"hidden_sizes"})
    for name, inferred_finding in _FINDING_BY_SETTING.items():
        if finding == inferred_finding:
            return _INITIALISATION if name == "initialisation" else frozenset({name})
    if finding.name == Fault.STUCK and finding.remedies:
        return _INITIALISATION | (get_remedy_changes(finding).keys() - _RATE)
    return _BLAMED_SETTINGS.get(finding.name) or frozenset(get_remedy_changes(finding))


def select_cause(diagnosed_run: DiagnosedRun, changes: SettingChanges) -> Finding:
    """Return the rules' finding, unless the successful `changes` show another cause."""
    finding = diagnosed_run.finding
    if diagnosed_run.is_overfitting:
        return finding or _OVERFITTING
    inferred_finding = _infer_cause(diagnosed_run, changes)
    if finding is None:
        return inferred_finding or _STUCK
    is_confirmed = bool(changes.keys() & get_blamed_settings(finding))
    if finding.name == Fault.UNDERFITTING:
        return finding if is_confirmed else inferred_finding or _STUCK
    if inferred_finding and (
        changes.keys() <= _REGULARISATION or inferred_finding == _LINEAR_MODEL
    ):
        return inferred_finding
    is_certain = (
        finding.name not in _TENTATIVE_FAULTS
        or diagnosed_run.result.diverging_mask.any()
        or diagnosed_run.has_known_minimum
    )
    reduces_noise = finding.name == Fault.NOISE_FLOOR and inferred_finding == _RATE_TOO_HIGH
    if (
        is_certain
        or reduces_noise
        or inferred_finding is None
        or inferred_finding.name in (finding.name, Fault.STUCK)
    ):
        return finding
    return inferred_finding


def _infer_cause(diagnosed_run: DiagnosedRun, changes: SettingChanges) -> Finding | None:
    """Return the cause that a change of one setting shows, or None if several were changed."""
    if "hidden_sizes" in changes and diagnosed_run.is_linear_model:
        return _LINEAR_MODEL
    names = changes.keys() - _RATE - {"steps", "epochs"}
    if len(names) > 1:
        return _FINDING_BY_SETTING["initialisation"] if names <= _INITIALISATION else None
    if names:
        return _FINDING_BY_SETTING.get(names.pop())
    if "learning_rate" not in changes:
        return _TOO_FEW_STEPS
    return (
        _RATE_TOO_LOW
        if changes["learning_rate"] > diagnosed_run.evidence.learning_rate
        else _RATE_TOO_HIGH
    )


def select_cause_without_fix(
    diagnosed_run: DiagnosedRun, failed_changes: Sequence[SettingChanges]
) -> Finding | None:
    """Return the finding after all of `failed_changes`, or None if the errors may be only noise."""
    finding, evidence = diagnosed_run.finding, diagnosed_run.evidence
    is_refuted = (
        finding is not None
        and finding.name == Fault.RATE_TOO_LOW
        and any(
            changes.get("learning_rate", 0) > evidence.learning_rate for changes in failed_changes
        )
    )
    if _was_rolled_back(diagnosed_run) and (not finding or finding.name == Fault.STUCK):
        return _STOPPED_EARLY
    if finding and not is_refuted:
        return finding
    if (
        diagnosed_run.is_overfitting
        and diagnosed_run.has_low_training_error
        and diagnosed_run.overfitting_gap > _MIN_UNCONFIRMED_GAP
    ):
        return _OVERFITTING
    if diagnosed_run.has_known_minimum or evidence.is_poor:
        return _STUCK
    is_guessing = (
        evidence.context.loss(evidence.final_params)[0] > _MIN_GUESSING_RATIO * evidence.loss_scale
    )
    return _NO_PATTERN if is_guessing else None


def _was_rolled_back(diagnosed_run: DiagnosedRun) -> bool:
    """Return whether early stopping discarded a large fall in the training loss."""
    result = diagnosed_run.result
    if not result.before_rollback:
        return False
    return bool((result.before_rollback.losses[-1] < _MAX_ROLLBACK_RATIO * result.losses[-1]).all())


def get_opposite_faults(diagnosed_run: DiagnosedRun, changes: SettingChanges) -> set[Fault]:
    """Return the faults whose remedy would undo `changes`."""
    cause = select_cause(diagnosed_run, changes).name
    faults = set()
    if "learning_rate" in changes and "optimizer" not in changes:
        is_raised = changes["learning_rate"] > diagnosed_run.evidence.learning_rate
        faults.add(Fault.RATE_TOO_HIGH if is_raised else Fault.RATE_TOO_LOW)
    if cause == Fault.RATE_TOO_LOW:
        faults.add(Fault.RATE_TOO_HIGH)
    elif cause == Fault.RATE_TOO_HIGH:
        faults.add(Fault.RATE_TOO_LOW)
    elif cause == Fault.OVERFITTING:
        faults.add(Fault.UNDERFITTING)
    elif cause in (Fault.UNDERFITTING, Fault.TOO_FEW_STEPS):
        faults.add(Fault.OVERFITTING)
    return faults
