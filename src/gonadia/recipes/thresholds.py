"""Fit the thresholds of a testis model, mostly on images that its networks did not learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import shapely
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from gonadia.models.card import Thresholds
from gonadia.models.network import Maps, Network
from gonadia.recipes.lab_pictures import lab_pictures, surveyed
from gonadia.recipes.real_regions import nakata_slides
from gonadia.recipes.stage_examples import rescanned
from gonadia.simulate.noise import blur
from gonadia.simulate.section import Section, simulate_section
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
KEPT_WHEN_SHARP = 0.85  # share of the nuclei that must keep their type in tissue that passes for sharp


class _Remembering(Network):
    """Trying one threshold after another needs each map only once."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.onnx)
        self._maps: dict[int, Maps] = {}

    def __call__(self, pixels: np.ndarray) -> Maps:
        if (key := crc32(pixels.tobytes())) not in self._maps:
            self._maps[key] = super().__call__(pixels)
        return self._maps[key]


@dataclass(frozen=True)
class _Field:
    section: Section
    stored: np.ndarray
    scan: Slide

    def nuclei(self, finder: NucleusFinder, slide: Slide | None = None) -> Nuclei:
        tubules = [Tubule(own.outline, own.outline.exterior) for own in self.section.tubules]
        return find_nuclei(slide or self.scan, tubules, finder, Tiling())


def fit_thresholds(run: Run, spec: NetworkSpec, tubules: Network, nuclei: Network) -> Thresholds:
    protocol, finder = (
        load_protocol(spec.protocol),
        NucleusFinder(nuclei, spec.cell_um_per_px, SCORES[0]),
    )
    sound = list(_fields(run, spec, 18, {}))
    found = [field.nuclei(finder) for field in sound]
    # A false cell hides a loss. But in bright field, real sperm heads score lower than simulated ones.
    miss = 1 if spec is BRIGHT_FIELD else 0.25
    min_score = _best(SCORES, [_detection_merit(sound, found, score, miss) for score in SCORES])
    finder = replace(finder, min_score=min_score)
    bare = Nuclei.joined(
        [field.nuclei(finder) for field in _fields(run, spec, 6, dict.fromkeys(protocol.germ_types, 1.0))]
    )
    return Thresholds(
        min_score=min_score,
        sure_score=_sure_score(bare, spec),
        min_core=_min_core(run, spec, _Remembering(tubules)),
        nuclei_say=_nuclei_say(run, spec, finder),
        sharp=_sharp(sound[:4], spec, finder),
        familiar=_familiar(run, spec, finder),
    )


def _fields(run: Run, spec: NetworkSpec, count: int, losses: dict[str, float]) -> Iterator[_Field]:
    species = ["dog", "mouse", "rat"] if spec is BRIGHT_FIELD else ["mouse"]
    for seed in run.seeds(f"thresholds {losses}", count):
        section = simulate_section(
            spec.anatomy(species[seed % len(species)]), seed, (250, 250), losses=losses
        )
        scale = spec.cell_um_per_px
        stored = spec.prepare(spec.render(section, scale, seed).pixels, scale, scale)
        yield _Field(
            section, stored, surveyed(rescanned(np.random.default_rng(seed), spec, stored), scale, spec)
        )


def _best(levels: np.ndarray, merits: list[float]) -> float:
    """The middle of the levels that are as good as the best, to within half a point."""
    return round(float(np.median(levels[np.array(merits) >= max(merits) - 0.005])), 3)


def _detection_merit(fields: list[_Field], found: list[Nuclei], min_score: float, miss: float) -> float:
    """The F score in which a missed nucleus costs `miss` times as much as a false one."""
    hits, total = 0, 0.0
    for field, nuclei in zip(fields, found, strict=True):
        true, xy_um = field.section.nuclei.query("tubule >= 0"), nuclei.xy_um[nuclei.scores >= min_score]
        distance_um, nearest = KDTree(true[["x_um", "y_um"]]).query(xy_um)
        hits += len(set(nearest[distance_um < SAME_NUCLEUS_UM]))
        total += miss * len(true) + len(xy_um)
    return (1 + miss) * hits / max(total, 1)


def _sure_score(bare: Nuclei, spec: NetworkSpec) -> float:
    """The score that leaves Sertoli-only tubules one false germ cell for every five Sertoli cells."""
    protocol = load_protocol(spec.protocol)
    types = np.array(protocol.types)[bare.probabilities.argmax(axis=1)]
    false = np.sort(bare.scores[np.isin(types, protocol.germ_types)])[::-1]
    return round(float(min(0.7, false[(types == SERTOLI).sum() // 5 :].max(initial=0))), 3)


def _nuclei_say(run: Run, spec: NetworkSpec, finder: NucleusFinder) -> float:
    """The share of the nuclei in simulated ducts that the network does not take for a tubule's."""
    counts = np.zeros(2)
    for seed in run.seeds("thresholds ducts", 6):
        anatomy = spec.anatomy().with_other_ducts(np.random.default_rng(seed))
        section = simulate_section(anatomy, seed, (300, 300), missing_share=1, ducts="epididymis")
        slide = surveyed(spec.render(section, finder.um_per_px, seed).pixels, finder.um_per_px, spec)
        nuclei = _all_nuclei(slide, finder)
        in_lining = map_coordinates(section.lining, nuclei.xy_um.T[::-1], order=0) > 0.5
        counts += count_evidence(nuclei[in_lining], slide.protocol, 1)[:, 0]
    return round(float(counts[0] / max(counts.sum(), 1)), 2)


def _familiar(run: Run, spec: NetworkSpec, finder: NucleusFinder) -> float:
    """How sure the network is of its types in all but one in twenty real pictures. Simulation is too easy."""
    if spec is BRIGHT_FIELD:
        pictures = lab_pictures(run.data, "train").values()
        slides = [own.surveyed() for own in pictures if own.is_testis and own.um_per_px <= COARSEST_UM_PER_PX]
    else:
        slides = nakata_slides(run.data)
    found = (_all_nuclei(slide, finder) for slide in slides[: run.scaled(len(slides))])
    certainty = [own.probabilities.max(axis=1).mean() for own in found if len(own)]
    return round(float(np.percentile(certainty or [0], 5)), 3)


def _all_nuclei(slide: Slide, finder: NucleusFinder) -> Nuclei:
    return find_nuclei(slide, [Tubule(slide.field_um, slide.field_um.boundary)], finder, Tiling())


def _sharp(fields: list[_Field], spec: NetworkSpec, finder: NucleusFinder) -> float:
    """Blur the fields until too many nuclei are lost or retyped, and measure the sharpness there."""

    def typed(field: _Field, blur_um: float) -> Nuclei:
        light = field.stored.astype(np.float32) ** (2 if spec.channels == 1 else 1)
        return field.nuclei(
            finder, surveyed(blur(light, blur_um / spec.cell_um_per_px), spec.cell_um_per_px, spec)
        )

    sharp, sharpness = [typed(field, 0) for field in fields], 0.0
    counts = np.bincount(Nuclei.joined(sharp).probabilities.argmax(axis=1), minlength=16)
    for blur_um in BLURS_UM:
        soft = Nuclei.joined([typed(field, blur_um) for field in fields])
        kept = np.minimum(counts, np.bincount(soft.probabilities.argmax(axis=1), minlength=16)).sum()
        sharpness = float(np.median(soft.sharpness)) if len(soft) else sharpness
        if kept < KEPT_WHEN_SHARP * counts.sum():
            break
    return round(sharpness, 3)


def _min_core(run: Run, spec: NetworkSpec, network: Network) -> float:
    """The lowest level with nearly the best F1 of outlines, in simulated sections and the tuning pictures.

    Those are of the training sites. The network is less sure of other sites' tubules.
    """
    slides = []
    for seed in run.seeds("cores", 5):
        section = simulate_section(
            spec.anatomy(), seed, (800, 800), damaged_share=0.2, capsule=True, missing_share=0.1
        )
        slides.append(
            (
                surveyed(spec.render(section, 1, seed).pixels, 1, spec),
                [own.outline for own in section.tubules],
            )
        )
    pictures = lab_pictures(run.data, "tuning").values() if spec is BRIGHT_FIELD else []
    slides += [(own.surveyed(), own.shapes("tubule", "unknown")) for own in pictures if own.is_complete]

    def merit(min_core: float) -> float:
        hits, total = 0, 0.0
        for slide, outlines in slides:
            true = [own for own in shapely.intersection(outlines, slide.field_um) if own.area > 3000]
            found = [
                own.outline
                for own in find_tubules(
                    slide, TubuleFinder(network, spec.tubule_um_per_px, min_core, spec.views), Tiling()
                )
            ]
            hits += sum(2 * (a & b).area > (a | b).area for a in true for b in found if a.intersects(b))
            total += len(true) + len(found)
        return 2 * hits / max(total, 1)

    merits = np.array([merit(level) for level in CORES])
    return round(float(CORES[merits >= merits.max() - 0.01][0]), 3)
