"""The pictures that the nucleus networks learn from, each kind with its share of the crops.

A file of `nuclei/` has one real picture's nuclei as ellipses. They are model-labelled, and no person has
checked them. They are a network's calls, which a vision-language model corrected on overlays, or typed by
their tubule's stage or their place. An empty type could not be told, and an `unsure` one may be no nucleus.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.annotations.layer import traced_labels
from gonadia.geometry import largest_part
from gonadia.images.files import read_pixels, read_rgb
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import lab_pictures, stored_slide
from gonadia.recipes.real_regions import SERTOLI_ONLY, nakata_slides, real_slide, regions
from gonadia.recipes.teaching import Source
from gonadia.simulate.anatomy import Anatomy
from gonadia.testis.field import field_mask
from gonadia.testis.protocol import OTHER, load_protocol
from gonadia.testis.slide import Slide
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec, network_spec
from gonadia.training.nucleus_crops import CORNERS, SIDE, NucleusField, corners_of, simulated_nuclei
from gonadia.training.run import Run

MICE, BEARS, RATS = ("2023-", "2024-"), ("bear",), ("laminario", "anas")
LYMPHOID = ("spleen", "thymus", "lymph", "tonsil")  # lymphocytes look like young spermatocytes
LEAST_NUCLEUS_PX = 16
ANGLES = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)


def dapi_nuclei(run: Run) -> list[Source]:
    simulated, data, mice = partial(simulated_nuclei, run, DAPI), run.data, _pictures("stage_", "strip")
    return [
        Source(0.36, simulated(300)),
        Source(0.06, simulated(60, losses=_arrests(DAPI))),
        Source(0.02, simulated(20, altered=Anatomy.sertoli_only), corrects=True),
        Source(0.17, [_model_labelled(data, name) for name in mice]),
        Source(0.05, _cultured_cells(data)),
        Source(0.17, [_unlabelled(real_slide(data, name)) for name in mice]),
        Source(0.17, [_unlabelled(slide) for slide in nakata_slides(data)]),
    ]


def bright_field_nuclei(run: Run) -> list[Source]:
    simulated, data = partial(simulated_nuclei, run, BRIGHT_FIELD), run.data

    def real(*starts: str) -> list[NucleusField]:
        return [_model_labelled(data, name) for name in _pictures(*starts)]

    def of_each_species(count: int, **options: Any) -> list[NucleusField]:
        return [own for name in ("dog", "mouse", "rat") for own in simulated(count, name, **options)]

    def pieces(names: Iterable[str]) -> list[NucleusField]:
        return [piece for name in names for piece in _pieces(real_slide(data, name))]

    ducts = of_each_species(14, ducts="epididymis", missing_share=1, altered=Anatomy.with_other_ducts)
    return [
        Source(0.18, of_each_species(40)),
        Source(0.04, of_each_species(10, altered=lambda anatomy, rng: anatomy.pyknotic(rng.uniform(0.4, 1)))),
        Source(0.04, simulated(36, losses=_arrests(BRIGHT_FIELD))),
        Source(0.045, of_each_species(14, altered=Anatomy.sertoli_only), corrects=True),
        Source(0.035, ducts + simulated(4, ducts="vessels", missing_share=1), corrects=True),
        Source(0.08, _other_organs(data), corrects=True),
        Source(0.11, real(*MICE, *BEARS)),
        Source(0.04, real(*RATS), corrects=True),
        Source(0.08, real(SERTOLI_ONLY), corrects=True),
        Source(0.03, real("vetrini_epi"), corrects=True),
        Source(0.19, _other_sites(run)),
        Source(0.06, pieces(_pictures(*MICE))),
        Source(0.04, pieces(path.stem for path in datasets.carnivores(data, "bear"))),
        Source(0.03, pieces(path.stem for path in datasets.carnivores(data, "mink"))),
    ]


def _arrests(spec: NetworkSpec) -> list[dict[str, float]]:
    """List the cell types that each arrest loses. Without arrests, a network invents the missing cells."""
    protocol = load_protocol(spec.protocol)
    types = protocol.germ_types
    firsts = types[0], protocol.spermatocyte, *protocol.spermatids
    return [dict.fromkeys(types[types.index(first) :], 1.0) for first in firsts]


def _pictures(*starts: str) -> list[str]:
    """The names of the pictures that have a file of nuclei, and begin with one of `starts`."""
    return sorted(path.stem for path in datasets.OWN.glob("nuclei/*.csv") if path.name.startswith(starts))


def _model_labelled(data: Path, name: str) -> NucleusField:
    slide, own = real_slide(data, name), regions()[regions().picture == name]
    pixels = stored_slide(slide, scale := network_spec(slide.protocol).cell_um_per_px)
    kept_back, listed = (
        field_mask(shapely.GeometryCollection(list(own.shape_um[own.kind == kind])), pixels.shape, 1 / scale)
        for kind in ("kept-back", "listed")
    )
    pixels[kept_back], known = pixels.max(), listed.view(np.uint8)
    nuclei = pd.read_csv(datasets.OWN / "nuclei" / f"{name}.csv", keep_default_na=False)
    for x, y, width in (nuclei.query("type == 'unsure'")[["x_um", "y_um", "width_um"]] / scale).to_numpy():
        cv2.circle(known, (int(x), int(y)), int(width / 2), 0, -1)
    nuclei = nuclei.query("type != 'unsure'")
    x, y, length, width, angle = nuclei.drop(columns="type").to_numpy(float).T[..., None]
    ring = (length * np.cos(ANGLES) + 1j * width * np.sin(ANGLES)) / 2 * np.exp(1j * np.radians(angle))
    kinds = nuclei["type"].to_numpy(str)[:, None] == np.array(slide.protocol.types)
    return NucleusField(pixels, np.dstack([x + ring.real, y + ring.imag]) / scale - 0.5, kinds * 1.0, known)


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
    """Scale cultured nuclei, which people outlined, to the size of spermatocytes. They teach no type."""
    no_type, fields = np.zeros(len(load_protocol(DAPI.protocol).types)), []
    for path in sorted(data.glob("dapi/dsb2018/images/*")):
        if len(rings := _rings(path)) >= 15:
            um_per_px = 8 / np.median(np.ptp(rings, axis=1))
            fields.append(_outlined(DAPI, read_pixels(path)[..., 0], um_per_px, rings, no_type))
    return [field for field in fields if min(field.pixels.shape) >= SIDE]


def _rings(image: Path) -> np.ndarray:
    """The corners of each nucleus in the label image that belongs to `image`."""
    shapes = [largest_part(pieces) for _, pieces in traced_labels(datasets.label_image(image, "instances"))]
    return corners_of([shape for shape in shapes if shape.area >= LEAST_NUCLEUS_PX])


def _outlined(
    spec: NetworkSpec, pixels: np.ndarray, um_per_px: float, rings: np.ndarray, kind: np.ndarray
) -> NucleusField:
    outlines = (rings + 0.5) * um_per_px / spec.cell_um_per_px - 0.5
    stored = spec.prepare(pixels, um_per_px, spec.cell_um_per_px)
    return NucleusField(stored, outlines, np.tile(kind.astype(float), (len(rings), 1)))


def _other_sites(run: Run) -> list[NucleusField]:
    """Sample unlabelled squares from the sites' pictures. Sharp ones give more, and no picture dominates."""
    rng, fields = np.random.default_rng(run.seed), []
    for own in lab_pictures(run.data, "train").values():
        is_usable = own.is_testis and own.um_per_px <= 1.25 and own.path.stem != SERTOLI_ONLY
        if is_usable and (pieces := _pieces(own.surveyed())):
            count = round(len(pieces) ** 0.5 * (12 if own.um_per_px < 0.8 else 4))
            fields += [pieces[index] for index in rng.integers(len(pieces), size=count)]
    return fields


def _pieces(slide: Slide) -> list[NucleusField]:
    """The squares of a bright-field picture that hold tissue. They have no labels."""
    pixels, types = stored_slide(slide, BRIGHT_FIELD.cell_um_per_px), len(slide.protocol.types)
    inside = field_mask(slide.field_um, pixels.shape, 1 / BRIGHT_FIELD.cell_um_per_px)
    rows, columns = (range(0, max(1, side - SIDE), SIDE * 3 // 2) for side in inside.shape)
    boxes = (np.s_[y : y + 2 * SIDE, x : x + 2 * SIDE] for y in rows for x in columns)
    tissue = (box for box in boxes if inside[box].mean() > 0.9 and (pixels[box][..., 1] < 125).mean() > 0.25)
    return [NucleusField.unlabelled(pixels[box].copy(), types) for box in tissue]


def _unlabelled(slide: Slide) -> NucleusField:
    return NucleusField.unlabelled(stored_slide(slide, DAPI.cell_um_per_px), len(slide.protocol.types))
