"""Concurrent first sessions on a cold server import the app in several threads."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sampling import select_count

# Each round forks from a process that has the libraries loaded, and no module of the app.
CONCURRENT_IMPORT_SCRIPT = """
import os, random, sys, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import altair, contourpy, numpy, pandas, PIL.Image, streamlit

files = ["streamlit_app.py", *sorted(Path("pages").glob("[a-z]*.py"))]
pages = [compile(Path(file).read_bytes(), file, "exec") for file in files]

def import_page(page, delay):
    time.sleep(delay)
    exec(page, {"__name__": "page"})

for seed in range(int(sys.argv[1])):
    if not os.fork():
        rng = random.Random(seed)
        with ThreadPoolExecutor(len(pages)) as pool:
            list(pool.map(import_page, pages, [rng.uniform(0, 0.02) for _ in pages]))
        os._exit(0)
    if os.wait()[1]:
        sys.exit(1)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork.")
def test_concurrent_page_imports_do_not_deadlock():
    command = [sys.executable, "-c", CONCURRENT_IMPORT_SCRIPT, str(select_count(8, 25))]
    process = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
