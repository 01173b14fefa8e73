"""Descent Lab's entry point. Start it with `make run`."""

import pages.entry.shell as shell

if __name__ == "__main__":
    shell.run_app()
