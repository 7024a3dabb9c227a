"""Train the networks that find, outline and type nuclei."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.simulate.anatomy import load_anatomy
from gonadia.simulate.section import simulate_section
from gonadia.testis.nuclei import RAY_ANGLES, RAY_UNIT_PX
from gonadia.testis.protocol import load_protocol
from gonadia.training import augment, datasets
from gonadia.training.fields import DOG_HE, MOUSE_DAPI, Recipe
from gonadia.training.he_nuclei import labelled_tubules
from gonadia.training.loop import Sample, fit
from gonadia.training.networks import UNet, export
from gonadia.training.real_nuclei import Field, model_labelled
from gonadia.training.run import Run
from gonadia.training.targets import centre_targets, object_losses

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


def train_mouse_nuclei(run: Run, path: Path, tubules: Network) -> None:
    """Learn from simulation, then also from real tubules that this first network labels."""
    network, simulated = _network(run, MOUSE_DAPI), simulated_nuclei(run, MOUSE_DAPI)
    _fit(run, "mouse-nuclei", MOUSE_DAPI, network, [(1, simulated)], steps=3600, rate=4e-3)
    export(network, 1, path)
    real = model_labelled(run.data, {"tubules": tubules, "nuclei": Network(path.read_bytes())})
    _fit(
        run,
        "mouse-nuclei-real",
        MOUSE_DAPI,
        network,
        [(0.75, simulated), (0.25, real or simulated)],
        steps=1800,
        rate=2e-3,
    )
    export(network, 1, path)


def train_dog_nuclei(run: Run, path: Path) -> None:
    """Learn from simulation and other organs' nuclei, then also from real tubules of mouse and bear."""
    network = _network(run, DOG_HE)
    dogs, mice = simulated_nuclei(run, DOG_HE), simulated_nuclei(run, DOG_HE, "mouse", 90)
    organs = _nuinsseg(run.data)
    sources = [(0.53, dogs), (0.2, mice), (0.27, organs)]
    _fit(run, "dog-nuclei", DOG_HE, network, sources, steps=3600, rate=4e-3)
    export(network, 3, path)
    real = labelled_tubules(run.data, Network(path.read_bytes()))
    # Without these it expects germ cells in any epithelium, and would hide the loss of them.
    types = load_protocol(DOG_HE.name).germ_types
    depleted = [
        field
        for first, count in ((0, 50), (2, 20), (3, 30))
        for field in simulated_nuclei(run, DOG_HE, count=count, lost=types[first:])
    ]
    sources = [(0.35, dogs), (0.16, depleted), (0.05, mice), (0.22, organs), (0.22, real)]
    _fit(run, "dog-nuclei-real", DOG_HE, network, sources, steps=10_000, rate=4e-3)
    export(network, 3, path)


def _network(run: Run, recipe: Recipe) -> UNet:
    torch.manual_seed(run.seed)
    maps = {"centre": 1, "kind": len(load_protocol(recipe.name).types), "size": len(RAY_ANGLES)}
    return UNet(recipe.channels, [32, 48, 64, 96], maps)


def _fit(
    run: Run,
    name: str,
    recipe: Recipe,
    network: UNet,
    sources: Sequence[tuple[float, list[Field]]],
    steps: int,
    rate: float,
) -> None:
    def sample(rng: np.random.Generator) -> Sample:
        fields = sources[rng.choice(len(sources), p=[share for share, _ in sources])][1]
        return nucleus_crop(rng, recipe, fields[rng.integers(len(fields))])

    fit(run, name, network, sample, object_losses, steps=steps, batch=8, rate=rate)


def simulated_nuclei(
    run: Run, recipe: Recipe, species: str | None = None, count: int = 260, lost: Sequence[str] = ()
) -> list[Field]:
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
    return [Field(pixels, outlines, kinds * weights) for pixels, outlines, kinds in drawn]


def _nuinsseg(data: Path) -> list[Field]:
    """Real H&E nuclei of other organs teach where nuclei are, and nothing about their type."""
    fields, factor = [], datasets.NUINSSEG_UM_PER_PX / DOG_HE.cell_um_per_px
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
        kinds = np.zeros((len(rings), len(load_protocol(DOG_HE.name).types)))
        fields.append(
            Field(
                DOG_HE.prepare(read_rgb(path), datasets.NUINSSEG_UM_PER_PX, DOG_HE.cell_um_per_px),
                outlines,
                kinds,
            )
        )
    return fields


def nucleus_crop(rng: np.random.Generator, recipe: Recipe, field: Field) -> Sample:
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
