"""The examples in the docs run, and their relative links resolve."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOC_PATHS = sorted((ROOT / "docs").glob("*.md"))


def test_engine_manual_examples_print_documented_output(capsys):
    manual = (ROOT / "docs" / "engine.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    exec(code.replace("descent_lab.", ""), namespace := {})
    assert namespace["chart"].to_dict()["mark"]["type"] == "line"
    expected_lines = re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == expected_lines != []
    assert f"```\n{namespace['rates']!r}\n```" in manual


@pytest.mark.parametrize("page", [ROOT / "README.md", *DOC_PATHS], ids=lambda path: path.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_commands_in_docs_have_no_single_quotes():
    """cmd.exe passes single quotes on, and splits the command at each & between them."""
    docs = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *DOC_PATHS])
    commands = re.findall(r"(?:^|`)((?:descent-lab|python|pip) [^`\n]*)", docs, re.MULTILINE)
    assert commands and [command for command in commands if "'" in command] == []
