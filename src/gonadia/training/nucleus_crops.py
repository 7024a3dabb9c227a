"""Training crops for the nucleus network, from labelled or simulated fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gonadia.simulate.anatomy import Anatomy
from gonadia.simulate.ducts import Kind
from gonadia.simulate.section import simulate_section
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
    """`outlines` is (n, corners, 2) in pixels. `kinds` (n, types) holds each nucleus' weight under its type.

    `known` is 1 where every nucleus is labelled; None means everywhere.
    """

    pixels: np.ndarray
    outlines: np.ndarray
    kinds: np.ndarray
    known: np.ndarray | None = None

    @classmethod
    def unlabelled(cls, pixels: np.ndarray, types: int, known: np.ndarray | None = None) -> "NucleusField":
        known = np.zeros(pixels.shape[:2], np.uint8) if known is None else known
        return cls(pixels, np.zeros((0, CORNERS, 2)), np.zeros((0, types)), known)


def simulated_nuclei(
    run: Run,
    spec: NetworkSpec,
    count: int,
    species: str | None = None,
    lost: Sequence[str] = (),
    ducts: Kind | None = None,
    altered: Callable[[Anatomy, np.random.Generator], Anatomy] | None = None,
) -> list[NucleusField]:
    """Fields of `species`: without the `lost` cell types, with `ducts` for tubules, or `altered`."""
    protocol, anatomy = load_protocol(spec.protocol), spec.anatomy(species)
    # Stages with two generations of spermatids are the most frequent, so they are drawn twice as often.
    stages, drawn = [*anatomy.stages, *list(anatomy.stages)[:2]], []
    for seed in run.seeds(f"nuclei {species} {lost} {ducts} {altered and altered.__name__}", count):
        section = simulate_section(
            altered(anatomy, np.random.default_rng(seed)) if altered else anatomy,
            seed,
            (250, 250),
            stages=stages,
            losses=dict.fromkeys(lost, 1.0),
            damaged_share=0.15,
            capsule=seed % 12 == 0,
            missing_share=float(ducts is not None),
            ducts=ducts,
        )
        image = spec.render(section, spec.cell_um_per_px, seed)
        pixels = spec.prepare(image.pixels, spec.cell_um_per_px, spec.cell_um_per_px)
        kinds = section.nuclei.type.to_numpy()[:, None] == np.array(protocol.types)
        drawn.append(NucleusField(pixels, image.outlines_px, kinds))
    counts = np.concatenate([field.kinds for field in drawn]).sum(axis=0) + 1
    weights = (counts.mean() / counts) ** 0.3
    return [replace(field, kinds=field.kinds * weights) for field in drawn]


def nucleus_crop(spec: NetworkSpec, rng: np.random.Generator, field: NucleusField) -> Sample:
    stored, targets = stored_crop(rng, field)
    return targets | {"pixels": spec.vary(rng, stored, COARSEST if rng.random() < 0.7 else 1)}


def stored_crop(rng: np.random.Generator, field: NucleusField) -> tuple[np.ndarray, Sample]:
    """A turned and zoomed crop of `field`, before its stain and optics are varied, and its targets."""
    extent = np.array(field.pixels.shape[1::-1])
    centres = field.outlines.mean(axis=1)
    focus: np.ndarray = rng.uniform(0, extent)
    if len(centres) and rng.random() < 0.75:
        focus = centres[rng.integers(len(centres))] + rng.normal(0, 25, 2)
    elif field.known is not None and len(places := np.argwhere(field.known[::16, ::16])):
        focus = places[rng.integers(len(places)), ::-1] * 16.0
    view = augment.random_view(
        rng, focus.clip(SIDE / 2, extent - SIDE / 2), float(np.exp(rng.normal(0, 0.09))), SIDE
    )
    xy = augment.move(centres, view)
    seen = (np.abs(xy - SIDE / 2) < SIDE / 2 + 4).all(axis=1)
    # Linear interpolation would leave every crop softer than the sharpest real scans.
    stored, hidden = add_artefacts(rng, augment.warp(field.pixels, view, SIDE, sharp=True))
    seen &= ~hidden[tuple(xy.astype(int).clip(0, SIDE - 1).T[::-1])]
    xy = xy[seen]
    offsets = augment.move(field.outlines[seen], view) - xy[:, None]
    angles, lengths = np.arctan2(offsets[..., 1], offsets[..., 0]), np.hypot(offsets[..., 0], offsets[..., 1])
    order = angles.argsort(axis=1)
    angles, lengths = np.take_along_axis(angles, order, 1), np.take_along_axis(lengths, order, 1)
    rays = np.array(
        [np.interp(RAY_ANGLES, a, r, period=2 * np.pi) for a, r in zip(angles, lengths, strict=True)]
    )
    rays = rays.reshape(-1, len(RAY_ANGLES)).clip(1)
    known = np.ones(field.pixels.shape[:2], np.uint8) if field.known is None else field.known
    spread = (rays.mean(axis=1) * 0.3).clip(2, 3.6)
    targets = centre_targets(
        SIDE, 2, xy, spread, {"kind": field.kinds[seen], "size": np.log(rays / RAY_UNIT_PX)}
    )
    # The mirror image past the field's edge has no labels.
    return stored, targets | {"known": augment.warp(known, view, SIDE, fill=0)[None, ::2, ::2]}
