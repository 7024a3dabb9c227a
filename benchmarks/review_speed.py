"""What a view and a correction cost in the review app, on slides of three sizes.

python benchmarks/review_speed.py

Figures are CPU milliseconds, of the server and of the page's main thread, as medians of `REPEATS`.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from chromium import LAPTOP, chromium, settle
from playwright.sync_api import Browser
from review_slides import PIECE_PX, UM_PER_PX, analysed_piece, repeated

from gonadia import api
from gonadia.study.store import open_study

# Pieces across, and whether the file has a pyramid. A mouse testis is about 6 mm across.
SLIDES = {"small": (3, True), "section": (9, False), "million": (18, True)}
REPEATS = 7


def measure(browser: Browser, study: Path, tubule: pd.Series, cell: pd.Series) -> dict[str, float]:
    """`tubule` and `cell` lie in the first piece. Each repeat goes to their copies in another."""
    costs: dict[str, list[float]] = defaultdict(list)
    with open_study(study) as opened:
        (entry,) = opened.inputs()
        calls = opened.tubules(entry)
    sizes = np.array([len(calls), sum(sum(call.counts.values()) for call in calls)])
    across = entry.width // PIECE_PX
    with api.review(study, browser=False) as app:
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(600_000)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def clocks() -> np.ndarray:
            metrics = {own["name"]: own["value"] for own in tools.send("Performance.getMetrics")["metrics"]}
            # This thread only drives the browser.
            return 1000 * np.array([time.process_time() - time.thread_time(), metrics["TaskDuration"]])

        def timed(name: str, action: Callable[[], object]) -> None:
            before = clocks()
            action()
            settle(page)
            for side, cost in zip(("server", "page"), clocks() - before, strict=True):
                costs[f"{name}, {side}"].append(cost)

        def go(name: str, query: str) -> None:
            timed(name, lambda: page.evaluate("(hash) => location.hash = hash", f"{slide}?{query}"))

        def saved(name: str, key: str, message: str) -> None:
            timed(
                name, lambda: (page.keyboard.press(key), page.wait_for_selector(f"#toast >> text={message}"))
            )

        page.goto(app.url)
        slide = page.locator("a.slide").get_attribute("href")
        go("first opening", "")
        go("first close view", f"tubule={tubule.tubule}")
        for repeat in range(1, REPEATS + 1):
            row, column = divmod(repeat, 3)
            numbers = [tubule.tubule, cell.cell] + (row * across + column) * sizes // across**2
            go("2 mm view", f"at={1.5 * PIECE_PX}_{1.5 * PIECE_PX}_-3")
            go("view of one tubule", f"tubule={numbers[0]}")
            saved("correct a stage", "6", "is unstaged")
            saved("undo", "Control+z", "Undone")
            go("view of one cell", f"cell={numbers[1]}")
            saved("correct a cell", "0", "is other")
            timed("whole slide", page.get_by_label("Whole image").click)
        page.close()
        before = time.process_time()
    costs["tables and report, when stopped"] = [1000 * (time.process_time() - before)]
    about = {"mm across": across * PIECE_PX * UM_PER_PX / 1000, "tubules": sizes[0], "cells": sizes[1]}
    return about | {name: float(np.median(own)) for name, own in costs.items()}


def main(folder: Path) -> None:
    piece = analysed_piece(folder)
    tubule = pd.read_csv(piece / "tables" / "tubules.csv").query("not touches_edge").iloc[0]
    cells = pd.read_parquet(piece / "tables" / "cells")
    cell = cells[cells.tubule == tubule.tubule].iloc[0]
    with chromium() as browser:
        costs = {
            name: measure(browser, repeated(piece, *size), tubule, cell) for name, size in SLIDES.items()
        }
    table = pd.DataFrame(costs)
    print(table.round().astype(int).assign(ratio=(table.million / table.small).round(2)).to_string())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
