"""A page in headless Chromium, at the size of a laptop's screen."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

LAPTOP = {"width": 1366, "height": 700}  # 768 px, less the browser's own bars
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium on PATH."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise FileNotFoundError("there is no chromium on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


def settle(page: Page) -> None:
    """Wait until the review app has drawn all that it asked for."""
    page.bring_to_front()  # a tab in the background draws only once a second
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector("main[aria-busy=false]")
    page.wait_for_selector(".leaflet-zoom-anim, .leaflet-tile:not(.leaflet-tile-loaded)", state="detached")
