"""Fit the thresholds of a testis model, mostly on images that its networks did not learn from."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from gonadia.models.card import Thresholds
from gonadia.models.network import Network
from gonadia.recipes.lab_pictures import lab_pictures, surveyed
from gonadia.recipes.real_regions import nakata_slides
from gonadia.recipes.stage_examples import rescanned
from gonadia.simulate.anatomy import Anatomy
from gonadia.simulate.noise import blur
from gonadia.simulate.section import Section
from gonadia.testis.ducts import count_evidence
from gonadia.testis.nuclei import Nuclei, NucleusFinder, find_nuclei
from gonadia.testis.protocol import SERTOLI, load_protocol
from gonadia.testis.slide import COARSEST_UM_PER_PX, Slide, Tiling
from gonadia.testis.tubules import Tubule, TubuleFinder, find_tubules
from gonadia.training.network_specs import BRIGHT_FIELD, NetworkSpec
from gonadia.training.run import Run

SCORES = np.arange(0.35, 0.66, 0.025)
CORES = np.arange(0.6, 0.91, 0.05)
BLURS_UM = np.arange(0.4, 2.1, 0.2)
SAME_NUCLEUS_UM = 2.5
POORLY_FIXED = "fyp_"  # in this site's pictures, many round spermatids are so shrunken that they pass for E
KEPT_WHEN_SHARP = 0.85  # share of the nuclei that must keep their type in tissue that passes for sharp
Field = tuple[Section, np.ndarray, Slide]  # with its stored pixels, and another scan of them


def fit_thresholds(run: Run, spec: NetworkSpec, tubules: Network, nuclei: Network) -> Thresholds:
    finder = NucleusFinder(nuclei, spec.cell_um_per_px, SCORES[0])
    sound = list(_fields(run, spec, 18, {}))
    finder = replace(finder, min_score=_min_score(sound, spec, finder))
    bare = _fields(run, spec, 6, dict.fromkeys(load_protocol(spec.protocol).germ_types, 1.0))
    return Thresholds(
        min_score=finder.min_score,
        sure_score=_sure_score(Nuclei.joined([_nuclei(scan, finder, own) for own, _, scan in bare]), spec),
        min_core=_min_core(run, spec, tubules),
        nuclei_say=_nuclei_say(run, spec, finder),
        sharp=_sharp(sound[:4], spec, finder),
        familiar=_familiar(run, spec, finder),
    )


def _fields(run: Run, spec: NetworkSpec, count: int, losses: dict[str, float]) -> Iterator[Field]:
    species, scale = ["dog", "mouse", "rat"] if spec is BRIGHT_FIELD else "mouse", spec.cell_um_per_px
    seeds = run.seeds(f"thresholds {losses}", count)
    for section, seed in spec.sections(seeds, 250, species=species, losses=losses):
        stored = spec.prepare(spec.render(section, scale, seed).pixels, scale, scale)
        yield section, stored, surveyed(rescanned(np.random.default_rng(seed), spec, stored), scale, spec)


def _nuclei(slide: Slide, finder: NucleusFinder, section: Section | None = None) -> Nuclei:
    """The nuclei in the tubules of `section`, or else in the whole slide."""
    outlines = [own.outline for own in section.tubules] if section else [slide.field_um]
    return find_nuclei(slide, [Tubule(own, own.boundary) for own in outlines], finder, Tiling())


def _min_score(fields: list[Field], spec: NetworkSpec, finder: NucleusFinder) -> float:
    """Return the median of the scores whose F score is within half a point of the best."""
    # A false cell hides a loss, so in DAPI a miss costs less. In bright field, real sperm heads score low.
    miss, hits, total = 1 if spec is BRIGHT_FIELD else 0.25, np.zeros(len(SCORES)), np.zeros(len(SCORES))
    for section, _, scan in fields:
        true, found = section.nuclei.query("tubule >= 0"), _nuclei(scan, finder, section)
        distance_um, nearest = KDTree(true[["x_um", "y_um"]]).query(found.xy_um)
        kept = found.scores >= SCORES[:, None]
        hits += [len(set(nearest[rows & (distance_um < SAME_NUCLEUS_UM)])) for rows in kept]
        total += miss * len(true) + kept.sum(axis=1)
    merits = (1 + miss) * hits / total.clip(1)
    return round(float(np.median(SCORES[merits >= merits.max() - 0.005])), 3)


def _sure_score(bare: Nuclei, spec: NetworkSpec) -> float:
    """The score that leaves Sertoli-only tubules one false germ cell for every five Sertoli cells."""
    protocol = load_protocol(spec.protocol)
    types = np.array(protocol.types)[bare.probabilities.argmax(axis=1)]
    false = np.sort(bare.scores[np.isin(types, protocol.germ_types)])[::-1]
    return round(float(min(0.7, false[(types == SERTOLI).sum() // 5 :].max(initial=0))), 3)


def _nuclei_say(run: Run, spec: NetworkSpec, finder: NucleusFinder) -> float:
    """The share of the nuclei in simulated ducts that the network does not take for a tubule's."""
    counts = np.zeros(2)
    ducts = {"altered": Anatomy.with_other_ducts, "missing_share": 1, "ducts": "epididymis"}
    for section, seed in spec.sections(run.seeds("thresholds ducts", 6), 300, **ducts):
        slide = surveyed(spec.render(section, finder.um_per_px, seed).pixels, finder.um_per_px, spec)
        nuclei = _nuclei(slide, finder)
        in_lining = map_coordinates(section.lining, nuclei.xy_um.T[::-1], order=0) > 0.5
        counts += count_evidence(nuclei[in_lining], slide.protocol, 1)[:, 0]
    return round(float(counts[0] / max(counts.sum(), 1)), 2)


def _familiar(run: Run, spec: NetworkSpec, finder: NucleusFinder) -> float:
    """Return the certainty of cell types below which a slide is held back. Simulation is too easy for this.

    In DAPI, 19 in 20 real pictures reach it. In bright field, it parts the poorly fixed ones from the rest.
    """

    def certainties(slides: list[Slide]) -> list[float]:
        found = (_nuclei(slide, finder) for slide in slides[: run.scaled(len(slides))])
        return [own.probabilities.max(axis=1).mean() for own in found if len(own)] or [0]

    if spec is not BRIGHT_FIELD:
        return round(float(np.percentile(certainties(nakata_slides(run.data)), 5)), 3)
    poor, sound = list[Slide](), list[Slide]()
    for name, own in lab_pictures(run.data, "train").items():
        if own.is_testis and own.um_per_px <= COARSEST_UM_PER_PX:
            (poor if name.startswith(POORLY_FIXED) else sound).append(own.surveyed())
    return round(float(max(certainties(poor)) + min(certainties(sound))) / 2, 3)


def _sharp(fields: list[Field], spec: NetworkSpec, finder: NucleusFinder) -> float:
    """Blur the fields until too many nuclei are lost or retyped, and measure the sharpness there."""

    def typed(blur_um: float) -> tuple[Nuclei, np.ndarray]:
        found, scale = [], spec.cell_um_per_px
        for section, stored, _ in fields:
            light = blur(stored.astype(np.float32) ** (2 if spec.channels == 1 else 1), blur_um / scale)
            found.append(_nuclei(surveyed(light, scale, spec), finder, section))
        nuclei = Nuclei.joined(found)
        return nuclei, np.bincount(nuclei.probabilities.argmax(axis=1), minlength=16)

    counts, sharpness = typed(0)[1], 0.0
    for soft, soft_counts in map(typed, BLURS_UM):
        sharpness = float(np.median(soft.sharpness)) if len(soft) else sharpness
        if np.minimum(counts, soft_counts).sum() < KEPT_WHEN_SHARP * counts.sum():
            break
    return round(sharpness, 3)


def _min_core(run: Run, spec: NetworkSpec, network: Network) -> float:
    """The lowest level with nearly the best F1 of outlines, in simulated sections and the tuning pictures.

    Those pictures are from the training sites. The network is less sure elsewhere, so a low level is safer.
    """
    sections = spec.sections(run.seeds("cores", 5), 800, damaged_share=0.2, capsule=True, missing_share=0.1)
    slides = [
        (surveyed(spec.render(section, 1, seed).pixels, 1, spec), [own.outline for own in section.tubules])
        for section, seed in sections
    ]
    pictures = lab_pictures(run.data, "tuning").values() if spec is BRIGHT_FIELD else []
    slides += [(own.surveyed(), own.shapes("tubule", "unknown")) for own in pictures if own.is_complete]

    def merit(min_core: float) -> float:
        hits, total, finder = 0, 0, TubuleFinder(network, spec.tubule_um_per_px, min_core, spec.views)
        for slide, outlines in slides:
            true = [own for own in shapely.intersection(outlines, slide.field_um) if own.area > 3000]
            found = [own.outline for own in find_tubules(slide, finder, Tiling())]
            hits += sum(2 * (a & b).area > (a | b).area for a in true for b in found if a.intersects(b))
            total += len(true) + len(found)
        return 2 * hits / max(total, 1)

    merits = np.array([merit(level) for level in CORES])
    return round(float(CORES[merits >= merits.max() - 0.01][0]), 3)
