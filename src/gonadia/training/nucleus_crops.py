"""Training crops for the nucleus network, from labelled or simulated fields."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gonadia.simulate.anatomy import load_anatomy
from gonadia.simulate.section import simulate_section
from gonadia.testis.nuclei import RAY_ANGLES, RAY_UNIT_PX
from gonadia.testis.protocol import load_protocol
from gonadia.training import augment
from gonadia.training.loop import Sample
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.run import Run
from gonadia.training.targets import centre_targets

SIDE = 160
MOUSE_LOOKS_AS_DOG = {
    "sertoli": "Sert",
    **dict.fromkeys(["gonium-a", "gonium-b", "preleptotene"], "SG/PL"),
    **dict.fromkeys(
        ["leptotene", "zygotene", "pachytene-early", "pachytene-mid", "pachytene-late", "secondary"], "SP"
    ),
    "metaphase": "M",
    **dict.fromkeys(["round", "round-new", "step-9-round"], "R"),
    **dict.fromkeys(["step-9", "step-11", "step-12", "condensed", "condensed-tip"], "E"),
    **dict.fromkeys(["myoid", "interstitial"], "other"),
}


@dataclass(frozen=True)
class NucleusField:
    """`outlines` is (n, corners, 2) in pixels. `kinds` (n, types) holds each nucleus' weight under its type.

    `known` is 1 where every nucleus is labelled; None means everywhere.
    """

    pixels: np.ndarray
    outlines: np.ndarray
    kinds: np.ndarray
    known: np.ndarray | None = None


def simulated_nuclei(
    run: Run, recipe: NetworkSpec, species: str | None = None, count: int = 260, lost: Sequence[str] = ()
) -> list[NucleusField]:
    """Another `species` widens the range of looks that each of the protocol's types is known by."""
    protocol, anatomy = load_protocol(recipe.name), load_anatomy(species or recipe.species)
    # Stages with two generations of spermatids are the most frequent, so they are drawn twice as often.
    stages = [*anatomy.stages, *list(anatomy.stages)[:2]]
    drawn = []
    for index in range(run.scaled(count)):
        seed = run.seed * 10_000 + (2500 if species else 2000) + 1000 * len(lost) + index
        section = simulate_section(
            species or recipe.species,
            seed,
            (250, 250),
            stages=stages,
            losses=dict.fromkeys(lost, 1.0),
            damaged_share=0.15,
            capsule=index % 12 == 0,
        )
        image = recipe.render(section, recipe.cell_um_per_px, seed)
        types = section.nuclei.look.map(MOUSE_LOOKS_AS_DOG) if species else section.nuclei.type
        kinds = types.to_numpy()[:, None] == np.array(protocol.types)
        drawn.append(
            (
                recipe.prepare(image.pixels, recipe.cell_um_per_px, recipe.cell_um_per_px),
                image.outlines_px,
                kinds,
            )
        )
    counts = np.concatenate([kinds for _, _, kinds in drawn]).sum(axis=0) + 1
    weights = (counts.mean() / counts) ** 0.3
    return [NucleusField(pixels, outlines, kinds * weights) for pixels, outlines, kinds in drawn]


def nucleus_crop(rng: np.random.Generator, recipe: NetworkSpec, field: NucleusField) -> Sample:
    extent = np.array(field.pixels.shape[1::-1])
    centres = field.outlines.mean(axis=1)
    focus = rng.uniform(0, extent)
    if len(centres) and rng.random() < 0.75:
        focus = centres[rng.integers(len(centres))] + rng.normal(0, 25, 2)
    view = augment.random_view(
        rng, focus.clip(SIDE / 2, extent - SIDE / 2), float(np.exp(rng.normal(0, 0.09))), SIDE
    )
    xy = augment.move(centres, view)
    seen = (np.abs(xy - SIDE / 2) < SIDE / 2 + 4).all(axis=1)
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
    return centre_targets(
        SIDE, 2, xy, spread, {"kind": field.kinds[seen], "size": np.log(rays / RAY_UNIT_PX)}
    ) | {
        "pixels": recipe.vary(rng, augment.warp(field.pixels, view, SIDE), coarsest=2.0),
        # The mirror image past the field's edge has no labels.
        "known": augment.warp(known, view, SIDE, fill=0)[None, ::2, ::2],
    }
