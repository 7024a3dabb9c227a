"""What the tests in headless Chromium share."""

import re
import runpy
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from conftest import table
from playwright.sync_api import expect
from scipy.spatial import KDTree

from gonadia import api

DRIVER = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "chromium.py"))
settle = DRIVER["settle"]
expect.set_options(timeout=60_000)


@contextmanager
def visiting(browser, app):
    """Yield the app's first page. A script error, or a request to anything else, fails the test."""
    faults, ours = [], (app.url, "blob:")
    with browser.new_context(viewport=DRIVER["LAPTOP"]) as tabs:
        tabs.set_default_timeout(60_000)
        tabs.on("weberror", lambda error: faults.append(error.error))
        tabs.on("request", lambda asked: asked.url.startswith(ours) or faults.append(asked.url))
        page = tabs.new_page()
        page.goto(app.url)
        settle(page)
        yield page
    assert not faults


@contextmanager
def reviewing(browser, study, **options):
    with api.review(study, browser=False, **{"who": "Ann"} | options) as app, visiting(browser, app) as page:
        yield app, page


@contextmanager
def holding(page, pattern):
    """Keep the requests that match waiting until the block ends, as a slow disk would. Yields them."""
    held, is_holding = [], True
    page.route(re.compile(pattern), lambda route: held.append(route) if is_holding else route.fallback())
    yield held
    is_holding = False
    for route in held:
        route.fallback()


def on_screen(page, x_px, y_px):
    """Where a pixel of the slide lies in the window."""
    settle(page)
    x, y, zoom = map(float, re.search(r"at=([^&]+)", page.evaluate("location.hash"))[1].split("_"))
    box = page.locator(".map").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return middle[0] + (x_px - x) * 2**zoom, middle[1] + (y_px - y) * 2**zoom


def painted(page):
    """How many pixels of the overlay's tiles are not clear."""
    settle(page)
    return page.locator(".shapes canvas").evaluate_all("""(tiles) => tiles.reduce((sum, tile) => sum +
        new Uint32Array(tile.getContext("2d").getImageData(0, 0, tile.width, tile.height).data.buffer)
        .filter(Boolean).length, 0)""")


def press(page, key, toast):
    settle(page)
    page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text(toast)
    settle(page)


def click(page, name):
    settle(page)
    page.get_by_role("button", name=name, exact=True).last.click()


def update_tables(page):
    click(page, "Update tables")
    expect(page.get_by_role("button", name="Tables current")).to_be_visible()


def largest(study):
    return table(study, "tubules").query("not excluded").nlargest(1, "area_um2").iloc[0]


def free_places(study, tubule, count):
    """Points near a tubule's centre that lie in no nucleus, and apart from each other."""
    row, cells = (
        table(study, "tubules").set_index("tubule").loc[tubule],
        pd.read_parquet(study / "tables/cells"),
    )
    grid = np.mgrid[-120:121:24, -120:121:24].reshape(2, -1).T + np.array([row.x_px, row.y_px])
    room_px = KDTree(cells[["x_px", "y_px"]]).query(grid)[0]
    return grid[np.argsort(-room_px)[:count]].tolist()
