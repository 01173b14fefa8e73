"""Runs, data, answer keys and grades as CSV and NumPy files."""

import io
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from data.dataset import Dataset, DataSplit
from pages.experiments.results import ExperimentResult, RunResult
from pages.lessons import serialisation
from pages.lessons.goals import GOAL_QUANTITIES
from pages.lessons.grading import AnswerKey, Grade
from pages.lessons.model import Lesson
from pages.settings import links
from pages.settings.field import SharedSettings
from pages.sweeps.results import SweepResult, SweepSummary
from pages.text.escaping import escape_formulas


def build_answers_table(
    lesson: Lesson, answer_keys: Sequence[AnswerKey], base_url: str, for_spreadsheet: bool
) -> pd.DataFrame:
    """Return a row for each student and step, with the step's metrics and its URL.

    Cells hold numbers if `for_spreadsheet`, and otherwise the text that the page shows.
    """
    labels: dict[Hashable, str] = {}
    rows: list[tuple[int, int, dict[Hashable, Any], str]] = []
    for answer_key in answer_keys:
        for index, report in enumerate(answer_key.reports):
            metrics = {(key, metric.label): metric for key, metric in report.all_metrics.items()}
            labels |= {key: metric.label for key, metric in metrics.items()}
            cells: dict[Hashable, Any] = {
                key: metric.cell_value if for_spreadsheet else metric.text
                for key, metric in metrics.items()
            }
            url = serialisation.build_lesson_url(base_url, lesson, index, answer_key.queries)
            rows.append((answer_key.student_number, index + 1, cells, url))
    return pd.DataFrame(
        [
            [seed, step, *(cells.get(key, "") for key in labels), url]
            for seed, step, cells, url in rows
        ],
        columns=["Data seed", "Step", *_deduplicate_names(list(labels.values())), "Link"],
    )


def _deduplicate_names(names: list[str]) -> list[str]:
    return [
        f"{name} ({names[:i].count(name) + 1})" if name in names[:i] else name
        for i, name in enumerate(names)
    ]


def build_grades_table(
    lesson: Lesson, grades: Sequence[Grade], base_url: str, for_spreadsheet: bool
) -> pd.DataFrame:
    """Return a row for each student, with the mark, each goal's quantity and the flags.

    Quantities are numbers if `for_spreadsheet`, and otherwise formatted text.
    """
    graded_steps = {index: step for index, step in enumerate(lesson.steps) if step.goals}
    rows = []
    for grade in grades:
        name, url = grade.submission
        row: dict[str, Any] = {
            "Name": name,
            "Mark": len(grade.passed_steps),
            "Out of": len(graded_steps),
            "Data seed": ", ".join(map(str, sorted(grade.data_seeds))),
        }
        for index, step in graded_steps.items():
            measured = grade.measurements.get(index, {})
            row[f"Step {index + 1}"] = "met" if index in grade.passed_steps else "not met"
            for goal in step.goals:
                value = measured.get(goal.quantity_id, math.nan)
                cell = (
                    value
                    if for_spreadsheet
                    else goal.format_measured_value(measured)
                    if measured
                    else ""
                )
                row[f"Step {index + 1}: {GOAL_QUANTITIES[goal.quantity_id].label}"] = cell
        # On this app, whatever host the student's link names.
        _, slug, query = links.split_url(url)
        row["Link"] = (
            links.build_query_url(f"{base_url}/{serialisation.LESSON_SLUG}", query)
            if slug == serialisation.LESSON_SLUG
            else None
        )
        row["Flags"] = " ".join([*grade.flags, *_iter_duplicate_flags(grade, grades)])
        rows.append(row)
    return pd.DataFrame(rows)


def _iter_duplicate_flags(grade: Grade, grades: Sequence[Grade]) -> Iterator[str]:
    """Yield flags for a duplicate name or URL. They cost no mark: answers may well coincide."""
    name, url = grade.submission
    if name and sum(other.submission.student_name == name for other in grades) > 1:
        yield "This name has more than one link."
    if url and sum(other.submission.url == url for other in grades) > 1:
        yield "Another row has the same link."


_MAX_PARAMETER_COLUMN_COUNT = 20


def encode_csv(table: pd.DataFrame) -> bytes:
    """Serialise `table`, with formulas escaped in every column name and text cell."""

    def escape_text_cell(cell: Any) -> Any:
        return escape_formulas(cell) if isinstance(cell, str) else cell

    table = table.rename(columns=escape_text_cell)
    for index, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(index, np.array([*map(escape_text_cell, table.iloc[:, index])], object))
    file = io.BytesIO()
    # The byte-order mark is what makes Excel read the file as UTF-8.
    table.to_csv(file, index=False, encoding="utf-8-sig")
    return file.getvalue()


def build_history_table[S: SharedSettings](experiment: ExperimentResult[S]) -> pd.DataFrame:
    """Return a row for each recorded step of each run and seed, up to the step where it stopped."""
    tables = []
    for result in experiment.run_results:
        run, names = result.run, result.model.parameter_names
        for index, stop_step in enumerate(run.stop_steps):
            columns = {
                "run": result.label,
                "start": index + 1,
                "step": np.minimum(run.steps, stop_step),
                "examples": run.examples[:, index],
                "evaluations": run.spent[:, index],
                "loss": result.losses[:, index],
            }
            for split, losses in result.losses_by_split.items():
                if split != DataSplit.TRAINING:
                    columns[f"{split}_loss"] = losses[:, index]
            if len(names) <= _MAX_PARAMETER_COLUMN_COUNT:
                columns |= dict(
                    zip(names, result.model.unscale_params(run.params[:, index]).T, strict=True)
                )
            tables.append(pd.DataFrame(columns).drop_duplicates("step"))
    return pd.concat(tables, ignore_index=True)


def build_sweep_table[S: SharedSettings](sweep: SweepResult[S]) -> pd.DataFrame:
    """Return a row for each run and swept value, with the metrics of the sweep's panel."""
    summary = SweepSummary.from_sweep(sweep)
    suffix = "_per_point" if summary.is_per_point else ""
    return pd.DataFrame(
        {
            "value": sweep.values[entry.frame_index],
            "run": entry.label,
            **{f"{key}{suffix}": entry.get_metric_value(key) for key in summary.metrics},
            "diverged": entry.has_diverged,
        }
        for entry in summary.entries
    )


def build_data_table(data: Dataset) -> pd.DataFrame:
    """Return the features and the target, with a "set" column if `data` has several splits."""
    names = [*data.feature_names, data.target_name]
    target = np.array(data.class_names)[data.all_y] if data.class_names else data.all_y
    table = pd.DataFrame(dict(enumerate([*data.all_x.T, target]))).set_axis(names, axis=1)
    if len(splits := data.splits) > 1:
        labels = ["train" if split == DataSplit.TRAINING else str(split) for split in splits]
        split_column = np.repeat(labels, [len(points.y) for points in splits.values()])
        table.insert(0, "set", split_column, allow_duplicates=True)
    return table


def encode_npy(array: np.ndarray) -> bytes:
    """Return `array` as the content of a .npy file."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def encode_weights_npz(result: RunResult) -> bytes:
    """Return the final parameters as a .npz file, with W1, b1, W2 … in PyTorch's shapes.

    If the run has several seeds, they are the leading axis of each parameter array.
    """
    config = result.config
    params = result.run.final_params if config.run_count > 1 else result.run.final_params[0]
    arrays: dict[str, Any] = {"params": params}
    if result.model.has_data:
        for layer, (w, b) in enumerate(result.model.problem.network.unpack(params), start=1):
            arrays |= {f"W{layer}": w, f"b{layer}": b}
        arrays |= {"x_mean": config.model.x_scale.mean, "x_spread": config.model.x_scale.spread}
        arrays |= {"y_mean": config.model.y_scale.mean, "y_spread": config.model.y_scale.spread}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()
