"""`make run` handles an unsupported Python, and the app listens only on loopback by default."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
MIN_VERSION = PROJECT["requires-python"].removeprefix(">=")
MAJOR, MINOR = map(int, MIN_VERSION.split("."))
UNSUPPORTED_VERSION = f"{MAJOR}.{MINOR - 1}"

# A fake interpreter of a given version, which also fakes the programs in its environments.
FAKE_PYTHON = """
import shutil
import sys
from pathlib import Path

me, arguments = Path(sys.argv[0]), sys.argv[1:]
if arguments == ["--version"]:
    print("Python", VERSION)
elif arguments[0] == "-c":
    sys.version_info = tuple(map(int, VERSION.split(".")))
    sys.modules["pip"] = sys if me.with_name("pip").exists() else None
    exec(arguments[1])
elif arguments[:2] == ["-m", "venv"]:
    folder = Path(arguments[-1])
    if "--clear" in arguments:
        shutil.rmtree(folder)
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "pyvenv.cfg").touch()
    for name in ("python", "pip", "streamlit"):
        if not (folder / "bin" / name).exists():  # the real venv keeps the old Python too
            shutil.copy(me, folder / "bin" / name)
elif arguments[:2] == ["-m", "ensurepip"]:
    shutil.copy(me, me.with_name("pip"))
elif arguments[:2] == ["-m", "pip"]:
    assert me.with_name("pip").exists()
    sys.exit("No matching distribution found" if VERSION == TOO_OLD else 0)
else:
    print("The app runs on", VERSION)
"""


def write_program(path, text):
    """Write `text` to `path` as an executable file, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)
    return path


def build_clean_environment(**variables):
    """Return `os.environ` plus `variables`, without Streamlit's or a parent `make`'s variables."""
    excluded_prefixes = ("STREAMLIT_", "MAKE", "MFLAGS", "VENV")
    return {k: v for k, v in os.environ.items() if not k.startswith(excluded_prefixes)} | variables


@pytest.fixture
def checkout(tmp_path):
    """Return a directory with only the Makefile and requirements.txt. Skip if make is missing."""
    if not shutil.which("make"):
        pytest.skip("make is not installed.")
    for name in ("Makefile", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def write_fake_python(checkout, version):
    """Write a fake interpreter that reports `version`, and return its path."""
    header = f"#!{sys.executable}\nVERSION, TOO_OLD = {version!r}, {UNSUPPORTED_VERSION!r}"
    return write_program(checkout / f"python{version}", header + FAKE_PYTHON)


def run_make(checkout, version):
    """Run `make run` with a fake interpreter of `version`, and return the completed process."""
    command = ["make", "run", f"PYTHON={write_fake_python(checkout, version)}"]
    return subprocess.run(
        command, cwd=checkout, env=build_clean_environment(), capture_output=True, text=True
    )


def create_venv(checkout, version):
    """Create a fake `.venv` with an interpreter of `version`."""
    subprocess.run(
        [write_fake_python(checkout, version), "-m", "venv", checkout / ".venv"], check=True
    )


def test_unsupported_python_is_rejected_before_creating_environment(checkout):
    result = run_make(checkout, UNSUPPORTED_VERSION)
    assert result.returncode != 0
    assert f"needs Python {MIN_VERSION} or later" in result.stderr
    assert f"Python {UNSUPPORTED_VERSION}" in result.stderr
    assert not (checkout / ".venv").exists()


def test_environment_with_unsupported_python_is_recreated(checkout):
    create_venv(checkout, UNSUPPORTED_VERSION)
    assert f"The app runs on {MIN_VERSION}" in run_make(checkout, MIN_VERSION).stdout


def test_environment_without_python_is_recreated(checkout):
    run_make(checkout, MIN_VERSION)
    program = checkout / ".venv" / "bin" / "python"
    program.unlink()
    assert f"The app runs on {MIN_VERSION}" in run_make(checkout, MIN_VERSION).stdout
    assert program.exists()


def test_environment_without_pip_keeps_its_packages(checkout):
    create_venv(checkout, MIN_VERSION)
    (checkout / ".venv" / "bin" / "pip").unlink()
    (package := checkout / ".venv" / "a package").touch()
    assert f"The app runs on {MIN_VERSION}" in run_make(checkout, MIN_VERSION).stdout
    assert package.exists()


def test_windows_environment_is_not_cleared(checkout):
    interpreter = write_program(checkout / ".venv" / "Scripts" / "python.exe", "")
    (checkout / ".venv" / "pyvenv.cfg").touch()
    assert "Windows environment" in run_make(checkout, MIN_VERSION).stderr
    assert interpreter.exists()


def test_valid_environment_is_kept_regardless_of_python_variable(checkout):
    create_venv(checkout, MIN_VERSION)
    (package := checkout / ".venv" / "a package").touch()
    assert f"The app runs on {MIN_VERSION}" in run_make(checkout, UNSUPPORTED_VERSION).stdout
    assert package.exists()


def test_directory_that_is_not_an_environment_is_not_cleared(checkout):
    notes = write_program(checkout / ".venv" / "notes.txt", "mine")
    assert run_make(checkout, MIN_VERSION).returncode == 0
    assert notes.exists()


@pytest.fixture
def commands(checkout):
    """Return both commands that start the real app, using the current interpreter's packages."""
    venv, python = checkout / ".venv", shlex.quote(sys.executable)
    write_program(venv / "bin" / "python", f'#!/bin/sh\nexec {python} "$@"\n')
    (venv / ".app").touch()
    module, function = PROJECT["scripts"]["descent-lab"].removeprefix("descent_lab.").split(":")
    return {
        "make run": ["make", "run", f"VENV={venv}", f"--assume-old={venv / '.app'}"],
        "descent-lab": [sys.executable, "-c", f"import {module}; {module}.{function}()"],
    }


def start_and_get_addresses(command, **variables):
    """Start a server with `command`, and return the IP addresses on which it listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = build_clean_environment(
        STREAMLIT_SERVER_PORT=str(port),
        STREAMLIT_SERVER_HEADLESS="true",
        STREAMLIT_LOGGER_HIDE_WELCOME_MESSAGE="true",  # which may look up the public address
        **variables,
    )
    server = psutil.Popen(command, cwd=ROOT, env=environment)
    try:
        deadline = time.monotonic() + 60
        while server.poll() is None and time.monotonic() < deadline:
            if addresses := get_listening_addresses(server, port):
                return addresses
            time.sleep(0.1)
        pytest.fail("The server did not start.")
    finally:
        if server.poll() is None:
            for process in [*server.children(recursive=True), server]:
                process.kill()
            server.wait()


def get_listening_addresses(server, port):
    """Return the IP addresses on which `server` or its children listen on `port`."""
    try:
        processes = [server, *server.children(recursive=True)]
        connections = [
            connection for process in processes for connection in process.net_connections()
        ]
    except psutil.NoSuchProcess:  # make runs some short commands first
        return set()
    return {
        connection.laddr.ip
        for connection in connections
        if connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
    }


@pytest.mark.parametrize("variables", [{}, {"STREAMLIT_SERVER_ADDRESS": ""}])
@pytest.mark.parametrize("launcher", ["make run", "descent-lab"])
def test_app_listens_on_loopback_by_default(commands, launcher, variables):
    assert start_and_get_addresses(commands[launcher], **variables) <= {"127.0.0.1", "::1"}


# A second loopback address tests precedence without exposing the app to the network.
requires_second_loopback_address = pytest.mark.skipif(
    sys.platform != "linux", reason="Needs 127.0.0.2."
)


@requires_second_loopback_address
@pytest.mark.parametrize("launcher", ["make run", "descent-lab"])
def test_address_variable_overrides_default(commands, launcher):
    assert start_and_get_addresses(commands[launcher], STREAMLIT_SERVER_ADDRESS="127.0.0.2") == {
        "127.0.0.2"
    }


@requires_second_loopback_address
def test_address_option_overrides_default(commands):
    command = [*commands["descent-lab"], "--server.address", "127.0.0.2"]
    assert start_and_get_addresses(command) == {"127.0.0.2"}


def test_config_file_sets_no_server_address():
    """Community Cloud must choose the address itself."""
    config = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    assert "address" not in config["server"]


def test_deployment_needs_no_system_packages():
    """Community Cloud stops a deployment if apt fails on `packages.txt`."""
    assert not (ROOT / "packages.txt").exists()
