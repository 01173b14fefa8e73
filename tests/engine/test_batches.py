"""Mini-batch sampling strategies."""

from itertools import islice

import numpy as np
import pytest
from scipy.stats import chisquare

from engine import Batches
from engine.batches import SAMPLINGS


def draw_batches(sampling, count, size=4, rows=10, seed=0):
    return [
        batch.tolist() for batch in islice(Batches(size, seed, sampling).iterate_rows(rows), count)
    ]


def draw_epochs(sampling):
    batches = draw_batches(sampling, 60)
    return [batches[first : first + 3] for first in range(0, 60, 3)]


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_seed_determines_batches(sampling):
    assert (
        draw_batches(sampling, 20)
        == draw_batches(sampling, 20)
        != draw_batches(sampling, 20, seed=1)
    )


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_rows_are_uniform(sampling):
    counts = np.bincount(np.concatenate(draw_batches(sampling, 900)))
    assert len(counts) == 10
    assert chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_batch_size_capped_at_row_count(sampling):
    assert {len(batch) for batch in draw_batches(sampling, 5, size=99)} == {10}


def test_replacement_is_the_default_and_repeats_rows():
    batches = draw_batches(Batches(4).sampling, 30)
    assert {len(batch) for batch in batches} == {4}
    assert any(len(set(batch)) < 4 for batch in batches)


def test_shuffle_permutes_rows_each_epoch():
    assert all(sorted(np.concatenate(epoch)) == list(range(10)) for epoch in draw_epochs("shuffle"))
    assert len({frozenset(batch) for batch in draw_batches("shuffle", 60)}) > 30


def test_distinct_batches_repeat_rows_only_between_them():
    assert all(len(set(batch)) == 4 for batch in draw_batches("distinct", 60))
    assert any(set(first) & set(second) for first, second, _ in draw_epochs("distinct"))


def test_segments_are_reordered_intact():
    expected = [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert all(sorted(epoch) == expected for epoch in draw_epochs("segments"))
    assert any(epoch != expected for epoch in draw_epochs("segments"))
