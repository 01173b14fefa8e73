"""A run's history, data and weights as files."""

import io
from csv import reader

import numpy as np
import pandas as pd
import pytest

from data import read_table
from data.dataset import Dataset
from pages.exports.tables import (
    build_data_table,
    build_history_table,
    encode_csv,
    encode_weights_npz,
)
from tests.support.experiments import train_preset


def test_history_has_each_run_until_stop_step():
    experiment = train_preset("gd_variants", "summed")
    table = pd.read_csv(io.BytesIO(encode_csv(build_history_table(experiment))))
    assert table.groupby("run", sort=False)["step"].max().tolist() == [4, 100, 100]
    assert table[table["run"] == "Learning rate 0.001"]["loss"].tolist() == pytest.approx(
        experiment.run_results[1].losses[:, 0], rel=1e-14
    )


def test_weights_file_reproduces_test_loss():
    experiment = train_preset("activation_comparison", "more_units", epochs=2, standardise=True)
    file = np.load(io.BytesIO(encode_weights_npz(experiment.main_result)))
    x = (experiment.data.x_test - file["x_mean"]) / file["x_spread"]
    hidden = np.maximum(x @ file["W1"][3].T + file["b1"][3], 0)
    y = (hidden @ file["W2"][3].T + file["b2"][3]).ravel() * file["y_spread"] + file["y_mean"]
    assert np.mean((y - experiment.data.y_test) ** 2) == pytest.approx(
        experiment.main_result.losses_by_split["test"][-1, 3]
    )


def test_data_csv_round_trip():
    data = train_preset("classifier_2d", "six", epochs=1).data
    table = read_table(encode_csv(build_data_table(data)), "data.csv")
    assert (table[["x₁", "x₂"]].to_numpy() == data.all_x).all()
    assert table["class"].tolist() == [data.class_names[i] for i in data.all_y]
    assert (table["set"] == "test").sum() == 90


def test_csv_escapes_formulas_in_names_and_labels():
    data = Dataset(np.array([[-1.0], [2.0]]), np.array([0, 1]), ("=1+1",), "@x", ("-1", "+cmd|x"))
    lines = encode_csv(build_data_table(data)).decode("utf-8-sig").splitlines()
    assert lines == ["'=1+1,'@x", "-1.0,-1", "2.0,'+cmd|x"]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "text", ["a;=1+1;", "a\t@b", "a\n+1+1", "a\r-b", 'a;"=1";', "a; =1", "＝1"]
)
def test_csv_escapes_formulas_for_each_delimiter(text, delimiter):
    table = pd.DataFrame({text: [text], "mixed": np.array([text], object), "number": [1]})
    content = io.StringIO(encode_csv(table).decode("utf-8-sig"), newline="")
    cells = [cell for row in reader(content, delimiter=delimiter) for cell in row]
    assert cells and not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@＝"))]
