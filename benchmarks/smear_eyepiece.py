"""Real smears behind a drawn eyepiece: does a soft edge change the call that a hard edge gives?"""

from pathlib import Path

import numpy as np
import typer
from scipy.special import ndtr

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.models.folder import load_model
from gonadia.recipes.datasets import lavage_labels, smear_labels
from gonadia.recipes.smear_copies import Camera
from gonadia.smear.analysis import analyse_photo

RADIUS, BLURS = 0.47, (0.02, 0.06)  # as shares of the picture's height


def through_eyepiece(rgb: np.ndarray, blur: float) -> np.ndarray:
    height, width = rgb.shape[:2]
    y, x = np.ogrid[:height, :width]
    inward = RADIUS - np.hypot(x - width / 2, y - height / 2) / height
    return (rgb * ndtr(inward / blur)[..., None]).astype(np.uint8)


def main(data: Path) -> None:
    model = load_model("smear")
    sets = {
        "Stained": smear_labels(data).query("source == 'secreit'").file[::3],
        "Unstained": lavage_labels(data).dropna(subset="stage").file[::2],
    }
    print("| Fields | Blur of the edge | Same stage | `not-a-smear` or `unfamiliar` |\n|---|---|---|---|")
    for name, files in sets.items():
        pictures = [Camera(800).copy(read_rgb(data / "smear" / file)) for file in files]
        calls = {
            blur: [analyse_photo(ArrayImage(through_eyepiece(rgb, blur)), model).call for rgb in pictures]
            for blur in (1e-6, *BLURS)
        }
        for blur, own in calls.items():
            same = sum(call.stage == hard.stage for call, hard in zip(own, calls[1e-6], strict=True))
            foreign = sum(not {"not-a-smear", "unfamiliar"}.isdisjoint(call.flags) for call in own)
            print(f"| {name} | {blur:.0%} | {same}/{len(own)} | {foreign} |")


if __name__ == "__main__":
    typer.run(main)
