"""The entry point."""

from pathlib import Path

from streamlit.testing.v1 import AppTest

from pages.topics import TOPICS
from tests.support.app_driver import get_page_text


def test_entry_point_renders_home_page():
    app = AppTest.from_file(
        str(Path(__file__).parents[3] / "streamlit_app.py"), default_timeout=90
    ).run()
    assert not app.exception
    assert all(topic.summary in get_page_text(app) for topic in TOPICS.values())
