"""The dog model on the nearest real tissue there is: tubules of polar bears."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scoring import Figure, exported_outlines, matched_labels, painted, share

from gonadia import api
from gonadia.models.folder import load_model, write_model
from gonadia.training.datasets import carnivore_fields, label_image

# Tubule networks that each saw two of the three bears, from train_bear_folds.py.
FOLDS = Path(__file__).parent / "bear_folds"


def bears(data: Path) -> dict[str, list[Path]]:
    return {animal: images for animal, images in carnivore_fields(data).items() if animal.startswith("bear")}


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    model = load_model("dog-he", folder)
    found = whole = false = outlined = 0
    for bear, images in bears(data).items():
        fold = Path(shutil.copytree(folder, scratch / f"without-{bear}"))
        shutil.copyfile(FOLDS / f"without-{bear}.onnx", fold / "tubules.onnx")
        write_model(fold, model.card, model.classifier)
        outcome = api.testis(images, scratch / bear, protocol="dog-he", um_per_px=0.4, model=fold)
        for image in images:
            truth = label_image(image, "whole_tubules")
            outlines = exported_outlines(outcome.folder / "qupath" / f"{image.stem}.geojson")
            pairs = matched_labels(truth, painted(outlines, truth.shape))
            found, whole = found + len(pairs), whole + len(np.unique(truth)) - 1
            # Tubules that touch the frame have no reference outline, so only the others can be called false.
            tubules = outcome.tables["tubules"]
            inner = set(tubules.tubule[(tubules.file == image.name) & ~tubules.touches_edge])
            false, outlined = false + len(inner - {b for _, b in pairs}), outlined + len(inner)
    name = "Polar bear tubules, one animal left out"
    yield share(name, "whole tubules found at IoU 0.5", found, whole, "expert", floor=0.75)
    yield share(name, "outlines clear of the frame that match none", false, outlined, "expert")
