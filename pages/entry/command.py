"""The `descent-lab` command, which starts the app or runs a subcommand."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

APP_DIRECTORY = Path(__file__).parents[2]
SERVER_ADDRESS_ENV_VAR = "STREAMLIT_SERVER_ADDRESS"
_SUBCOMMANDS = ("report", "export", "site")
USAGE = """\
descent-lab [OPTIONS]          starts the app, with Streamlit's options below
descent-lab report LINK...     prints each link's results
descent-lab export LINK FILE   writes an experiment or a lesson as a file
descent-lab site FOLDER        writes the ready lessons as a static web site
Each of the last three has its own --help.
"""


class _SubcommandParser(argparse.ArgumentParser):
    """Accept options between positional arguments. A parser with subcommands cannot itself."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        return self.parse_intermixed_args(args, namespace), []


def main(argv: Sequence[str] | None = None) -> None:
    """Run the subcommand that `argv` begins with, or else pass `argv` to `streamlit run`."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments and arguments[0] in _SUBCOMMANDS:
        try:
            options = _build_parser().parse_args(arguments)
            options.handler(options)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
    else:
        if "--help" in arguments:
            print(USAGE)
        _start_app(arguments)


def _build_parser() -> argparse.ArgumentParser:
    # Installed, the app is inside `descent_lab`. Streamlit adds its directory to sys.path too.
    sys.path.insert(0, str(APP_DIRECTORY))
    from pages.entry import export, report

    parser = argparse.ArgumentParser(prog="descent-lab")
    subparsers = parser.add_subparsers(required=True, parser_class=_SubcommandParser)
    report.configure_report_parser(subparsers.add_parser("report"))
    export.configure_export_parser(subparsers.add_parser("export"))
    export.configure_site_parser(subparsers.add_parser("site"))
    return parser


def _start_app(options: list[str]) -> None:
    from streamlit.web import cli  # only here, because the other commands need no Streamlit

    # The app has no login, so only this machine may open it unless the user gives an address.
    # Streamlit prefers --server.address to the variable. In config.toml, this default would
    # also apply on Community Cloud.
    if not os.environ.get(SERVER_ADDRESS_ENV_VAR):
        os.environ[SERVER_ADDRESS_ENV_VAR] = "localhost"
    cli.main(["run", str(APP_DIRECTORY / "streamlit_app.py"), *options], prog_name="descent-lab")


if __name__ == "__main__":
    main()
