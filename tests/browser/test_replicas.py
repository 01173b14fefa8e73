"""Two replicas behind nginx, with the configuration in docs/nginx.conf."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psutil
import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser_actions import download_file, get_browser_query, upload_table
from tests.support.harness import (
    PROJECT_ROOT,
    find_free_port,
    is_listening,
    start_server,
)
from tests.support.scheduling import wait_until

COOKIE_NAME = "descent_lab_route"
MAIN_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    log_format upstream "$route $upstream_addr"; access_log access.log upstream;
    {temporary_paths}
    {site}
}}"""


@contextmanager
def start_nginx(replicas, directory):
    """Run nginx on loopback with the documented configuration, and yield its port."""
    if not (executable := shutil.which("nginx")):
        pytest.fail("No nginx on PATH.") if os.environ.get("CI") else pytest.skip("No nginx.")
    port, site = find_free_port(), (PROJECT_ROOT / "docs/nginx.conf").read_text()
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}")
    for documented_port, replica in zip((8501, 8502), replicas, strict=True):
        site = site.replace(f":{documented_port} ", f":{replica.port} ")
    modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary_paths = " ".join(f"{module}_temp_path {module};" for module in modules)
    path = directory / "nginx.conf"
    path.write_text(MAIN_CONFIGURATION.format(temporary_paths=temporary_paths, site=site))
    with subprocess.Popen([executable, "-p", directory, "-c", path, "-e", "stderr"]) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()


def find_route_by_port(url, access_log_path):
    """Make requests with no cookie until both replicas have answered. Return a cookie for each."""

    def read_routes():
        requests.get(f"{url}/_stcore/health", timeout=10)
        lines = map(str.split, access_log_path.read_text().splitlines())
        return {int(address.rpartition(":")[2]): route for route, address in lines}

    wait_until(lambda: len(read_routes()) == 2)
    return read_routes()


def test_sessions_stick_to_a_replica_and_survive_its_failure(open_app, tmp_path):
    with ExitStack() as stack:
        replicas = [stack.enter_context(start_server()) for _ in range(2)]
        port = stack.enter_context(start_nginx(replicas, tmp_path))
        balancer = replace(replicas[0], url=f"http://127.0.0.1:{port}")
        routes = find_route_by_port(balancer.url, tmp_path / "access.log")

        def open_on_replica(replica, url):
            cookie = {"name": COOKIE_NAME, "value": routes[replica.port], "url": balancer.url}
            return open_app(url, balancer, allow_disconnect=True, cookies=[cookie])

        # A link gives the same run on both replicas.
        first = open_on_replica(replicas[0], "gd_variants?rate=0.02&steps=30")
        second = open_on_replica(replicas[1], first.page.url)
        assert second.get_metrics() == first.get_metrics()

        # An upload reaches the session's replica, and a download comes from it.
        for slope, tab in ((2, first), (3, second)):
            upload_table(tab, "\n".join(["x,y", *(f"{x},{slope * x}" for x in range(9))]).encode())
            assert f"8.0,{slope * 8}.0".encode() in download_file(tab, "gd_variants_data.csv")

        first.navigate_to_page("cost_landscape")
        expect(first.main.locator("h1")).to_have_text("Cost landscape")
        first.wait_until_idle()
        first.get_input("steps.typed").fill("7")
        first.get_input("steps.typed").press("Enter")
        first.page.wait_for_url("**steps=7&**")
        first.wait_until_idle()
        with first.page.expect_websocket():
            psutil.Process(replicas[0].pid).kill()
        expect(first.page.get_by_test_id("stApp")).to_have_attribute(
            "data-test-connection-state", "CONNECTED"
        )
        first.wait_until_idle()

        # The first browser continues on the other replica with its settings, and can upload there.
        assert get_browser_query(first)["steps"] == "7"
        upload_table(first, b"x,y\n1,5\n2,10\n3,15\n")
        # The second has noticed nothing, and still has its table.
        assert b"8.0,24.0" in download_file(second, "gd_variants_data.csv")
        assert "Traceback" not in replicas[1].log_path.read_text()
