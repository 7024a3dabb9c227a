"""Make the pictures of the app in docs/images again, by following the tutorials on simulated images.

python benchmarks/screenshots.py [FOLDER [TUTORIAL...]]   # the studies are kept in FOLDER, which must be new
"""

import io
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from chromium import LAPTOP, chromium, settle
from PIL import Image
from playwright.sync_api import Page

from gonadia import api
from gonadia.simulate.section import simulate_section
from gonadia.simulate.smear import simulate_smear
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.web.app_server import App

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SEED = 910_000
UM_PER_PX, DOG_UM_PER_PX = 0.4, 0.5
FIELD_UM = (760, 620)
DOG_STAGES = ["V", "V", "V", "I-II", "III-IV", "VI-VII", "VIII"]
STAGES = {"D": "diestrus", "P": "proestrus", "E": "estrus"}
RACK, EARLIER_DAYS = "PDEDEDPDDED", "EDD"


def save(page: Page, name: str, height_px: int = LAPTOP["height"]) -> None:
    settle(page)
    page.locator(".frame img:visible, .waiting img:visible").evaluate_all(
        "(images) => Promise.all(images.map((image) => ((image.loading = 'eager'), image.decode())))"
    )
    page.wait_for_timeout(800)  # tiles fade in
    page.locator("#toast").evaluate("(toast) => toast.click()")
    picture = (
        Image.open(io.BytesIO(page.screenshot())).convert("RGB").crop((0, 0, LAPTOP["width"], height_px))
    )
    picture.save(IMAGES / name, quality=62, optimize=True)


def click(page: Page, name: str, role: str = "button") -> None:
    settle(page)
    page.get_by_role(role, name=name).first.click()  # type: ignore[arg-type]


def press(page: Page, key: str) -> None:
    settle(page)
    page.keyboard.press(key)


def make_study(page: Page, name: str, groups: dict[str, str]) -> None:
    page.get_by_label("Name of the new study").fill(name)
    click(page, "Make the study")
    for group, animals in groups.items():
        page.get_by_label("Animals", exact=True).fill(animals)
        page.get_by_label("Group", exact=True).fill(group)
        click(page, "Add")
        settle(page)
    click(page, "Add images", "link")


def add(page: Page, job: str, files: list[Path]) -> None:
    page.get_by_label("They show").select_option(job)
    settle(page)
    page.get_by_label("Choose files…").set_input_files(files)
    page.locator(".waiting").first.wait_for()


def analyse(page: Page) -> None:
    click(page, "Analyse")
    page.locator(".summary").get_by_role("button", name="Close").click()


def photograph(path: Path, letter: str, seed: int) -> Path:
    Image.fromarray(simulate_smear(STAGES[letter], SEED + seed, 720, 540).pixels).save(path, quality=92)
    return path


def smears(page: Page, folder: Path) -> None:
    make_study(page, "Cycling", {"control": "F1-F6", "dosed": "F7-F12"})
    days = [date.today() - timedelta(len(EARLIER_DAYS) - n) for n in range(len(EARLIER_DAYS))]
    earlier = {
        photograph(folder / f"F1_{day}.jpg", letter, 50 + n): {"animal": "F1", "date": str(day)}
        for n, (day, letter) in enumerate(zip(days, EARLIER_DAYS, strict=True))
    }
    add(page, "smear", [photograph(folder / f"IMG_{n:04}.jpg", own, n) for n, own in enumerate(RACK, 1)])
    click(page, "Match in order")
    page.get_by_label("Animal of IMG_0009.jpg").fill("F10")
    click(page, "Go on from IMG_0009.jpg")
    save(page, "tutorial-smears-add.jpg")
    analyse(page)
    save(page, "tutorial-smears-today.jpg", 420)
    second_field = photograph(folder / "F1_second_field.jpg", RACK[0], 60)
    earlier[second_field] = {"animal": "F1", "date": str(date.today())}
    api.smear(list(earlier), folder / "Cycling", samples=dict(earlier.items()))
    page.reload()
    page.locator("a.chip").filter(
        has=page.get_by_text("F1", exact=True).or_(page.get_by_text("F1 ?"))
    ).click()
    save(page, "review-smear.jpg")


def markers(page: Page, folder: Path) -> None:
    """The marker lights the large nuclei, which are mostly pachytene spermatocytes."""
    drawn = render_dapi(simulate_section("mouse", SEED, (560, 440)), UM_PER_PX, SEED)
    lit = np.zeros(drawn.pixels.shape, np.float32)
    for outline in drawn.outlines_px.round().astype(np.int32):
        if cv2.contourArea(outline) * UM_PER_PX**2 > 55:
            cv2.fillPoly(lit, [outline], 1)
    glow = cv2.GaussianBlur(lit, (0, 0), 1.5)
    marker = np.random.default_rng(SEED).poisson(10 + glow * (70 + 0.6 * drawn.pixels)).clip(max=255)
    pixels = np.stack([marker, drawn.pixels]).astype(np.uint8)
    tifffile.imwrite(folder / "section.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    make_study(page, "Antibody", {})
    add(page, "mouse-dapi", [folder / "section.tif"])
    page.get_by_label("Animal of").fill("M1")
    page.get_by_label("Pixel size of").fill(str(UM_PER_PX))
    page.keyboard.press("Tab")
    click(page, "Channel 2")
    save(page, "tutorial-markers-add.jpg", 520)
    analyse(page)
    click(page, "section.tif", "link")
    click(page, "Channel 1")
    page.get_by_label("Name of the marker").fill("SYCP3")
    page.get_by_label("Threshold", exact=True).fill("50")
    page.keyboard.press("Enter")
    page.keyboard.press("+")
    save(page, "tutorial-markers-threshold.jpg")


def he(page: Page, folder: Path) -> None:
    """The dosed dogs have lost most SG/PL of stage V. One has also lost other cells in some tubules."""
    scale = {"resolution": (1e4 / DOG_UM_PER_PX,) * 2, "resolutionunit": "CENTIMETER"}
    for number, (seed, loss, damaged) in enumerate([(2, 0, 0), (2, 0.8, 0), (3, 0.8, 0.4)], 1):
        lesions = {"losses": {"SG/PL": loss}, "losses_in": ["V"], "damaged_share": damaged}
        section = simulate_section("dog", SEED + seed, FIELD_UM, stages=DOG_STAGES, **lesions)
        pixels = render_he(section, DOG_UM_PER_PX, SEED).pixels
        tifffile.imwrite(folder / f"dog{number}.tif", pixels, tile=(256, 256), **scale)
    make_study(page, "Dog study", {"control": "dog1", "dosed": "dog2, dog3"})
    add(page, "dog-he", sorted(folder.glob("dog?.tif")))
    analyse(page)
    tubules = pd.read_csv(folder / "Dog study" / "tables" / "tubules.csv").query("animal == 'dog1'")
    offsets = (tubules.x_px - tubules.x_px.mean()).abs() + (tubules.y_px - tubules.y_px.mean()).abs()
    study, slide = page.url.partition("#")[0], page.locator("a.slide").first.get_attribute("href")
    api.report(folder / "Dog study", control="control")
    page.goto(f"{study}{slide}?tubule={tubules.tubule[offsets.idxmin()]}")
    press(page, "-")
    save(page, "review-slide.jpg")
    page.goto(f"{study}#/compare?stage=V&type=SG%2FPL")
    save(page, "tutorial-he-compare.jpg")
    page.goto(f"{study}#/candidates")
    save(page, "review-candidates.jpg")
    press(page, "Enter")
    page.get_by_label("Cells", exact=True).uncheck()
    press(page, "f")
    page.get_by_label("Term", exact=True).select_option("germ cell depletion")
    press(page, "4")
    page.get_by_label("Comment").fill("no spermatids")
    save(page, "review-finding.jpg")


def demo(page: Page, folder: Path) -> None:
    start = page.url
    click(page, "Try the demo")
    page.get_by_role("link", name="Open the report").wait_for()
    page.goto(start)
    page.get_by_text("It is made in").evaluate(
        "(line) => (line.textContent = 'It is made in ~/gonadia-studies')"
    )
    save(page, "app-start.jpg", 460)
    page.set_viewport_size({"width": 1100, "height": 840})
    page.goto((folder / "demo" / "report.html").as_uri())
    page.screenshot(path=IMAGES / "report.jpg", quality=75)


def main(folder: Path, chosen: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with App(folder, who="Ann") as app, chromium() as browser:
        for tutorial in (smears, markers, he, demo):
            if tutorial.__name__ in chosen or not chosen:
                page = browser.new_page(viewport=LAPTOP, locale="en-GB")
                page.set_default_timeout(300_000)
                page.goto(app.url)
                tutorial(page, folder)
                page.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve(), sys.argv[2:])
