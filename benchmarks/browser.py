"""The real studio in a real Chromium, for benchmarks and pictures."""

import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def start_studio(run: Path, port: int = 0) -> tuple[subprocess.Popen, str]:
    """The server's process and its address."""
    command = [sys.executable, "-m", "pilotfish", "studio", run, "--no-browser", f"--port={port}"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    if not (found := re.search(r"http://\S+", process.stdout.readline())):
        raise RuntimeError("The studio did not start.")
    return process, found[0]


def chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def studio(run: Path, size: tuple[int, int] = (1366, 768)) -> Iterator[tuple[Page, str]]:
    """An empty tab, and the address to open in it."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(120_000)
        process, address = start_studio(run)
        try:
            yield page, address
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def on_picture(page: Page, x: float, y: float) -> tuple[float, float]:
    """Where a pixel of the viewer's frame is on the page."""
    canvas = page.locator(".viewer canvas[data-frame]")
    left, top, scale = map(float, canvas.get_attribute("data-placing").split())
    box = canvas.bounding_box()
    return box["x"] + left + x * scale, box["y"] + top + y * scale


def stored(page: Page, *keys: str) -> None:
    """Press keys, and wait until the page shows the change that the last one makes."""
    for key in keys[:-1]:
        page.keyboard.press(key)
    with page.expect_response(re.compile(r"/api/(edit|undo|facts)\?$")) as answer:
        page.keyboard.press(keys[-1])
    text = answer.value.text()
    if not answer.value.ok:
        raise RuntimeError(text)
    page.evaluate("new Promise(requestAnimationFrame)")
