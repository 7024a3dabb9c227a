"""`gonadia train --deep` on one bear's tubule masks, from weights that saw no bear, tested on the others."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from dog_accuracy import FOLDS, outlined
from scoring import Figure, estimated, share

from gonadia import api
from gonadia.models.folder import Model, load_model, save_model
from gonadia.recipes.datasets import carnivore_fields, carnivore_tubules, label_image
from gonadia.training.lab import train_testis

MIN_AREA_UM2 = 3000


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
            model, about = (
                load_model("dog-he", folder),
                f"Bears other than {name.removeprefix('bear_')}, {when}",
            )
            whole, every = (
                np.concatenate([overlaps(image, truth(image), model) for image in others])
                for truth in (partial(label_image, folder="whole_tubules"), carnivore_tubules)
            )
            yield share(
                about, "whole tubules found at IoU 0.5", int((whole > 0.5).sum()), len(whole), "expert"
            )
            mean = estimated(
                about, "mean IoU of all tubules", (every.mean(), np.nan, np.nan), len(every), "expert"
            )
            yield Figure(mean, f"n = {len(every)}")


def overlaps(image: Path, truth: np.ndarray, model: Model) -> np.ndarray:
    """Each labelled tubule's best IoU with an outline. Slivers that the frame cuts off are passed over."""
    found = outlined(image, model, model.networks["tubules"])[1]
    masks = (truth == label for label in np.unique(truth)[1:])
    return np.array(
        [
            max(
                (
                    (mask & (found == n)).sum() / (mask | (found == n)).sum()
                    for n in np.unique(found[mask])
                    if n
                ),
                default=0,
            )
            for mask in masks
            if mask.sum() * 0.4**2 > MIN_AREA_UM2
        ]
    )
