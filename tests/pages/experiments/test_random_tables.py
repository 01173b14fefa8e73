"""Seeded random tables of mixed column types: every topic trains or raises a user error."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.settings_adapter import create_settings_state
from pages.experiments.table_uploads import format_cells, read_cells, read_table_upload
from pages.experiments.tables import TableUpload
from pages.topics import TOPICS

COLUMN_NAMES = [
    "a",
    "b",
    "c",
    "id",
    "y",
    "price",
    "train",
    "day",
    "n",
    "label",
    "station",
    "",
    "2020",
]
COLUMN_GENERATORS = [
    lambda rng, n: rng.normal(0, 10.0 ** rng.integers(-3, 7), n).round(4),
    lambda rng, n: rng.uniform(0, 9, n).round(1),
    lambda rng, n: rng.integers(0, rng.integers(1, 6), n),
    lambda rng, n: np.arange(1, n + 1),
    lambda rng, n: rng.choice(["rain", "sun", "snow", "NA"][: rng.integers(1, 5)], n),
    lambda rng, n: [f"name {index}" for index in range(n)],
    lambda rng, n: pd.date_range("2024-01-20", periods=n).strftime("%Y-%m-%d"),
    lambda rng, n: [f"{value}%" for value in rng.integers(0, 100, n)],
    lambda rng, n: rng.choice(
        ["1", "2.5", "-999", "oops", "inf"], n, p=[0.4, 0.4, 0.1, 0.05, 0.05]
    ),
]


def build_random_table(rng):
    row_count, names = (
        rng.choice([1, 2, 3, 6, 12, 30]),
        rng.choice(COLUMN_NAMES, rng.integers(1, 6)),
    )
    frame = pd.DataFrame(
        {
            index: COLUMN_GENERATORS[rng.integers(len(COLUMN_GENERATORS))](rng, row_count)
            for index in range(len(names))
        }
    )
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0, 0.1, 0.6]))
    content, answers = frame.to_csv(index=False, header=list(names)).encode(), {}
    while (
        table := read_table_upload(TableUpload([("t.csv", content)], answers=answers))
    ).pending_question:
        options = table.pending_question.options
        answers = answers | {table.pending_question.key: options[rng.integers(len(options))][0]}
    return table


@pytest.mark.parametrize("slug", TOPICS)
def test_random_tables_train_or_raise_user_error(slug):
    topic, fit_count = TOPICS[slug], 0
    for seed in range(60):
        with suppress(*USER_ERRORS):
            table = build_random_table(np.random.default_rng([seed, list(TOPICS).index(slug)]))
            state = create_settings_state(topic)
            state.load_table(table)
            state.set_values(**{topic.length_setting: 3})
            request = ExperimentRequest(topic, state.settings, table)
            assert (
                pipeline.get_run_chart_data(ChartRequest(request)).read_tables()
                and pipeline.get_report(request).text
            )
            fit_count += 1
    assert fit_count >= 5


def test_edited_cells_round_trip_and_accept_a_decimal_comma():
    original = read_table_upload(
        TableUpload(
            [("t.csv", b"day,a,kind\n2024-01-20,950,u\n2024-01-21,1.2345,v\n2024-01-22,,u")]
        )
    )
    cells = format_cells(original.dataframe)
    pd.testing.assert_frame_equal(read_cells(cells, original).dataframe, original.dataframe)
    cells["a"] = ["950", "1.234", "2,5"]
    assert read_cells(cells, original).dataframe["a"].tolist() == [950, 1.234, 2.5]
