"""Make the pictures of the review app in docs/images again, from a simulated study.

python benchmarks/screenshots.py [FOLDER]   # the study is kept in FOLDER, if one is given
"""

import io
import sys
import tempfile
from pathlib import Path

import pandas as pd
import tifffile
from chromium import LAPTOP, chromium, settle
from PIL import Image
from playwright.sync_api import Page

from gonadia import api
from gonadia.simulate.section import simulate_section
from gonadia.simulate.smear import simulate_smear
from gonadia.simulate.stains import render_he

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SEED = 910_000
UM_PER_PX = 0.4
DAYS = ["diestrus", "proestrus", "estrus", "diestrus", "diestrus", "proestrus"]


def simulate(folder: Path) -> Path:
    """One dog section, and six days of smears of one mouse."""
    study, smears = folder / "simulated", folder / "smears"
    smears.mkdir(parents=True, exist_ok=True)
    for day, stage in enumerate(DAYS, 1):
        Image.fromarray(simulate_smear(stage, SEED + day).pixels).save(
            smears / f"M1_2026-03-0{day}.jpg", quality=92
        )
    api.smear(smears, study, pattern="{animal}_{date}")
    pixels = render_he(simulate_section("dog", SEED, (1100, 900)), UM_PER_PX, SEED).pixels
    scale = {"resolution": (1e4 / UM_PER_PX,) * 2, "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(folder / "simulated-dog.tif", pixels, tile=(256, 256), **scale)
    api.testis(folder / "simulated-dog.tif", study, protocol="dog-he")
    return study


def save(page: Page, name: str) -> None:
    settle(page)
    page.wait_for_timeout(600)  # tiles fade in
    Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(IMAGES / name, quality=72, optimize=True)


def main(folder: Path) -> None:
    tubules = pd.read_csv((study := simulate(folder)) / "tables" / "tubules.csv")
    with api.review(study, browser=False, who="reviewer") as app, chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.goto(app.url)
        middle = (
            (tubules.x_px - tubules.x_px.mean()).abs() + (tubules.y_px - tubules.y_px.mean()).abs()
        ).idxmin()
        page.goto(f"{app.url}{page.locator('a.slide').get_attribute('href')}?tubule={tubules.tubule[middle]}")
        settle(page)
        page.keyboard.press("-")
        save(page, "review-slide.jpg")
        page.goto(app.url + "#/images")
        page.locator("a.chip").last.click()
        save(page, "review-smear.jpg")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
