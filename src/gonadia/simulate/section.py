"""A testis section with known truth, before any stain is applied."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import shapely
from shapely import Polygon

from gonadia.simulate.anatomy import Anatomy, load_anatomy
from gonadia.simulate.ducts import Kind, grow_ducts
from gonadia.simulate.epithelium import Placed, grow_epithelium
from gonadia.simulate.noise import add_patch, blur, distance_inside, smooth_noise, uphill
from gonadia.simulate.packing import pack_tubules


@dataclass(frozen=True)
class SimulatedTubule:
    outline: Polygon  # um; may run past the frame
    stage: str  # of its largest part
    losses: Mapping[str, float]
    parts: Mapping[str, shapely.Geometry]  # by stage


@dataclass(frozen=True)
class Section:
    """Rasters have 1 um pixels. `nuclei` has look, type, tubule (-1 outside), x_um, y_um, angle, size,
    `focus` (0 sharp to 2 blurred) and `gain`."""

    anatomy: Anatomy
    tubules: list[SimulatedTubule]
    nuclei: pd.DataFrame
    distance_um: np.ndarray  # from the nearest basement membrane, negative outside tubules
    depth: np.ndarray  # 0 at the membrane and outside, 1 at the lumen
    stroma: np.ndarray  # 0 to 1: interstitial tissue and capsule
    lining: np.ndarray  # 0 to 1: the epithelium of ducts that are no tubules
    blood: np.ndarray
    ducts: np.ndarray  # 0 to 1: within ducts and vessels


def simulate_section(
    species: str | Anatomy,
    seed: int,
    size_um: tuple[int, int] = (600, 600),
    *,
    stages: Sequence[str] | None = None,
    losses: Mapping[str, float] | None = None,
    losses_in: Collection[str] | None = None,
    damaged_share: float = 0,
    multistage_share: float = 0,
    capsule: bool = False,
    lifted_um: float = 0,
    missing_share: float = 0,
    ducts: Kind | None = None,
) -> Section:
    """Lay out a section of `species`: the name of a file in `species/`, or an anatomy of your own.

    Tubules take their stage from `stages` (default: all). Those at the stages `losses_in` (default: all)
    have `losses`, a share per cell type, and `damaged_share` of all have a random loss instead.
    `multistage_share` of the long ones pass into the next stage.
    `capsule` puts the organ's edge in the frame, and it comes away from the tubules by up to `lifted_um`.
    `missing_share` of the tubules are left out, and `ducts` take their place.
    """
    rng = np.random.default_rng(seed)
    anatomy = load_anatomy(species) if isinstance(species, str) else species
    width, height = size_um
    tissue = shapely.box(-2000, -2000, width + 2000, height + 2000)
    if capsule:
        radius, angle = rng.uniform(700, 2000), rng.uniform(0, 7)
        away = (radius - rng.uniform(0.05, 0.4) * min(size_um)) * np.array([np.cos(angle), np.sin(angle)])
        tissue = shapely.Point(np.array(size_um) / 2 + away).buffer(radius, quad_segs=64)
    gap_um = float(np.exp(rng.uniform(*np.log(anatomy.gap_um))) + anatomy.gap_um[1] * rng.random() ** 4)

    distance, depth = np.zeros((2, height, width), np.float32)
    tubules: list[SimulatedTubule] = []
    rows: list[tuple] = []
    left_out = []
    for outline in pack_tubules(rng, anatomy, tissue, size_um, gap_um):
        if rng.random() < missing_share:
            left_out.append(outline)
            continue
        stage = str(rng.choice(list(stages or anatomy.stages)))
        lost = random_losses(rng, anatomy) if rng.random() < damaged_share else dict(losses or {})
        if losses_in is not None and stage not in losses_in and lost == losses:
            lost = {}
        parts = {stage: outline}
        if multistage_share and rng.random() < multistage_share:
            parts = _two_stages(rng, anatomy, outline, stage)
        grown = grow_epithelium(rng, anatomy, outline, parts, lost)
        add_patch(distance, grown.distance_um, *grown.origin_um)
        add_patch(depth, grown.depth, *grown.origin_um)
        rows += [(*nucleus, len(tubules)) for nucleus in grown.nuclei]
        tubules.append(SimulatedTubule(outline, stage, lost, parts))
    distance = blur(distance - distance_inside((distance == 0).astype(np.uint8)), 1)
    stroma, between = _interstitium(rng, tissue, distance, lifted_um)
    if anatomy.wall_um:
        wall_um = anatomy.wall_um * np.exp(0.25 * smooth_noise(rng, depth.shape, 70))
        wall = (distance < 0) & (-distance < wall_um)
        stroma = np.maximum(stroma * rng.uniform(0.4, 1), blur(wall * np.float32(rng.uniform(0.8, 1.5)), 0.8))
        between += _lying_flat(rng, wall, distance)
    lining, blood, hollow = np.zeros((3, height, width), np.float32)
    if ducts and left_out:
        grown_ducts = grow_ducts(rng, ducts, left_out, distance.shape)
        stroma = np.maximum(stroma * (1 - grown_ducts.hollow), 1.15 * grown_ducts.coat * (distance < 0))
        between = [n for n in between if grown_ducts.hollow[int(n[2]), int(n[1])] < 0.5] + grown_ducts.nuclei
        lining, blood, hollow = grown_ducts.lining, grown_ducts.blood, grown_ducts.hollow
    rows += [(*nucleus, -1) for nucleus in between]

    nuclei = pd.DataFrame(rows, columns=["look", "x_um", "y_um", "angle", "size", "tubule"])
    is_seen = nuclei.x_um.between(-6, width + 6) & nuclei.y_um.between(-6, height + 6)
    nuclei = nuclei[is_seen].reset_index(drop=True)
    nuclei["type"] = nuclei.look.map({name: look.type for name, look in anatomy.looks.items()})
    # The knife leaves only a cap of some nuclei: smaller, fainter and often out of focus.
    cap = rng.random(len(nuclei)) < rng.uniform(0.05, 0.28)
    nuclei["size"] *= np.where(cap, rng.uniform(0.7, 0.95, len(cap)), 1) * rng.lognormal(0, 0.05)
    nuclei["gain"] = np.where(cap, rng.uniform(0.4, 0.75, len(cap)), 1) * rng.lognormal(0, 0.14, len(cap))
    nuclei["focus"] = np.digitize(rng.random(len(cap)) + 0.35 * cap + rng.uniform(-0.15, 0.15), [0.62, 1.0])
    return Section(anatomy, tubules, nuclei, distance, depth, stroma, lining, blood, hollow)


def _lying_flat(rng: np.random.Generator, wall: np.ndarray, distance: np.ndarray) -> list[Placed]:
    along = uphill(distance) + np.pi / 2
    places = np.argwhere(wall & (rng.random(wall.shape) < rng.uniform(0.002, 0.007))).tolist()
    return [("myoid", x, y, along[y, x], rng.lognormal(0, 0.15)) for y, x in places]


def _two_stages(
    rng: np.random.Generator, anatomy: Anatomy, outline: Polygon, stage: str
) -> dict[str, shapely.Geometry]:
    """Give one end of a long profile the next stage of the cycle."""
    corners = shapely.get_coordinates(outline.minimum_rotated_rectangle)
    across, along = sorted(np.diff(corners[:3], axis=0), key=np.linalg.norm)
    if np.linalg.norm(along) < 2 * anatomy.diameter_um[1]:
        return {stage: outline}
    cut = corners[:4].mean(axis=0) + along * rng.uniform(0.02, 0.2)
    end = Polygon([cut - across, cut + across, cut + across + along, cut - across + along])
    cycle = list(anatomy.stages)
    following = cycle[(cycle.index(stage) + 1) % len(cycle)]
    return {stage: outline.difference(end), following: outline.intersection(end)}


def random_losses(rng: np.random.Generator, anatomy: Anatomy) -> dict[str, float]:
    """An arrest at some step, or the loss of one cell type. Looks are listed from young to mature."""
    types = dict.fromkeys(look.type for look in anatomy.looks.values())
    germ = [name for name in types if name not in ("Sert", "other")]
    first = int(rng.integers(len(germ)))
    lost = germ[first:] if rng.random() < 0.6 else [germ[first]]
    return dict.fromkeys(lost, min(1.0, rng.uniform(0.6, 1.4)))


def _interstitium(
    rng: np.random.Generator, tissue: Polygon, distance: np.ndarray, lifted_um: float
) -> tuple[np.ndarray, list[Placed]]:
    """Fill the space between tubules, solidly or as islands in shrinkage clefts, and add the capsule."""
    shape = distance.shape
    organ = np.zeros(shape, np.uint8)
    cv2.fillPoly(organ, [np.array(tissue.exterior.coords).astype(np.int32)], 1)
    beyond = cv2.distanceTransform(1 - organ, cv2.DIST_L2, 5)
    thickness = rng.uniform(8, 60) * np.exp(0.2 * smooth_noise(rng, shape, 150))
    gap = np.zeros(shape)
    if lifted_um:
        gap, thickness = lifted_um * (smooth_noise(rng, shape, 350) / 2 + 0.4).clip(0, 1), thickness / 2 + 3
    capsule = (beyond > gap) & (beyond < gap + thickness)
    cleft = rng.uniform(-8, 9) + 6 * smooth_noise(rng, shape, 70) + 1.2 * smooth_noise(rng, shape, 9)
    filled = (organ > 0) & (-distance > np.maximum(cleft, 0))
    filled &= smooth_noise(rng, shape, 45) > rng.uniform(-4, 0)
    debris = (beyond > 0) & (smooth_noise(rng, shape, 60) > rng.uniform(1.5, 4))
    capsule &= distance < 0

    nuclei: list[Placed] = []
    along = uphill(np.where(beyond > 0, beyond, distance)) + np.pi / 2
    taken = np.zeros(shape, np.uint8)
    between_per_um2 = rng.uniform(0.002, 0.012)
    for region, per_um2, flat_share in ((filled | debris, between_per_um2, 0.25), (capsule, 0.004, 0.9)):
        rows, columns = np.nonzero(region & (distance < -2.5) & (rng.random(shape, np.float32) < per_um2))
        for x, y in zip(columns.tolist(), rows.tolist(), strict=True):
            if not taken[y, x]:
                cv2.circle(taken, (x, y), 6, 1, -1)
                look = "myoid" if rng.random() < flat_share else "interstitial"
                nuclei.append((look, x, y, along[y, x] + rng.normal(0, 0.25), rng.lognormal(-0.05, 0.16)))
    return blur((filled | capsule | debris).astype(np.float32), 0.8), nuclei
