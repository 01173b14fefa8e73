"""Streamlit finds a page by its file's name. Its code is in `ui/lessons/`."""

import pages.entry.shell as shell

if __name__ == "__main__":
    shell.run_app()
