"""Evaluate the advice on random typical settings for every page.

Run it as `python -m benchmarks.ordinary_runs`. docs/diagnosis.md has the method and the results.
Runs are classified as poor by scikit-learn's scores, independently of the diagnosis.
"""

import argparse
import time
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

from benchmarks.tables import format_milliseconds, print_table
from pages.experiments.results import ExperimentResult
from tests.support.diagnosis_families.family import compute_result_advice, train_with_fix
from tests.support.ordinary_runs import (
    PAGE_SAMPLERS,
    get_sampler_slug,
    score_run_quality,
    train_random_run,
)

MIN_GOOD_SCORE = 0.85
SCORE_TOLERANCE = 0.01  # a smaller decrease is only one or two test points


@dataclass
class AdviceRecord:
    """The finding for one run, the seconds to compute it, and the effect of its fixes."""

    scores: list[float]  # initially, and after each fix
    finding: str
    seconds: float
    fix_texts: list[str]

    @property
    def is_poor(self) -> bool:
        """Whether the initial score is below `MIN_GOOD_SCORE`."""
        return self.scores[0] < MIN_GOOD_SCORE

    @property
    def harmful_fix_count(self) -> int:
        """The number of fixes that lowered the score by more than `SCORE_TOLERANCE`."""
        return sum(new < old - SCORE_TOLERANCE for old, new in pairwise(self.scores))


def apply_advice(experiment: ExperimentResult[Any]) -> AdviceRecord:
    """Apply the suggested fix, and a second one if the run is still poor. Return the record."""
    start_time = time.perf_counter()
    advice = compute_result_advice(experiment)
    seconds, finding = time.perf_counter() - start_time, advice.finding.name if advice else ""
    record = AdviceRecord(
        [score_run_quality(experiment.main_result, experiment.data)], finding, seconds, []
    )
    while advice and advice.fix:
        experiment = train_with_fix(experiment, advice.fix)
        record.fix_texts.append(advice.fix.text)
        record.scores.append(score_run_quality(experiment.main_result, experiment.data))
        is_done = record.scores[-1] >= MIN_GOOD_SCORE or len(record.fix_texts) == 2
        advice = None if is_done else compute_result_advice(experiment)
    return record


def build_row(title: str, records: list[AdviceRecord]) -> list[str]:
    """Return the table row that summarises `records`."""
    poor = [record for record in records if record.is_poor]
    good = [record for record in records if not record.is_poor]
    fix_count = sum(len(record.fix_texts) for record in records)
    return [
        title,
        f"{sum(bool(record.finding) for record in poor)} of {len(poor)}",
        f"{sum(record.scores[-1] >= MIN_GOOD_SCORE for record in poor)} of {len(poor)}",
        f"{sum(record.harmful_fix_count for record in records)} of {fix_count}",
        f"{sum(bool(record.finding) for record in good)} of {len(good)}",
        format_milliseconds(median([record.seconds for record in poor] or [0])),
    ]


def main() -> None:
    """Print a row for each page, and one for all pages."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="on each page")
    parser.add_argument("--draw", type=int, default=1, help="0 is the one used in development")
    options = parser.parse_args()
    records_by_page = {
        get_sampler_slug(sampler): [
            apply_advice(train_random_run(sampler, options.draw, i)) for i in range(options.runs)
        ]
        for sampler in PAGE_SAMPLERS
    }
    records_by_page["All"] = [record for records in records_by_page.values() for record in records]
    headings = ["Poor, with a finding", "Poor, and good in two clicks", "Fixes for the worse"]
    headings += ["Good, with a warning", "Median time, if poor"]
    print_table(
        "Ordinary runs", ["Page", *headings], (build_row(*item) for item in records_by_page.items())
    )


if __name__ == "__main__":
    main()
