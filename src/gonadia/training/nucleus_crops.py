"""Training crops for the nucleus network, from labelled or simulated fields."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from gonadia.geometry import Shapes, as_array
from gonadia.testis.nuclei import RAY_ANGLES, RAY_UNIT_PX
from gonadia.testis.protocol import load_protocol
from gonadia.training import augment
from gonadia.training.artefacts import add_artefacts
from gonadia.training.loop import Sample
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.run import Run
from gonadia.training.targets import centre_targets

SIDE, CORNERS = 160, 24
COARSEST = 2.2  # times the network's pixel size


@dataclass(frozen=True)
class NucleusField:
    """A picture at the nucleus network's scale, with its labelled nuclei."""

    pixels: np.ndarray
    outlines: np.ndarray  # (n, corners, 2), in pixels
    kinds: np.ndarray  # (n, types): each nucleus has its weight under its type, or only zeros
    known: np.ndarray | bool = True  # where every nucleus is labelled: a mask, everywhere or nowhere

    @classmethod
    def unlabelled(cls, pixels: np.ndarray, types: int, known: np.ndarray | bool = False) -> "NucleusField":
        return cls(pixels, np.zeros((0, CORNERS, 2)), np.zeros((0, types)), known)


def corners_of(shapes_px: Shapes) -> np.ndarray:
    """Return evenly spaced points on the outline of each polygon, as a `NucleusField` holds them."""
    rings, along = shapely.get_exterior_ring(as_array(shapes_px))[:, None], np.arange(CORNERS) / CORNERS
    points = shapely.line_interpolate_point(rings, along, normalized=True)
    return shapely.get_coordinates(points).reshape(-1, CORNERS, 2) - 0.5


def simulated_nuclei(
    run: Run, spec: NetworkSpec, count: int, species: str | None = None, **options: Any
) -> list[NucleusField]:
    """Simulate fields with the `options` of `NetworkSpec.sections`. Rare cell types get more weight."""
    types, stages = np.array(load_protocol(spec.protocol).types), list(spec.anatomy(species).stages)
    # Stages with two generations of spermatids are the most frequent, so they are drawn twice as often.
    usual = {"stages": (*stages, *stages[:2]), "damaged_share": 0.15, "capsule": [True] + [False] * 10}
    seeds, scale, drawn = run.seeds(("nuclei", species, options), count), spec.cell_um_per_px, []
    for section, seed in spec.sections(seeds, 250, species=species, **usual, **options):
        image, kinds = spec.render(section, scale, seed), section.nuclei.type.to_numpy()[:, None] == types
        drawn.append(NucleusField(spec.prepare(image.pixels, scale, scale), image.outlines_px, kinds))
    counts = np.concatenate([field.kinds for field in drawn]).sum(axis=0) + 1
    weights = (counts.mean() / counts) ** 0.3
    return [replace(field, kinds=field.kinds * weights) for field in drawn]


def nucleus_crop(spec: NetworkSpec, rng: np.random.Generator, field: NucleusField) -> Sample:
    stored, targets = stored_crop(rng, field)
    return targets | {"pixels": spec.vary(rng, stored, COARSEST if rng.random() < 0.7 else 1)}


def stored_crop(rng: np.random.Generator, field: NucleusField) -> tuple[np.ndarray, Sample]:
    """Cut a turned and zoomed crop from `field`, with its targets. Its stain and optics are not varied."""
    extent = np.array(field.pixels.shape[1::-1])
    centres = field.outlines.mean(axis=1)
    focus: np.ndarray = rng.uniform(0, extent)
    if len(centres) and rng.random() < 0.75:
        focus = centres[rng.integers(len(centres))] + rng.normal(0, 25, 2)
    elif isinstance(field.known, np.ndarray) and len(places := np.argwhere(field.known[::16, ::16])):
        focus = places[rng.integers(len(places)), ::-1] * 16.0
    view = augment.random_view(rng, focus.clip(SIDE / 2, extent - SIDE / 2), rng.lognormal(0, 0.09), SIDE)
    xy = augment.move(centres, view)
    seen = (np.abs(xy - SIDE / 2) < SIDE / 2 + 4).all(axis=1)
    # Linear interpolation would leave every crop softer than the sharpest real scans.
    stored, hidden = add_artefacts(rng, augment.warp(field.pixels, view, SIDE, sharp=True))
    seen &= ~hidden[tuple(xy.astype(int).clip(0, SIDE - 1).T[::-1])]
    xy = xy[seen]
    offsets = augment.move(field.outlines[seen], view) - xy[:, None]
    angles, lengths = np.arctan2(offsets[..., 1], offsets[..., 0]), np.hypot(offsets[..., 0], offsets[..., 1])
    rays = [np.interp(RAY_ANGLES, *ring, period=2 * np.pi) for ring in zip(angles, lengths, strict=True)]
    radii = np.reshape(rays, (-1, len(RAY_ANGLES))).clip(1)
    known = np.full(field.pixels.shape[:2], field.known, np.uint8)
    values = {"kind": field.kinds[seen], "size": np.log(radii / RAY_UNIT_PX)}
    targets = centre_targets(SIDE, 2, xy, (radii.mean(axis=1) * 0.3).clip(2, 3.6), values)
    # The mirror image past the field's edge has no labels.
    return stored, targets | {"known": augment.warp(known, view, SIDE, fill=0)[None, ::2, ::2]}
