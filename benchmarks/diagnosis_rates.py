"""The accuracy and false positive rate of the diagnosis, and the success rate of its fixes.

Run it as `python -m benchmarks.diagnosis_rates`. docs/diagnosis.md has the method and the results.
"""

import argparse
from collections import Counter
from collections.abc import Iterable
from importlib import import_module

from tests.support.diagnosis_families.evaluation import DiagnosisEvaluation, evaluate_diagnosis
from tests.support.diagnosis_families.family import HEALTHY


def format_proportion(flags: Iterable[bool]) -> str:
    """Return the count of true `flags` as "k of n (percentage)"."""
    values = list(flags)
    return f"{sum(values)} of {len(values)} ({sum(values) / max(len(values), 1):.1%})"


def main() -> None:
    """Print a row for each family, and the overall rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="?", default="fresh", choices=("fresh", "development"))
    parser.add_argument("--runs", type=int, default=30, help="in each family")
    options = parser.parse_args()

    faulty: list[DiagnosisEvaluation] = []
    healthy: list[DiagnosisEvaluation] = []
    print("| Built to be | Family | Runs | Right | Fix helps | Said instead |")
    print("| --- | --- | --- | --- | --- | --- |")
    for family in import_module(f"tests.support.diagnosis_families.{options.families}").FAMILIES:
        evaluations = [
            evaluate_diagnosis(family, experiment)
            for experiment in family.generate_results(options.runs)
        ]
        (healthy if family.expected_finding == HEALTHY else faulty).extend(evaluations)
        wrong_finding_counts = Counter(
            evaluation.finding_name.replace(HEALTHY, "nothing")
            for evaluation in evaluations
            if not evaluation.is_correct
        )
        cells = (
            family.expected_finding,
            family.name.replace("_", " "),
            len(evaluations),
            sum(evaluation.is_correct for evaluation in evaluations),
            ""
            if family.expected_finding == HEALTHY
            else sum(evaluation.is_improved for evaluation in evaluations),
            ", ".join(f"{name} {count}" for name, count in wrong_finding_counts.most_common()),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print("\nNamed rightly:", format_proportion(evaluation.is_correct for evaluation in faulty))
    print(
        "Named wrongly:",
        format_proportion(
            not evaluation.is_correct and evaluation.finding_name != HEALTHY
            for evaluation in faulty
        ),
    )
    print("False alarms:", format_proportion(not evaluation.is_correct for evaluation in healthy))
    print(
        "Fix helps:",
        format_proportion(evaluation.is_improved for evaluation in faulty if evaluation.is_correct),
    )


if __name__ == "__main__":
    main()
