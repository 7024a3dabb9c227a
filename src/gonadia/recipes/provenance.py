"""Which files of the data folder a shipped model learns from, so that none of them passes for a test."""

from pathlib import Path

from gonadia.images.sources import content_hash
from gonadia.models.card import Card
from gonadia.recipes import datasets
from gonadia.recipes.smear_stage import staged_rows

# By model, what it sees as its own kind of image. What only shows it other tissue could not test it anyway.
_PATTERNS = {
    "mouse-dapi": ["dapi/staged/*.png", "dapi/strip/0[4-7].png"],
    "dog-he": ["he/carnivore/images/*", "he/mouse_fields/images/*"],
}


def training_files(model: str, data: Path) -> list[Path]:
    if model == "smear":
        return [
            data / "smear" / file
            for file in {*datasets.smear_training_rows(data).file, *staged_rows(data).file}
        ]
    files = [path for pattern in _PATTERNS[model] for path in data.glob(pattern)]
    return files + (datasets.nuinsseg_split(data)[0] if model == "dog-he" else [])


def with_training_images(card: Card, data: Path) -> Card:
    files = training_files(card.protocol or card.task, data)
    return card.model_copy(update={"training_images": []}).adding_images(map(content_hash, files))
