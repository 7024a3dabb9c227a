"""Which files of the data folder a shipped model learns from, so that none of them passes for a test."""

from pathlib import Path

from gonadia.images.sources import content_hash
from gonadia.models.card import Card
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import TEST_MINK, lab_pictures
from gonadia.recipes.smear_examples import staged_rows
from gonadia.testis.protocol import load_protocol


def training_files(model: str, data: Path) -> list[Path]:
    if model == "smear":
        lavages = datasets.lavage_training_rows(data).query("for_network")
        parts = (datasets.smear_training_rows(data), lavages, staged_rows(data))
        return [data / "smear" / file for file in {file for rows in parts for file in rows.file}]
    # What only shows a model other tissue could not test it anyway.
    if load_protocol(model).fluorescent:
        panels = (data / "dapi" / "nakata" / file for file in datasets.nakata_training_panels(data).file)
        return [*data.glob("dapi/staged/*.png"), *data.glob("dapi/strip/0[4-7].png"), *panels]
    # The nucleus network learned from every bear, and from the mink that the tubule network learned from.
    carnivores = datasets.carnivore_fields(data).items()
    return [
        *(path for animal, paths in carnivores if animal != TEST_MINK for path in paths),
        *data.glob("he/mouse_fields/images/*"),
        *(picture.path for use in ("train", "tuning") for picture in lab_pictures(data, use).values()),
        *datasets.nuinsseg_split(data)[0],
    ]


def with_training_images(card: Card, data: Path) -> Card:
    files = training_files(card.protocol or card.task, data)
    return card.model_copy(update={"training_images": []}).adding_images(map(content_hash, files))
