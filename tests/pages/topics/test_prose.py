"""The preset checks fail when an explanation is incorrect."""

from dataclasses import replace

import pytest

from pages.topics import TOPICS
from tests.pages.topics.cost_landscape.test_presets import Checks
from tests.support.prose import check_preset


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("37.33", "37.34"),
        ("after 100 steps", "after 90 steps"),
        ("No. Each", "Yes. Each"),
        ("at every step.", "at every step. It takes seven seconds."),
    ],
)
def test_incorrect_explanation_fails(monkeypatch, original, replacement):
    presets = TOPICS["cost_landscape"].presets
    explanation_text = presets["gradient"].explanation.replace(original, replacement)
    monkeypatch.setitem(
        presets, "gradient", replace(presets["gradient"], explanation=explanation_text)
    )
    with pytest.raises(AssertionError):
        check_preset("cost_landscape", "gradient", Checks.check_gradient)
