"""The real bright-field pictures that the nucleus network learns from."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import lab_pictures, stored_slide
from gonadia.recipes.self_labelled import at_another_zoom, corrected, self_labelled
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import COARSEST_UM_PER_PX
from gonadia.training.network_specs import BRIGHT_FIELD
from gonadia.training.nucleus_crops import NucleusField

DIVISION_RADIUS_UM = 2.2
PYKNOTIC = "fyp_pas"  # the teacher takes their shrunken nuclei for sperm heads, so they are left to check on
SHARP_RATS = ("laminario_x200.jpg", "laminario_x400.jpg", "anas_field.png")


def labelled_rats(data: Path, teacher: Network) -> list[NucleusField]:
    """The sharpest pictures of rats, and a photograph of the first one's tubules at half its zoom."""
    pictures, fields = lab_pictures(data, "train"), []
    scale, types = BRIGHT_FIELD.cell_um_per_px, load_protocol(BRIGHT_FIELD.protocol).types
    for picture in (pictures[name] for name in SHARP_RATS):
        staged = [(own.shape_um, own.stage) for own in picture.outlines if own.kind == "tubule"]
        staged = [pair for pair in staged if pair[1]] or staged
        field = self_labelled(picture.surveyed(), BRIGHT_FIELD, teacher, staged, "rat")
        # The teacher has seen no real meiotic figure, and takes them for sperm heads.
        divisions = shapely.get_coordinates(shapely.centroid(picture.shapes("division"))) / scale
        fields.append(corrected(field, divisions, ["M"] * len(divisions), types, DIVISION_RADIUS_UM / scale))
    coarse = stored_slide(pictures["laminario_x100.jpg"].surveyed(), scale)
    # The first picture has eight tubules and the others one or two, so it is drawn more often.
    return [*fields, *[fields[0], at_another_zoom(fields[0], coarse)] * 3]


def other_testes(data: Path, teacher: Network) -> list[NucleusField]:
    """The other sites' tubules, whose stages are unknown.

    They need labels all the same: taught only to agree with itself, a network drifts to one type for all.
    """
    return [
        self_labelled(picture.surveyed(), BRIGHT_FIELD, teacher, [(shape, "") for shape in tubules], "rat")
        for name, picture in lab_pictures(data, "train").items()
        if (tubules := picture.shapes("tubule"))
        and picture.um_per_px <= COARSEST_UM_PER_PX
        and not name.startswith(("laminario", "anas", PYKNOTIC))
    ]


def other_organs(data: Path) -> list[NucleusField]:
    """NuInsSeg's tiles teach where real nuclei are, and nothing about their type."""
    fields, factor = [], datasets.NUINSSEG_UM_PER_PX / BRIGHT_FIELD.cell_um_per_px
    for path in datasets.nuinsseg_split(data)[0]:
        labels = datasets.label_image(path, "instances")
        rings = []
        for label in np.unique(labels)[1:]:
            contours, _ = cv2.findContours(
                (labels == label).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
            )
            ring = max(contours, key=len)[:, 0]
            if len(ring) >= 12:
                rings.append(ring[np.linspace(0, len(ring), 24, endpoint=False).astype(int)])
        outlines = (np.array(rings).reshape(-1, 24, 2) + 0.5) * factor - 0.5
        kinds = np.zeros((len(rings), len(load_protocol(BRIGHT_FIELD.protocol).types)))
        pixels = BRIGHT_FIELD.prepare(
            read_rgb(path), datasets.NUINSSEG_UM_PER_PX, BRIGHT_FIELD.cell_um_per_px
        )
        fields.append(NucleusField(pixels, outlines, kinds))
    return fields
