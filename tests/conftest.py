"""Process settings, xdist groups and the log check that apply to every test."""

import os
import sys

import pytest

# Before NumPy is imported. Parallel workers already use every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Importing the shell would start to compute every preset. `test_precompute.py` covers that.
os.environ.setdefault("DESCENT_LAB_PRECOMPUTE", "0")
# Containers often disable bytecode files, and every subprocess then compiles the app again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

from pages.runtime.errors import LOGGER  # noqa: E402
from pages.topics import TOPIC_SLUGS  # noqa: E402

pytest.register_assert_rewrite("tests.support")


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in its own hook
def pytest_collection_modifyitems(items):
    """Assign each test to an xdist group."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(get_group_name(item)))


def get_group_name(item):
    """Return the xdist group of `item`: its topic if it trains presets, and otherwise its file.

    A group runs in one process, so it shares module fixtures and cached results.
    """
    if item.path.parent.name in TOPIC_SLUGS:
        return item.path.parent.name
    if (
        item.path.name in ("test_every_page.py", "test_precompute.py")
        and "slug" in item.fixturenames
    ):
        return item.callspec.params["slug"]
    return f"{item.path.parent.name}.{item.path.stem}"


@pytest.fixture(autouse=True)
def fail_on_logged_errors(caplog):
    """Fail if the app logs a handled exception. A test that expects one clears `caplog`."""
    yield
    records = (*caplog.get_records("setup"), *caplog.get_records("call"))
    assert not [
        record.exc_text or record.message for record in records if record.name == LOGGER.name
    ]
