"""The ways to install the app, each in a clean environment outside the checkout."""

import json
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.harness import PROJECT_ROOT, start_server

pytestmark = pytest.mark.install

NOTEBOOK_SOURCE = """
import sys
from descent_lab.engine import Network, Problem, train
from descent_lab.engine.optimizers import GradientDescent
problem = Problem(Network((1, 1), bias=False), [1, 2, 3], [1, 2, 3])
run = train(problem, GradientDescent(0.1), [5], 99)
assert abs(run.final_params[0, 0] - 1) < 1e-9
assert not {"streamlit", "pandas", "sklearn", "scipy"} & sys.modules.keys()
"""


def run_command(*command, cwd):
    """Run `command` in `cwd`, and raise `CalledProcessError` if it fails."""
    subprocess.run([str(part) for part in command], cwd=cwd, check=True)


def assert_app_is_served(open_app, command, working_directory):
    """Assert that `command` serves the app with its data files, theme and workers."""
    with start_server(command, working_directory) as server:
        tab = open_app("gd_variants", server)  # reads a bundled file
        assert tab.get_metrics()["Least possible"] == "0.109"
        expect(tab.get_player_control("play")).to_have_css("background-color", "rgb(31, 111, 196)")
        expect(tab.sidebar).to_have_css("background-color", "rgb(243, 245, 248)")
        tab.open_url("mlp_fitting")  # needs a worker
        assert tab.get_metrics()["Evaluations"] == "25,110"
        tab.page.close()  # otherwise it logs an error when the server stops


def test_install_from_requirements_wheel_and_git(open_app, tmp_path):
    clone, bin_directory = tmp_path / "fork", tmp_path / "env" / "bin"
    run_command("git", "clone", "--quiet", PROJECT_ROOT, clone, cwd=tmp_path)
    run_command(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = bin_directory / "pip", "--quiet"

    # As Streamlit Community Cloud does it.
    run_command(*pip, "install", "-r", "requirements.txt", cwd=clone)
    assert_app_is_served(open_app, [bin_directory / "streamlit", "run", "streamlit_app.py"], clone)

    run_command(*pip, "wheel", "--no-deps", clone, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    files = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in files if ".dist-info" not in name} == {"descent_lab"}
    assert not [name for name in files if name.endswith(".pyc")]
    sources = [
        path for package in ("engine", "data", "pages") for path in (clone / package).rglob("*.py")
    ]
    assert {f"descent_lab/{path.relative_to(clone).as_posix()}" for path in sources} <= set(files)

    for source in (wheel, f"git+{clone.as_uri()}"):
        run_command(*pip, "install", source, cwd=tmp_path)
        run_command(*pip, "check", cwd=tmp_path)
        run_command(bin_directory / "python", "-c", NOTEBOOK_SOURCE, cwd=tmp_path)
        assert_app_is_served(open_app, [bin_directory / "descent-lab"], tmp_path)
        command = [bin_directory / "descent-lab", "report", "mlp_fitting"]
        report = json.loads(subprocess.check_output(command, cwd=tmp_path))
        assert report["loss"] == pytest.approx(0.003, abs=5e-4)
        run_command(
            bin_directory / "descent-lab", "export", "cost_landscape", "page.html", cwd=tmp_path
        )
        assert "vega-bindings" in (tmp_path / "page.html").read_text(encoding="utf-8")
        run_command(*pip, "uninstall", "--yes", "descent-lab", cwd=tmp_path)
