"""The pictures that the nucleus networks learn from, each kind with its share of the crops."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gonadia.images.files import read_pixels, read_rgb
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import TEST_ANIMALS, lab_pictures, stored_slide, surveyed
from gonadia.recipes.real_nuclei import labelled_pictures, real_nuclei
from gonadia.recipes.real_regions import SERTOLI_ONLY, nakata_slides, real_slide
from gonadia.recipes.teaching import Source
from gonadia.simulate.anatomy import Anatomy
from gonadia.testis.field import field_mask
from gonadia.testis.protocol import OTHER, load_protocol
from gonadia.testis.slide import Slide
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec
from gonadia.training.nucleus_crops import SIDE, NucleusField, simulated_nuclei
from gonadia.training.run import Run

MICE, BEARS, RATS = ("2023-", "2024-"), ("bear",), ("laminario", "anas")
# Their lymphocytes look like young spermatocytes, so they teach no type.
LYMPHOID = ("spleen", "thymus", "lymph", "tonsil")
PIECE_PX = 2 * SIDE


def dapi_nuclei(run: Run) -> list[Source]:
    simulated, data = partial(simulated_nuclei, run, DAPI), run.data
    real = labelled_pictures("stage_", "strip")
    slides = [real_slide(data, name) for name in real], nakata_slides(data)
    mice, panels = (
        [_unlabelled(stored_slide(one, DAPI.cell_um_per_px), DAPI) for one in own] for own in slides
    )
    return [
        Source(0.36, simulated(count=300)),
        Source(0.06, _depleted(run, DAPI, 60)),
        Source(0.02, simulated(count=20, altered=Anatomy.sertoli_only), corrects=True),
        Source(0.17, [real_nuclei(data, name) for name in real]),
        Source(0.05, _cultured_cells(data)),
        Source(0.17, mice),
        Source(0.17, panels),
    ]


def bright_field_nuclei(run: Run) -> list[Source]:
    simulated, data = partial(simulated_nuclei, run, BRIGHT_FIELD), run.data

    def real(*starts: str) -> list[NucleusField]:
        return [real_nuclei(data, name) for name in labelled_pictures(*starts)]

    def of_each_species(count: int, **options: object) -> list[NucleusField]:
        return [own for name in ("dog", "mouse", "rat") for own in simulated(count, name, **options)]  # type: ignore[arg-type]

    ducts = of_each_species(14, ducts="epididymis", altered=Anatomy.with_other_ducts)
    return [
        Source(0.18, of_each_species(40)),
        Source(0.04, of_each_species(10, altered=_poorly_fixed)),
        Source(0.04, _depleted(run, BRIGHT_FIELD, 36)),
        Source(0.045, of_each_species(14, altered=Anatomy.sertoli_only), corrects=True),
        Source(0.035, ducts + simulated(4, "dog", ducts="vessels"), corrects=True),
        Source(0.08, _other_organs(data), corrects=True),
        Source(0.11, real(*MICE, *BEARS)),
        Source(0.04, real(*RATS), corrects=True),
        Source(0.08, real(SERTOLI_ONLY), corrects=True),
        Source(0.03, real("vetrini_epi"), corrects=True),
        Source(0.19, _other_sites(run)),
        Source(
            0.06, [piece for name in labelled_pictures(*MICE) for piece in _pieces(real_slide(data, name))]
        ),
        Source(0.04, _carnivores(data, "bear")),
        Source(0.03, _carnivores(data, "mink")),
    ]


def _poorly_fixed(anatomy: Anatomy, rng: np.random.Generator) -> Anatomy:
    return anatomy.pyknotic(rng.uniform(0.4, 1))


def _depleted(run: Run, spec: NetworkSpec, count: int) -> list[NucleusField]:
    """Without these a network expects germ cells in any epithelium, and would hide the loss of them."""
    protocol = load_protocol(spec.protocol)
    types = protocol.germ_types
    arrests = [0, *(types.index(name) for name in (protocol.spermatocyte, *protocol.spermatids))]
    return [
        field
        for first in arrests
        for field in simulated_nuclei(run, spec, count=count // len(arrests), lost=types[first:])
    ]


def _other_organs(data: Path) -> list[NucleusField]:
    """NuInsSeg's tiles teach where real nuclei are, and what is no cell of a tubule."""
    is_other, fields = np.array(load_protocol(BRIGHT_FIELD.protocol).types) == OTHER, []
    for path in datasets.nuinsseg_split(data)[0]:
        kind = is_other * (not any(organ in path.name for organ in LYMPHOID))
        fields.append(
            _outlined(BRIGHT_FIELD, read_rgb(path), datasets.NUINSSEG_UM_PER_PX, _rings(path), kind)
        )
    return fields


def _cultured_cells(data: Path) -> list[NucleusField]:
    """Nuclei that people outlined, brought to the size of a spermatocyte's. They teach no type."""
    no_type, fields = np.zeros(len(load_protocol(DAPI.protocol).types)), []
    for path in sorted(data.glob("dapi/dsb2018/images/*")):
        if len(rings := _rings(path)) >= 15:
            um_per_px = 8 / np.median(np.ptp(rings, axis=1))
            fields.append(_outlined(DAPI, read_pixels(path)[..., 0], um_per_px, rings, no_type))
    return [field for field in fields if min(field.pixels.shape) >= SIDE]


def _rings(image: Path) -> np.ndarray:
    """The corners (n, 24, 2) of the nuclei in the label image that belongs to `image`."""
    labels, rings = datasets.label_image(image, "instances"), []
    for label in np.unique(labels)[1:]:
        contours, _ = cv2.findContours(
            (labels == label).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        if len(ring := max(contours, key=len)[:, 0]) >= 12:
            rings.append(ring[np.linspace(0, len(ring), 24, endpoint=False).astype(int)])
    return np.array(rings).reshape(-1, 24, 2)


def _outlined(
    spec: NetworkSpec, pixels: np.ndarray, um_per_px: float, rings: np.ndarray, kind: np.ndarray
) -> NucleusField:
    outlines = (rings + 0.5) * um_per_px / spec.cell_um_per_px - 0.5
    stored = spec.prepare(pixels, um_per_px, spec.cell_um_per_px)
    return NucleusField(stored, outlines, np.tile(kind.astype(float), (len(rings), 1)))


def _other_sites(run: Run) -> list[NucleusField]:
    """No site may drown the others, and sharp pictures teach most."""
    rng, fields = np.random.default_rng(run.seed), []
    for own in lab_pictures(run.data, "train").values():
        is_usable = own.is_testis and own.um_per_px <= 1.25 and own.path.stem != SERTOLI_ONLY
        if is_usable and (pieces := _pieces(own.surveyed())):
            count = round(len(pieces) ** 0.5 * (12 if own.um_per_px < 0.8 else 4))
            fields += [pieces[index] for index in rng.integers(len(pieces), size=count)]
    return fields


def _carnivores(data: Path, kind: str) -> list[NucleusField]:
    animals = datasets.carnivore_fields(data).items()
    paths = (
        path for name, own in animals if name.startswith(kind) and name not in TEST_ANIMALS for path in own
    )
    return [piece for path in paths for piece in _pieces(surveyed(read_rgb(path), 0.4, BRIGHT_FIELD))]


def _pieces(slide: Slide) -> list[NucleusField]:
    """The squares of a bright-field picture that hold tissue."""
    pixels = stored_slide(slide, BRIGHT_FIELD.cell_um_per_px)
    inside = field_mask(slide.field_um, pixels.shape, 1 / BRIGHT_FIELD.cell_um_per_px)
    rows, columns = (range(0, max(1, side - SIDE), PIECE_PX * 3 // 4) for side in inside.shape)
    boxes = (np.s_[y : y + PIECE_PX, x : x + PIECE_PX] for y in rows for x in columns)
    return [
        _unlabelled(pixels[box].copy(), BRIGHT_FIELD)
        for box in boxes
        if inside[box].mean() > 0.9 and (pixels[box][..., 1] < 125).mean() > 0.25
    ]


def _unlabelled(pixels: np.ndarray, spec: NetworkSpec) -> NucleusField:
    """Only the teacher can say what is in it."""
    kinds = np.zeros((0, len(load_protocol(spec.protocol).types)))
    return NucleusField(pixels, np.zeros((0, 24, 2)), kinds, np.zeros(pixels.shape[:2], np.uint8))
