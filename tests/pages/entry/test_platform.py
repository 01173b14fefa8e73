"""What every entry point does before it imports the app."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pages.entry import MIN_PYTHON_VERSION
from tests.test_setup import MAJOR, MINOR

ROOT = Path(__file__).parents[3]
SCRIPTS = ["streamlit_app.py", *(f"pages/{path.name}" for path in ROOT.glob("pages/[a-z]*.py"))]
EXPECTED_MESSAGE = f"Descent Lab needs Python {MAJOR}.{MINOR} or later. This is Python 3.12."

OPEN_PAGES_ON_OLD_PYTHON = """
import sys
from streamlit.testing.v1 import AppTest

AppTest.from_string("import streamlit; streamlit.error('Load the lazy imports.')").run()
sys.version_info = (3, 12, 0, "final", 0)
for script in sys.argv[1:]:
    app = AppTest.from_file(script, default_timeout=60).run()
    assert not app.exception
    print(app.error[0].value)
assert not [name for name in sys.modules if name.startswith(("pages.", "engine", "data."))]
"""
RUN_COMMAND_ON_OLD_PYTHON = """
import runpy, sys
sys.version_info = (3, 12, 0, "final", 0)
runpy.run_module("pages.entry.command", run_name="__main__")
"""
PRINT_LIMIT_WHEN_NUMPY_LOADS = """
import os, sys

def print_limit(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.environ.get("VECLIB_MAXIMUM_THREADS"), flush=True)
        os._exit(0)

sys.addaudithook(print_limit)
import streamlit.web.cli
import pages.entry.shell
"""


def run_python(code, *arguments):
    environment = {name: value for name, value in os.environ.items() if "VECLIB" not in name}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120
    )


def test_min_python_version_matches_pyproject():
    assert MIN_PYTHON_VERSION == (MAJOR, MINOR)


@pytest.mark.parametrize("file", [*SCRIPTS, "pages/__init__.py", "pages/entry/__init__.py"])
def test_files_before_version_check_parse_on_old_python(file):
    assert ast.parse((ROOT / file).read_bytes(), feature_version=(3, 9)).body


def test_every_page_reports_old_python():
    process = run_python(OPEN_PAGES_ON_OLD_PYTHON, *(ROOT / script for script in SCRIPTS))
    assert process.returncode == 0, process.stderr
    assert process.stdout.count(EXPECTED_MESSAGE) == len(SCRIPTS)


def test_command_reports_old_python():
    process = run_python(RUN_COMMAND_ON_OLD_PYTHON, "report", "cost_landscape")
    assert (process.returncode, process.stderr.strip()) == (1, EXPECTED_MESSAGE)


def test_accelerate_is_limited_before_numpy_loads():
    assert run_python(PRINT_LIMIT_WHEN_NUMPY_LOADS).stdout.strip() == "1"
