"""Page stub: Streamlit routes by file name. The topic's code is in `pages/topics/`."""

import pages.entry.shell as shell

if __name__ == "__main__":
    shell.run_app()
