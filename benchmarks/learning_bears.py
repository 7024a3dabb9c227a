"""`gonadia train --deep` on one bear's tubule masks, from weights that saw no bear, tested on the others."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from dog_accuracy import FOLDS, outline_counts
from scoring import Figure, share

from gonadia import api
from gonadia.models.folder import load_model, save_model
from gonadia.training.datasets import carnivore_fields
from gonadia.training.lab import train_testis


def figures(data: Path, scratch: Path) -> Iterator[Figure]:
    shipped, start = load_model("dog-he"), scratch / "start"
    files = shipped.files | {"tubules.onnx": (FOLDS / "without-bears.onnx").read_bytes()}
    save_model(start, shipped.card, files)
    bears = {name: images for name, images in carnivore_fields(data).items() if name.startswith("bear")}
    for name, images in bears.items():
        study = api.testis(images, scratch / name, protocol="dog-he", um_per_px=0.4, model=start).folder
        masks = [image.parents[1] / "whole_tubules" / f"{image.stem}.png" for image in images]
        drawn = api.import_annotations(study, masks).table.objects.sum()
        trained = train_testis(study, scratch / f"{name}-model", model=start, deep=True).folder
        others = [image for other, own in bears.items() if other != name for image in own]
        for when, folder in {"before": start, f"after its {drawn} masks": trained}.items():
            model = load_model("dog-he", folder)
            counts = [outline_counts(image, model, model.networks["tubules"]) for image in others]
            found, whole, false, outlined, _ = np.sum(counts, axis=0).tolist()
            about = f"Bears other than {name.removeprefix('bear_')}, {when}"
            yield share(about, "whole tubules found at IoU 0.5", found, whole, "expert")
            yield share(about, "outlines clear of the frame that match none", false, outlined, "expert")
