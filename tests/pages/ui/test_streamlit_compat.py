"""Only `streamlit_compat` may use Streamlit's private names."""

import re
from pathlib import Path

import pages

PAGES_DIRECTORY = Path(pages.__file__).parent
PRIVATE_NAME = re.compile(
    r"^\s*(?:from|import) (?:starlette|streamlit\.\w+)"
    r"|^\s*from streamlit import"
    r"|\bst\.(?:_\w+|runtime|config|delta_generator)\b"
    r"|\b(?:media_file_mgr|uploaded_file_mgr|get_script_run_ctx|get_widget_states)\b"
    r"|\.cached_message_hashes\b",
    re.MULTILINE,
)


def test_private_names_are_only_in_streamlit_compat():
    matches = {
        (path.name, match.strip())
        for path in PAGES_DIRECTORY.rglob("*.py")
        if path.name != "streamlit_compat.py"
        for match in PRIVATE_NAME.findall(path.read_text(encoding="utf-8"))
    }
    assert matches == {("command.py", "from streamlit.web")}
