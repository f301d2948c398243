"""A real server in its own process, and a real Chromium."""

import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect, sync_playwright

import pilotfish
from benchmarks.browser import QUIET, chromium, start_studio
from tests.studio.runs import video_run


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    port: int
    token: str

    def kill(self):
        self.process.kill()
        self.process.communicate()


def start_server(run, port=0):
    process, address = start_studio(run, port)
    found = re.fullmatch(r"http://127.0.0.1:(\d+)/\?token=(\S+)", address)
    return Server(process, address, int(found[1]), found[2])


@pytest.fixture
def serve():
    """Start `pilotfish studio` on a run. It is killed when the test ends."""
    servers = []

    def start(run, port=0):
        servers.append(start_server(run, port))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    if not chromium():
        pytest.skip("there is no chromium on the PATH; on Debian, apt-get install chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=QUIET)


@pytest.fixture
def page(browser):
    """A tab, which must raise no script error and ask nothing of any other host."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on(
        "request",
        lambda sent: re.match("http://127.0.0.1:|blob:|data:", sent.url) or faults.append(sent.url),
    )
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filmed")
    video_run(folder)
    return folder


@pytest.fixture
def run(filmed, tmp_path):
    """A copy of `video_run`, whose footage is shared."""
    return pilotfish.open_run(shutil.copytree(filmed / "run", tmp_path / "run"))
