"""Adding a topic takes one directory, one page stub and one entry in `TOPIC_SLUGS`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]

APP_TEST_SCRIPT = """
import sys
from streamlit.testing.v1 import AppTest

assert "A new topic." in str(AppTest.from_file("streamlit_app.py").run(timeout=90).markdown.values)
script = "from pages.entry import shell; shell.render_topic_route('linear_example')"
app = AppTest.from_string(script)
app.query_params["rate"] = "0.3"
app.run(timeout=90).button(key="linear_example.fix").click().run(timeout=90)
app.session_state["linear_example.tab"] = "Figures"
assert float(app.run(timeout=90).metric[0].value) < 1
for tab in [tab.label for tab in app.tabs]:
    app.session_state["linear_example.tab"] = tab
    assert not app.run(timeout=90).exception
"""


def test_example_topic_has_page_card_fix_and_report(tmp_path):
    for name in ("engine", "data", "pages"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "streamlit_app.py", tmp_path)
    pages = tmp_path / "pages"

    shutil.copytree(ROOT / "docs" / "linear_example", pages / "topics" / "linear_example")
    shutil.copy(pages / "gd_variants.py", pages / "linear_example.py")
    registry_path = pages / "topics" / "__init__.py"
    registry_path.write_text(
        registry_path.read_text().replace(
            "TOPIC_SLUGS = (", 'TOPIC_SLUGS = (\n    "linear_example",'
        )
    )

    def run_python(*arguments):
        process = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    (tmp_path / "visit.py").write_text(APP_TEST_SCRIPT, encoding="utf-8")
    run_python("visit.py")
    links = [
        f"linear_example?{query}" for query in ("", "rate=0.3", "sweep=momentum&optimizer=momentum")
    ]
    default_report, diverged_report, sweep_report = map(
        json.loads, run_python("-m", "pages.entry.command", "report", *links).splitlines()
    )
    assert default_report["finding"] is None and default_report["loss"] > 0.01
    assert diverged_report["fixed_link"] and len({row["loss"] for row in sweep_report["sweep"]}) > 1
