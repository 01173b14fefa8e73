"""The classic tables and the handwritten digits that ship with scikit-learn."""

from dataclasses import dataclass
from functools import cache

import pandas as pd

from ..dataset import Dataset
from ..scikit import import_sklearn_module


@dataclass(frozen=True)
class Classic:
    """The label, attribution and default columns of a scikit-learn table."""

    label: str
    credit: str
    # The default columns: the features, and then the target.
    regression_columns: tuple[str, ...]
    classification_columns: tuple[str, ...] = ()


CLASSIC_TABLES = {
    "iris": Classic(
        "Iris",
        "Iris data: Fisher (1936), by way of scikit-learn.",
        ("petal length (cm)", "sepal length (cm)", "sepal width (cm)", "petal width (cm)"),
        ("petal length (cm)", "petal width (cm)", "target"),
    ),
    "wine": Classic(
        "Wine",
        "Wine data: Forina et al., UCI Machine Learning Repository, by way of scikit-learn.",
        ("proline", "color_intensity", "alcohol"),
        ("alcohol", "flavanoids", "target"),
    ),
    "diabetes": Classic(
        "Diabetes",
        "Diabetes data: Efron, Hastie, Johnstone and Tibshirani (2004), by way of scikit-learn.",
        ("bmi", "s5", "bp", "target"),
    ),
}


@cache
def load_classic_table(name: str) -> pd.DataFrame:
    """Return the table `name` in its original units, with class names as text."""
    options = {"scaled": False} if name == "diabetes" else {}
    bunch = getattr(import_sklearn_module("datasets"), f"load_{name}")(as_frame=True, **options)
    table: pd.DataFrame = bunch.frame
    if "target_names" in bunch:
        table["target"] = bunch.target_names[bunch.target]
    table.attrs["notes"] = [CLASSIC_TABLES[name].credit]
    return table


DIGIT_SIDE_PIXELS = 8
_MAX_PIXEL_VALUE = 16
_DIGITS_CREDIT = (
    "Handwritten digits: E. Alpaydin (1998), UCI Machine Learning Repository, by way of "
    "scikit-learn."
)


@cache
def load_digits_dataset() -> Dataset:
    """Return the digits, one row-major image per row, scaled from 0 (background) to 1 (ink)."""
    x, y = import_sklearn_module("datasets").load_digits(return_X_y=True)
    pixels = tuple(f"pixel {number}" for number in range(1, DIGIT_SIDE_PIXELS**2 + 1))
    return Dataset(
        x / _MAX_PIXEL_VALUE, y, pixels, "digit", tuple("0123456789"), notes=(_DIGITS_CREDIT,)
    )
