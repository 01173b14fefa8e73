"""Comparison of a pinned experiment with the current one."""

import pytest

from engine.formatting import format_number
from tests.support.experiments import (
    build_url_comparison,
    build_url_scene,
    get_headline_metrics,
    parse_final_readouts,
    train_from_url,
)


@pytest.mark.parametrize(
    ("page", "tested", "untested"),
    [
        ("mlp_fitting?loss=mse&steps=9", "held_out=50", "held_out=0"),
        ("classifier_2d?epochs=9", "test_share=0.3", "test_share=0"),
        (
            "activation_comparison?activations=relu&seeds=1&epochs=2",
            "test_share=0.3",
            "test_share=0",
        ),
    ],
)
def test_pinned_legend_uses_same_split_as_current_run(page, tested, untested):
    pinned = f"{page}&{tested}"
    main_result = train_from_url(pinned).main_result
    test_legend = parse_final_readouts(build_url_scene(f"{pinned}&l2=0.1", pinned))
    assert test_legend["Pinned (test loss)"] == format_number(
        main_result.losses_by_split["test"][-1, 0]
    )
    training_legend = parse_final_readouts(build_url_scene(f"{page}&{untested}", pinned))
    assert training_legend["Pinned (training loss)"] == format_number(main_result.losses[-1, 0])
    assert "Pinned (test loss)" not in training_legend


def test_comparison_pairs_runs_with_different_widths():
    page = "activation_comparison?epochs=2&seeds=2"
    pinned, current = (
        f"{page}&activations=sigmoid,tanh,relu",
        f"{page}&activations=relu,tanh&hidden=8",
    )
    before, after = get_headline_metrics(pinned), get_headline_metrics(current)
    rows = build_url_comparison(pinned, current)
    assert (
        "Median test loss",
        f"{before['ReLU 4']} (ReLU 4)",
        f"{after['ReLU 8']} (ReLU 8)",
    ) in rows
    assert ("Median test loss: Sigmoid 4", before["Sigmoid 4"], "Not run") in rows
