"""Learn a lab's tubule stages and cell types on top of the nucleus network."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import shapely
from scipy.special import softmax

from gonadia.corrections.anchors import SAME_CELL_UM
from gonadia.errors import InputError
from gonadia.geometry import meant_by
from gonadia.labels.model import LabelledImage, Labels
from gonadia.models.folder import Model
from gonadia.models.graph import Head
from gonadia.testis.features import tubule_features
from gonadia.testis.nuclei import Nuclei, NucleusFinder, find_nuclei
from gonadia.testis.protocol import Protocol
from gonadia.testis.quality import SlideBaseline
from gonadia.testis.slide import Slide, Tiling, survey
from gonadia.testis.staging import call_tubule
from gonadia.testis.tubules import Tubule, TubuleFinder, find_tubules
from gonadia.training.learner import Learner, Observation

AROUND_CELLS_UM = 40  # a labelled cell's unlabelled neighbours are looked for within this distance
VARIANTS = 6
Subject = tuple[Tubule, Nuclei]


class TestisLearner(Learner):
    def __init__(self, model: Model, labels: Labels) -> None:
        assert labels.protocol is not None
        super().__init__(model, "nuclei", labels.cycle, model.classifier)
        self.protocol, self.tiling = labels.protocol, Tiling(labels.workers)

    def observe(self, image: LabelledImage) -> Observation:
        """Nuclei are looked for only where the labels are, so a slide's size hardly matters."""
        with surveyed(image, self.model, self.protocol, self.tiling) as slide:
            if not slide.shows_nuclei:
                raise InputError(f"at {slide.um_per_px:g} um/px its nuclei cannot be typed")
            staged = staged_tubules(image, slide, self.model, self.tiling)
            tubules = [tubule for _, tubule in staged if tubule]
            places = [
                in_um(own.shape, slide).centroid.buffer(AROUND_CELLS_UM, 2) for own in image.cells.named
            ]
            around = shapely.union_all(places) - shapely.union_all([found.outline for found in tubules])
            tubules += [Tubule(part, part.exterior) for part in shapely.get_parts(around) if part.area]
            if not tubules:
                return Observation(list(staged), [], np.zeros((0, 0)), np.zeros((0, 0)))
            is_sparse = sum(found.outline.area for found in tubules) < 0.3 * slide.field_um.area
            tiling = replace(self.tiling, side_px=384) if is_sparse else self.tiling
            nuclei = find_nuclei(slide, tubules, NucleusFinder.of(self.model), tiling)
        nuclei = nuclei[nuclei.area_um2 >= self.protocol.min_area_um2]
        nuclei_by_tubule = iter(nuclei.by_tubule(len(tubules)))
        stages = [(stage, tubule and (tubule, next(nuclei_by_tubule))) for stage, tubule in staged]
        cells = shapely.points(nuclei.xy_um / slide.um_per_px)
        return self.observation(image, stages, cells, nuclei.looks, SAME_CELL_UM / slide.um_per_px)

    def variants(self, subject: Subject, head: Head, rng: np.random.Generator) -> list[dict[str, float]]:
        """Augment with parts of the tubule, and with a cell type removed, which must not change the stage."""
        nuclei, protocol = self._typed(subject[1], head), self.protocol
        types, variants = np.array(protocol.types)[nuclei.probabilities.argmax(axis=1)], [nuclei]
        for index in range(VARIANTS - 1):
            along = nuclei.xy_um @ rng.normal(0, 1, 2)
            kept = along <= np.quantile(along, rng.uniform(0.5, 1))
            if not index:
                kept &= types != rng.choice(types[np.isin(types, protocol.germ_types)].tolist() or [""])
            if kept.sum() >= protocol.limits.least_germ_cells:
                variants.append(nuclei[kept])
        return [tubule_features(variant, protocol, self.model.classifier) for variant in variants]

    def is_usable(self, subject: Subject | None) -> bool:
        return subject is not None and len(subject[1]) >= self.protocol.limits.least_germ_cells

    def call(self, subject: Subject, model: Model, head: Head) -> str:
        tubule, nuclei = subject[0], self._typed(subject[1], head)
        baseline = SlideBaseline.of([tubule], nuclei.surroundings, model.card.thresholds)
        return call_tubule(tubule, nuclei, self.protocol, model.classifier, baseline).stage

    def _typed(self, nuclei: Nuclei, head: Head) -> Nuclei:
        if head is self.head:
            return nuclei
        return replace(nuclei, probabilities=softmax(head.scores(nuclei.looks), axis=1))


@contextmanager
def surveyed(image: LabelledImage, model: Model, protocol: Protocol, tiling: Tiling) -> Iterator[Slide]:
    with image.open(not protocol.fluorescent) as opened:
        scale = model.card.um_per_px["tubules"]
        yield survey(opened, protocol, scale, image.um_per_px, image.nuclear_channel, tiling)


def staged_tubules(
    image: LabelledImage, slide: Slide, model: Model, tiling: Tiling
) -> list[tuple[str, Tubule | None]]:
    """Pair each stage label with a tubule: its own outline, or else the one that the model finds there."""
    labels, frame, found = image.stages.named, slide.field_um, []
    if not all(label.shape and label.shape.area for label in labels):
        found = find_tubules(slide, TubuleFinder.of(model), tiling)
    staged: list[tuple[str, Tubule | None]] = []
    tubule: Tubule | None
    for label in labels:
        place = label.shape and in_um(label.shape, slide)
        if place and place.area:
            tubule = Tubule.within(place, frame, margin_um=3)
        else:
            tubule = [*found, None][meant_by(place, [candidate.outline for candidate in found], frame)]
        staged.append((label.name or "", tubule))
    return staged


def in_um(shape_px: shapely.Geometry, slide: Slide) -> shapely.Geometry:
    return shapely.transform(shape_px, lambda xy: xy * slide.um_per_px)
