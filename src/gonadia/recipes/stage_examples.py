"""Tubules of known stage, each with the nuclei that a network finds in some scan of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from gonadia.parallel import core_count, ordered_map
from gonadia.recipes.lab_pictures import lab_pictures, stored_slide, surveyed
from gonadia.recipes.real_regions import real_slide, regions
from gonadia.simulate.section import simulate_section
from gonadia.testis.field import field_mask
from gonadia.testis.nuclei import Nuclei, NucleusFinder, find_nuclei
from gonadia.testis.protocol import Protocol, load_protocol
from gonadia.testis.slide import Slide, Tiling
from gonadia.testis.staging import ALL_SPERMATIDS
from gonadia.testis.tubules import Tubule
from gonadia.training.network_specs import BRIGHT_FIELD, NetworkSpec, network_spec
from gonadia.training.nucleus_crops import COARSEST
from gonadia.training.run import Run

SECTIONS, ARRESTED_SECTIONS = 110, 24
REAL_SCANS = 4
Staged = Sequence[tuple[shapely.Polygon, str]]


@dataclass(frozen=True)
class Example:
    stage: str
    nuclei: Nuclei
    source: int  # the examples of one section or picture share it
    lost: str = ""  # a cell type, or `ALL_SPERMATIDS`
    is_real: bool = False


def simulated_examples(run: Run, protocol: Protocol, finder: NucleusFinder) -> list[Example]:
    """One section in four has lost a cell type, and further ones of the mouse have lost all spermatids.

    Some are poorly fixed, and pixel sizes are some 10% off.
    """
    spec = network_spec(protocol)
    anatomy = spec.anatomy(protocol.species)
    side_um = min(440, round(1.5 * max(anatomy.diameter_um)))
    arrested = run.seeds(f"arrests {protocol.name}", ARRESTED_SECTIONS) * (protocol.species == "mouse")

    def look(seed: int) -> list[Example]:
        rng = np.random.default_rng(seed)
        layers = [*protocol.spermatids, protocol.heads, protocol.spermatocyte]
        lost = str(rng.choice(layers)) * (seed % 4 == 0)
        fixed = anatomy.pyknotic(rng.uniform(0.4, 1)) if spec is BRIGHT_FIELD and seed % 7 == 3 else anatomy
        losses = dict.fromkeys(protocol.spermatids if seed in arrested else [lost], 1)
        section = simulate_section(fixed, seed, (side_um, side_um), losses=losses)
        pixels = spec.render(section, spec.cell_um_per_px, seed).pixels
        stored = spec.prepare(pixels, spec.cell_um_per_px, spec.cell_um_per_px)
        staged = [(tubule.outline, tubule.stage) for tubule in section.tubules]
        examples = []
        for stage, nuclei in _scanned(rng, spec, finder, stored, staged):
            missing = ALL_SPERMATIDS if seed in arrested else lost * (lost in anatomy.types_in(stage))
            examples.append(Example(stage, nuclei, seed, missing))
        return examples

    seeds = run.seeds(f"stages {protocol.name}", SECTIONS) + arrested
    return [example for part in ordered_map(look, seeds, core_count()) for example in part]


def real_examples(run: Run, protocol: Protocol, finder: NucleusFinder) -> Iterator[Example]:
    """Yield a few scans of each real tubule that may be trained on, with its stage in `protocol`.

    Every species passes through the same five phases. Only the third does not carry over to another species.
    """
    spec = network_spec(protocol)
    for index, (name, slide, staged) in enumerate(_real_tubules(run, spec)):
        phases = dict(zip(load_protocol(name).stages, protocol.stages, strict=True))
        rng, stored = np.random.default_rng([run.seed, index]), stored_slide(slide, spec.cell_um_per_px)
        # A restained surround is no longer black, and would pass for tissue.
        stored[~field_mask(slide.field_um, stored.shape, 1 / spec.cell_um_per_px)] = 150
        for _ in range(REAL_SCANS):
            for stage, nuclei in _scanned(rng, spec, finder, stored, staged, slide.field_um):
                if name == protocol.name or list(phases).index(stage) != 2:
                    yield Example(phases[stage], nuclei, index, is_real=True)


def rescanned(rng: np.random.Generator, spec: NetworkSpec, stored: np.ndarray) -> np.ndarray:
    """Return the image that another lab might have taken of a stored field."""
    planes = spec.vary(rng, stored, 0.85 * COARSEST if rng.random() < 0.65 else 1, restain=0.4)
    pixels = planes[0] ** 2 * 100 if spec.channels == 1 else planes.transpose(1, 2, 0) * 210
    return np.ascontiguousarray(pixels, np.float32)


def _real_tubules(run: Run, spec: NetworkSpec) -> Iterator[tuple[str, Slide, Staged]]:
    """Yield each staged picture: the protocol of its stages, its slide, and its tubules."""
    protocol = "mouse-he" if spec is BRIGHT_FIELD else spec.protocol
    for name, own in regions().query("stage != ''").groupby("picture", sort=False):
        if network_spec((slide := real_slide(run.data, str(name))).protocol) is spec:
            yield protocol, slide, list(zip(own.shape_um, own.stage, strict=True))
    for picture in lab_pictures(run.data, "train").values() if spec is BRIGHT_FIELD else ():
        if staged := [(outline.shape_um, outline.stage) for outline in picture.outlines if outline.stage]:
            yield "rat-he", picture.surveyed(), staged


def _scanned(
    rng: np.random.Generator,
    spec: NetworkSpec,
    finder: NucleusFinder,
    stored: np.ndarray,
    staged: Staged,
    field_um: shapely.Geometry | None = None,
) -> list[tuple[str, Nuclei]]:
    """Find the nuclei of each `staged` tubule in a random scan of `stored`. Slivers are left out."""
    error = float(rng.lognormal(0, 0.08))
    slide = surveyed(rescanned(rng, spec, stored), spec.cell_um_per_px * error, spec)
    outlines = shapely.transform([outline for outline, _ in staged], lambda xy: xy * error)
    field_um = (
        slide.field_um.buffer(500) if field_um is None else shapely.transform(field_um, lambda xy: xy * error)
    )
    tubules = [Tubule.within(outline, field_um, margin_um=8) for outline in outlines]
    if not any(outline.intersects(slide.field_um) for outline in outlines):
        return []
    nuclei = find_nuclei(slide, tubules, finder, Tiling()).by_tubule(len(tubules))
    return [
        (stage, own[own.area_um2 >= slide.protocol.min_area_um2])
        for own, (_, stage) in zip(nuclei, staged, strict=True)
        if len(own) >= 2 * slide.protocol.limits.least_germ_cells and np.ptp(own.depth_um) > 35
    ]
