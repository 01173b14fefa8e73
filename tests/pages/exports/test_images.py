"""Chart export as PNG, SVG and GIF."""

import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import cloudpickle
import numpy as np
import pytest
from PIL import Image

from pages.charts import player
from pages.charts.chart_data import ChartData
from pages.charts.player import PlayerOptions, ViewState
from pages.charts.scene import Scene
from pages.exports.images import build_conversion_tasks, get_gif_frame_durations
from tests.support.experiments import build_url_scene


def build_single_task(*arguments):
    (task,) = build_conversion_tasks(*arguments)
    return task


def get_spec_text(spec):
    return " ".join(str(table.to_pylist()) for table in spec["datasets"].values())


@pytest.mark.parametrize(
    ("url", "hint"),
    [
        ("cost_landscape", "Click"),
        ("cost_landscape?surface=ravine", "Click"),
        ("cost_landscape?surface=saddle&view=basins&steps=5", "Click"),
        ("gd_variants?view=map&steps=10", "Click"),
        ("cost_landscape?surface=saddle&view=3d", "Drag"),
    ],
)
def test_hints_appear_only_in_interactive_charts(url, hint):
    chart_data = ChartData.from_scene(build_url_scene(url))
    assert hint in get_spec_text(
        player.build_player_spec(chart_data, PlayerOptions(accepts_clicks=True))
    )
    assert "Click" not in get_spec_text(
        player.build_player_spec(chart_data, PlayerOptions(accepts_clicks=False))
    )
    assert hint not in get_spec_text(player.build_static_spec(chart_data, ViewState(0)))
    assert hint not in build_single_task(chart_data, "svg", ViewState(0))(None)[0].decode()


def get_dark_pixel_mask(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("L")) < 200


CONVERSION_SCRIPT = """
import pickle, sys
sys.stdout.buffer.write(pickle.dumps([task(None)[0] for task in pickle.load(sys.stdin.buffer)]))
assert not {"pages", "engine", "numpy", "matplotlib"} & sys.modules.keys()
"""


def test_glyphs_render_without_system_fonts(tmp_path, monkeypatch):
    # With no directory configured, the converter would search the default ones.
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><dir>{tmp_path}</dir></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))

    def build_task(symbol):
        scene = Scene("")
        scene.add_panel((0, 0, 1, 1), f"x{symbol}", framed=False)
        scene.add_legend_entry(f"x{symbol}")
        return build_single_task(ChartData.from_scene(scene), "png", ViewState(0))

    tasks = cloudpickle.dumps(
        [build_task(symbol) for symbol in "₀₁⁻⁶θλ★′价格學가격\ue000"]
    )  # the last has no glyph
    process = subprocess.run(
        [sys.executable, "-c", CONVERSION_SCRIPT],
        input=tasks,
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    pngs = cloudpickle.loads(process.stdout)
    assert len(set(pngs)) == len(pngs)


def test_exported_legend_entries_do_not_overlap():
    scene = Scene("")
    scene.add_panel((0, 0, 1, 1), "", framed=False)
    scene.add_legend_entry("MAXIMUM WOMBAT WEIGHT, 10,000,000 EXAMPLES")
    single_entry_chart = ChartData.from_scene(scene)
    scene.add_legend_entry("Next")
    right = (
        get_dark_pixel_mask(build_single_task(single_entry_chart, "png", ViewState(0))(None)[0])
        .any(axis=0)
        .nonzero()[0][-1]
    )
    svg = build_single_task(ChartData.from_scene(scene), "svg", ViewState(0))(None)[0]
    (following,) = (
        element for element in ElementTree.fromstring(svg).iter() if element.text == "Next"
    )
    left = float(re.search(r"translate\(([\d.]+)", following.get("transform"))[1])
    assert right / 2 - 10 < left  # the PNG is twice the size, and both have a margin of 10


def test_large_gif_frames_are_partitioned_across_tasks():
    short, long = (
        ChartData.from_scene(build_url_scene(f"cost_landscape?steps={n}&edit=noise"))
        for n in (100, 20_000)
    )
    assert len(build_conversion_tasks(short, "gif", ViewState(0))) == 1
    frame_batches = [task.args[0] for task in build_conversion_tasks(long, "gif", ViewState(0))]
    assert len(frame_batches) > 1
    assert [frame for batch in frame_batches for frame in batch] == list(
        get_gif_frame_durations(long)
    )
