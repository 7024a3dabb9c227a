"""Label the nuclei of real tubules with a network's own calls, corrected by their place and stage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely

from gonadia.models.network import Maps, Network
from gonadia.recipes.lab_pictures import stored_slide
from gonadia.simulate.anatomy import Anatomy
from gonadia.testis.features import type_probabilities
from gonadia.testis.field import field_mask
from gonadia.testis.nuclei import Nuclei, NucleusFinder, find_nuclei, nucleus_outlines
from gonadia.testis.protocol import OTHER, Protocol
from gonadia.testis.slide import Slide, Tiling
from gonadia.testis.tubules import Tubule
from gonadia.training.network_specs import BRIGHT_FIELD, NetworkSpec
from gonadia.training.nucleus_crops import NucleusField

# A peak between these scores is labelled neither a nucleus nor background.
DOUBTFUL, SURE = 0.33, 0.5
DOUBT_UM = 2.5
NO_NUCLEUS, UNSURE = "none", "unsure"
CORRECTED_WEIGHT = 2.5


class Mirrored(Network):
    """A better teacher: its centres and kinds are a network's mean over four mirror images."""

    def __call__(self, pixels: np.ndarray) -> Maps:
        maps = super().__call__(pixels)
        for rows, columns in ((1, -1), (-1, 1), (-1, -1)):
            mirrored = super().__call__(pixels[::rows, ::columns])
            for name in ("centre", "kind"):
                maps[name] = maps[name] + mirrored[name][:, ::rows, ::columns]
        return maps | {name: maps[name] / 4 for name in ("centre", "kind")}


def self_labelled(
    slide: Slide,
    spec: NetworkSpec,
    teacher: Network,
    staged: Sequence[tuple[shapely.Polygon, str]],
    species: str,
) -> NucleusField:
    """`staged` has each tubule's outline in um, and its stage in the anatomy of `species` or else ""."""
    scale, anatomy = spec.cell_um_per_px, spec.anatomy(species)
    tubules = [Tubule.within(outline, slide.field_um, margin_um=8) for outline, _ in staged]
    nuclei = find_nuclei(
        slide,
        tubules,
        NucleusFinder(teacher, scale, DOUBTFUL, spec.drops_faint),
        Tiling(),
    )
    if spec is BRIGHT_FIELD:  # it takes shed cytoplasm in the lumen for nuclei
        nuclei = nuclei[nuclei.depth_um <= 1.1 * anatomy.height_um[1]]
    groups = zip(nuclei.by_tubule(len(tubules)), staged, strict=True)
    kinds = np.concatenate([_kinds(own, slide.protocol, anatomy, stage) for own, (_, stage) in groups])
    pixels, is_sure = stored_slide(slide, scale), nuclei.scores >= SURE
    within = shapely.union_all([outline.buffer(0) for outline, _ in staged]) & slide.field_um
    known = field_mask(within.buffer(0), pixels.shape, 1 / scale).view(np.uint8)
    for x, y in (nuclei.xy_um[~is_sure] / scale).astype(int).tolist():
        cv2.circle(known, (x, y), round(DOUBT_UM / scale), 0, -1)
    outlines = nucleus_outlines(nuclei.xy_um / scale - 0.5, nuclei.rays_um / scale)
    return NucleusField(pixels, outlines[is_sure], kinds[is_sure], known)


def corrected(
    field: NucleusField, xy_px: np.ndarray, names: Sequence[str], types: list[str], radius_px: float
) -> NucleusField:
    """Apply corrections that were made by eye. Each names a type, `NO_NUCLEUS` or `UNSURE`.

    One takes effect on the nearest nucleus within `radius_px`. Where there is none, a type adds a round one.
    Corrected nuclei are the hard ones, so they weigh more.
    """
    assert field.known is not None
    outlines, kinds, known = field.outlines, field.kinds.copy(), field.known.copy()
    for xy, name in zip(xy_px - 0.5, names, strict=True):
        away = np.linalg.norm(outlines.mean(axis=1) - xy, axis=1)
        is_meant = (away == away.min(initial=np.inf)) & (
            away < (0.4 if name == NO_NUCLEUS else 1) * radius_px
        )
        cv2.circle(known, xy.round().astype(int).tolist(), round(radius_px), int(name != UNSURE), -1)
        if name in (NO_NUCLEUS, UNSURE):
            outlines, kinds = outlines[~is_meant], kinds[~is_meant]
        elif is_meant.any():
            kinds[is_meant] = CORRECTED_WEIGHT * (np.array(types) == name)
        else:
            added = nucleus_outlines(xy[None], np.full((1, outlines.shape[1]), 1.2 * radius_px))
            outlines, kinds = (
                np.vstack([outlines, added]),
                np.vstack([kinds, CORRECTED_WEIGHT * (np.array(types) == name)]),
            )
    return replace(field, outlines=outlines, kinds=kinds, known=known)


def at_another_zoom(field: NucleusField, other: np.ndarray) -> NucleusField:
    """`other`, a stored photograph that also shows the tissue of `field`, with the labels of `field`."""
    ours, theirs = (
        cv2.resize(own[..., 1], None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        for own in (field.pixels, other)
    )
    cv2.setRNGSeed(0)
    (points, looks), (other_points, other_looks) = (
        cv2.SIFT_create(6000).detectAndCompute(own, None) for own in (ours, theirs)
    )
    pairs = [a for a, b in cv2.BFMatcher().knnMatch(other_looks, looks, k=2) if a.distance < 0.8 * b.distance]
    source = np.array([other_points[pair.queryIdx].pt for pair in pairs])
    target = np.array([points[pair.trainIdx].pt for pair in pairs])
    homography, _ = cv2.findHomography(source, target, cv2.RANSAC, 4)
    # The two lenses distort differently, which only a dense match can follow.
    rough = cv2.warpPerspective(theirs, homography, ours.shape[::-1])
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(ours, rough, None)
    size = field.pixels.shape[1::-1]
    grid = np.indices(ours.shape, np.float32)[::-1].transpose(1, 2, 0) + cv2.GaussianBlur(flow, (0, 0), 6)
    places = cv2.resize(cv2.perspectiveTransform(grid, np.linalg.inv(homography)), size) * 4 + 1.5
    return replace(field, pixels=cv2.remap(other, places, None, cv2.INTER_CUBIC))


def _kinds(nuclei: Nuclei, protocol: Protocol, anatomy: Anatomy, stage: str) -> np.ndarray:
    """Rule out what `stage` lacks. Among spermatids, which change gradually, it outweighs the look."""
    probabilities = type_probabilities(nuclei, protocol) + 1e-9
    other = protocol.types.index(OTHER)  # these outlines are sure, so nothing deep in them is another cell
    probabilities[nuclei.depth_um > protocol.within_um.get(OTHER, np.inf), other] = 0
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    if not stage:
        return (probabilities == probabilities.max(axis=1, keepdims=True)) * probabilities**2
    numbers = defaultdict(float, {OTHER: 1.0})
    for variant in anatomy.stages[stage]:
        for layer in variant:
            numbers[anatomy.looks[layer.look].type] += layer.per_100um
    expected = np.array([numbers[name] for name in protocol.types])
    is_spermatid = np.isin(protocol.types, protocol.spermatids)
    best = (probabilities * (expected > 0)).argmax(axis=1)
    likeliest_spermatid = (probabilities**0.35 * expected * is_spermatid).argmax(axis=1)
    return np.eye(len(protocol.types))[np.where(is_spermatid[best], likeliest_spermatid, best)]
