"""The entry points: the Streamlit shell with its home page, and the `descent-lab` command.

Every entry point imports this file before any other code of the app. It must use only syntax that
older Pythons parse, and must not import NumPy.
"""

import os
import sys

MIN_PYTHON_VERSION = (3, 15)


def _check_python_version() -> None:
    """Stop with a message, on the page or on stderr, if Python is below `MIN_PYTHON_VERSION`."""
    if sys.version_info >= MIN_PYTHON_VERSION:
        return
    required = ".".join(map(str, MIN_PYTHON_VERSION))
    current = ".".join(map(str, sys.version_info[:2]))
    message = f"Descent Lab needs Python {required} or later. This is Python {current}."
    if streamlit := sys.modules.get("streamlit"):
        streamlit.error(
            f"{message} On Streamlit Community Cloud, delete the app and deploy it again. "
            f"Under **Advanced settings**, set **Python version** to {required}."
        )
        streamlit.stop()
    sys.exit(message)


_check_python_version()
# threadpoolctl cannot limit Accelerate, NumPy's BLAS on macOS, which reads this variable on load.
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
