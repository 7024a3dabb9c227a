"""The real and simulated pictures that the smear network learns from."""

from functools import cached_property
from pathlib import Path

import numpy as np

from gonadia.images.files import read_rgb
from gonadia.recipes.datasets import nuinsseg_training_images, smear_boxes, smear_training_rows
from gonadia.recipes.lavages import Lavage, training_lavages
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.stage import FOUR_STAGES
from gonadia.training.network_specs import rescale
from gonadia.training.run import Run
from gonadia.training.smear_cameras import simulated_lavages
from gonadia.training.smear_crops import SmearField, at_working_zoom, simulated_sections, stored_smear


class SmearFields:
    """What the rounds learn from. Each set is read or drawn when it is first needed."""

    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def boxed(self) -> list[SmearField]:
        fields = []
        for row in smear_training_rows(self.run.data).itertuples():
            rgb = read_rgb(self.run.data / "smear" / row.file)
            cells = smear_boxes(self.run.data / "smear" / row.boxes, rgb.shape)
            if len(cells):
                fields.append(at_working_zoom(rgb, cells))
        return fields

    @cached_property
    def diestrus(self) -> list[SmearField]:
        """The boxed fields of mostly leukocytes, which are few, and a paler copy of each."""
        fields = [own for own in self.boxed if (own.cells[:, 0] == 0).sum() > 5 + 0.6 * len(own.cells)]
        return fields + [_paler(own) for own in fields]

    @cached_property
    def lavages(self) -> list[Lavage]:
        return training_lavages(self.run.data)

    @cached_property
    def simulated(self) -> list[SmearField]:
        drawn = (
            simulate_smear(stage, self.run.seed * 1000 + i, 640, 640)
            for i, stage in enumerate(["diestrus", *FOUR_STAGES] * self.run.scaled(20))
        )
        return [at_working_zoom(smear.pixels, smear.cells) for smear in drawn]

    @cached_property
    def carpets(self) -> list[SmearField]:
        drawn = (
            simulate_smear("diestrus", self.run.seed * 1000 + 500 + i, 400, 400, covered=0.6 + i % 4 * 0.5)
            for i in range(self.run.scaled(16))
        )
        return [at_working_zoom(smear.pixels, smear.cells) for smear in drawn]

    @cached_property
    def simulated_lavages(self) -> list[SmearField]:
        return simulated_lavages(self.run.seed * 1000 + 10_000, self.run.scaled(280))

    @cached_property
    def other_tissue(self) -> list[SmearField]:
        return _other_tissue(self.run.data)

    @cached_property
    def sections(self) -> list[SmearField]:
        return simulated_sections(self.run)


def _paler(field: SmearField) -> SmearField:
    pixels = (200 * (field.pixels / 200) ** 0.45).round().astype(np.uint8)
    return SmearField(pixels, field.cells, field.fine and _paler(field.fine))


def _other_tissue(data: Path) -> list[SmearField]:
    tiles = nuinsseg_training_images(data)[::6]
    sections = sorted(data.glob("he/carnivore/images/*.jpg"))[::3] + sorted(
        data.glob("he/mouse_fields/images/*")
    )
    fluorescent = sorted(data.glob("dapi/dsb2018/images/*"))[::25] + sorted(
        data.glob("dapi/strip/0[4-7].png")
    )
    images = [stored_smear(read_rgb(path)) for path in tiles + sections + fluorescent]
    # Sections come at low power too, where their nuclei are as small as leukocytes.
    images += [rescale(image, 0.4) for image in images if min(image.shape[:2]) > 600] * 2
    return [SmearField(image, np.zeros((0, 4))) for image in images]
