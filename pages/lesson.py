"""Page stub: Streamlit routes by file name. The page's code is in `pages/ui/lessons/`."""

import pages.entry.shell as shell

if __name__ == "__main__":
    shell.run_app()
