"""Model-labelled nuclei of real mouse tubules: a network's own calls, corrected by the known stage."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_pixels
from gonadia.models.network import Network
from gonadia.simulate.anatomy import load_anatomy
from gonadia.simulate.noise import blur
from gonadia.testis.features import type_probabilities
from gonadia.testis.nuclei import Nuclei, find_nuclei, nucleus_outlines
from gonadia.testis.protocol import OTHER, Protocol, load_protocol
from gonadia.testis.slide import Tiling, survey
from gonadia.testis.tubules import find_tubules
from gonadia.training.network_specs import MOUSE_DAPI
from gonadia.training.nucleus_crops import NucleusField

FIRST_TRAINING_TILE, TILE_PX = 4, 1024  # tiles 02 and 03 are for testing
MIN_BRIGHTNESS = 0.18  # of a bright nucleus; what is dimmer is cytoplasm


def model_labelled(data: Path, networks: Mapping[str, Network]) -> list[NucleusField]:
    recipe, tiling = MOUSE_DAPI, Tiling()
    protocol, scale, fields = load_protocol(recipe.name), recipe.cell_um_per_px, []
    for pixels, um_per_px, stages in _staged_images(data):
        slide = survey(ArrayImage(pixels, um_per_px), protocol, recipe.tubule_um_per_px, None, None, tiling)
        found = find_tubules(slide, networks["tubules"], recipe.tubule_um_per_px, tiling)
        staged = [
            (t, stage)
            for t in found
            for xy, stage in stages
            if shapely.contains_xy(t.outline, *xy * um_per_px)
        ]
        if not staged:
            continue
        stored = recipe.prepare(pixels, um_per_px, scale)
        nuclei = find_nuclei(slide, [tubule for tubule, _ in staged], networks["nuclei"], scale, tiling)
        columns, rows = (nuclei.xy_um / scale).astype(int).clip(0, np.array(stored.shape[1::-1]) - 1).T
        nuclei = nuclei[blur((stored / 150) ** 2, 1 / scale)[rows, columns] >= MIN_BRIGHTNESS]
        groups = zip(nuclei.by_tubule(len(staged)), staged, strict=True)
        kinds = np.concatenate([_types_in(stage, own, protocol) for own, (_, stage) in groups])
        known = np.zeros(stored.shape[:2], np.uint8)
        for tubule, _ in staged:
            cv2.fillPoly(known, [(np.array(tubule.outline.exterior.coords) / scale).astype(np.int32)], 1)
        outlines = nucleus_outlines(nuclei.xy_um / scale - 0.5, nuclei.rays_um / scale)
        fields.append(NucleusField(stored, outlines, np.eye(len(protocol.types))[kinds], known))
    return fields


def _staged_images(data: Path) -> Iterator[tuple[np.ndarray, float, list[tuple[np.ndarray, str]]]]:
    """Each image, its pixel size, and a point and the stage of each tubule whose stage is known."""
    for row in pd.read_csv(data / "dapi" / "staged" / "labels.csv").itertuples():
        pixels = read_pixels(data / "dapi" / "staged" / row.file)[..., 0]
        yield pixels, row.um_per_px, [(np.array(pixels.shape[::-1]) / 2, row.stage)]
    tiles = [
        read_pixels(path)[..., 0] for path in sorted(data.glob(f"dapi/strip/0[{FIRST_TRAINING_TILE}-7].png"))
    ]
    marked = pd.read_csv(data / "dapi" / "strip" / "tubules.csv").dropna(subset="stage_model_labelled")
    points = marked[["strip_x", "strip_y"]].to_numpy() - [(FIRST_TRAINING_TILE - 1) * TILE_PX, 0]
    yield np.hstack(tiles), 0.161, list(zip(points, marked.stage_model_labelled, strict=True))


def _types_in(stage: str, nuclei: Nuclei, protocol: Protocol) -> np.ndarray:
    """Rule out what `stage` lacks. Among spermatids, which change gradually, it outweighs the look."""
    anatomy = load_anatomy(protocol.species)
    numbers = defaultdict(float, {OTHER: 1.0})
    for variant in anatomy.stages[stage]:
        for layer in variant:
            numbers[anatomy.looks[layer.look].type] += layer.per_100um
    expected = np.array([numbers[name] for name in protocol.types])
    probabilities = type_probabilities(nuclei, protocol) * (expected > 0)
    is_spermatid = np.isin(protocol.types, protocol.spermatids)
    best = probabilities.argmax(axis=1)
    return np.where(is_spermatid[best], (probabilities**0.35 * expected * is_spermatid).argmax(axis=1), best)
