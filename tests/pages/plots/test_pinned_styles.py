"""A pinned run cannot be mistaken for another dashed line."""

import pytest

from tests.support.experiments import build_url_scene


@pytest.mark.parametrize(
    "url", ["mlp_fitting?steps=5&held_out=10", "generalisation?hidden=2&epochs=2"]
)
def test_pinned_lines_have_their_own_colours_and_legend_entry(url):
    marks = build_url_scene(url, pinned=f"{url}&rate=0.002").marks
    legend = {mark.texts[-1]: mark for mark in marks if mark.kind == "key"}
    pinned_colours = {
        mark.style.colour for text, mark in legend.items() if text.startswith("Pinned")
    }
    other_colours = {mark.style.colour for text, mark in legend.items() if "Pinned" not in text}
    assert not pinned_colours & other_colours
    fit_style = legend["Pinned fit"].style.colour, legend["Pinned fit"].style.shape
    fit_marks = [m for m in marks if m.panel == 0 and (m.style.colour, m.style.shape) == fit_style]
    assert {mark.kind for mark in fit_marks} == {"line", "dots", "key"}
