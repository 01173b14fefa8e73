"""The rule for class imbalance."""

from ..formatting import format_percent
from ..inspection import compute_confusion_matrices, compute_recalls
from ..objective import unwrap_objective
from ..problem import Problem
from .evidence import RunEvidence
from .finding import Fault, Finding, Remedy

MIN_IMBALANCE_RATIO = 4  # times, by the most common class
MIN_RARE_POINT_COUNT = 3  # points
MAX_RARE_RECALL, MIN_MAJORITY_RECALL = (
    0.5,
    0.9,
)  # the recall of the rare class, and of the common one


def detect_class_imbalance(evidence: RunEvidence) -> Finding | None:
    """Return a finding if a rare class has low recall while the largest class has high recall."""
    problem = unwrap_objective(evidence.context.objective)  # a sample could miss the rare points
    if not isinstance(problem, Problem):
        return None
    if not (problem.criterion.is_classification and problem.class_weights is None):
        return None
    (confusion,) = compute_confusion_matrices(problem, evidence.final_params)
    counts, recalls = confusion.sum(axis=1), compute_recalls(confusion)
    is_rare = (counts >= MIN_RARE_POINT_COUNT) & (MIN_IMBALANCE_RATIO * counts <= counts.max())
    missed_classes = (is_rare & (recalls < MAX_RARE_RECALL)).nonzero()[0]
    if not len(missed_classes) or recalls[counts.argmax()] < MIN_MAJORITY_RECALL:
        return None
    worst_class = missed_classes[recalls[missed_classes].argmin()]
    message = (
        f"One class has only {format_percent(counts[worst_class] / counts.sum())} of the training "
        f"points, and the network finds {format_percent(recalls[worst_class])} of those. Missing "
        "them adds little to the loss, and the accuracy hides it."
    )
    return Finding(Fault.CLASS_IMBALANCE, message, (Remedy(class_weights=True),))
