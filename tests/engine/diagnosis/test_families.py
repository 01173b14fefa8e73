"""Three runs of each development family. One may get another finding, or none."""

import pytest

from engine.diagnosis import Fault
from tests.support.diagnosis_families.development import FAMILIES
from tests.support.diagnosis_families.evaluation import evaluate_diagnosis
from tests.support.diagnosis_families.family import HEALTHY


def test_every_fault_has_a_family():
    # The tests of the advice have a case of each of these.
    excluded_faults = {
        "not_updated",
        "unscaled_target",
        "class_imbalance",
        "too_few_steps",
        "no_minimum",
    }
    excluded_faults |= {"undefined_loss", "undefined_gradient", "no_pattern"}
    assert {family.expected_finding for family in FAMILIES} == {*Fault, HEALTHY} - excluded_faults


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_fault_is_named_and_fixed(family):
    results = [evaluate_diagnosis(family, experiment) for experiment in family.generate_results(3)]
    assert sum(result.is_correct for result in results) >= (
        3 if family.expected_finding == HEALTHY else 2
    )
    assert family.expected_finding == HEALTHY or any(result.is_improved for result in results)
