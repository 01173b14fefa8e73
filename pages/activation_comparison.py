"""Streamlit finds a page by its file's name. The topic's code is in `topics/`."""

import pages.entry.shell as shell

if __name__ == "__main__":
    shell.run_app()
