"""Analyse one slide, from its pixels to staged tubules and typed nuclei."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from gonadia.images.base import Image
from gonadia.models.folder import Model
from gonadia.parallel import ordered_map
from gonadia.testis.cell_table import CellBatches
from gonadia.testis.ducts import count_evidence, weighed
from gonadia.testis.multistage import split_by_stage
from gonadia.testis.notes import outline_notes, tissue_notes
from gonadia.testis.nuclei import Nuclei, NucleusFinder, no_nuclei, nuclei_by_tile
from gonadia.testis.protocol import Protocol
from gonadia.testis.quality import SlideBaseline, outline_faults
from gonadia.testis.slide import Slide, Tiling, survey
from gonadia.testis.spill import Spill
from gonadia.testis.staging import TubuleCall, call_tubule
from gonadia.testis.tubules import Tubule, TubuleFinder, find_tubules, given_tubules
from gonadia.testis.vacuoles import vacuole_area

TUBULES_PER_BATCH = 100


@dataclass(frozen=True)
class Analysis:
    """What was found in a slide. Tubules and cells are numbered from 1."""

    slide: Slide
    tubules: list[Tubule]
    profiles: list[int]  # the parts of one profile share its number
    calls: list[TubuleCall]
    batches: CellBatches
    notes: list[str]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The study's cell table in one piece. For a whole slide, go through `batches` instead."""
        return pd.concat([table for table, _ in self.batches], ignore_index=True)

    @cached_property
    def nuclei(self) -> Nuclei:
        """All the nuclei, in the order of the rows of `cells`."""
        return Nuclei.joined([nuclei for _, nuclei in self.batches])


def analyse_slide(
    image: Image,
    model: Model,
    protocol: Protocol,
    tiling: Tiling,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    only_at_px: Sequence[shapely.Geometry] | None = None,
    outlines_px: Sequence[shapely.Polygon] | None = None,
) -> Analysis:
    """Outline and stage the tubules of `image`. With `only_at_px`, keep just those that meet these places.

    `outlines_px` take the place of the model's outlines. None of them is split, or taken for a duct.
    """
    scales, thresholds = model.card.um_per_px, model.card.thresholds
    slide = survey(image, protocol, scales["tubules"], um_per_px, nuclear_channel, tiling)
    if outlines_px is None:
        tubules = find_tubules(slide, TubuleFinder.of(model), tiling)
    else:
        tubules = given_tubules(slide, outlines_px, 1.5 * scales["tubules"])
    notes = outline_notes(slide, tubules, may_have_missed=outlines_px is None)
    if only_at_px is not None:
        places = shapely.STRtree(shapely.transform(only_at_px, lambda xy: xy * slide.um_per_px))
        tubules = [tubule for tubule in tubules if len(places.query(tubule.outline, "intersects"))]
    batches = CellBatches(slide)
    if tubules and slide.shows_nuclei:
        found = nuclei_by_tile(slide, tubules, NucleusFinder.of(model), tiling)
        profiles, tubules, calls = _staged(tubules, found, protocol, model, batches, outlines_px is None)
        if not protocol.fluorescent:  # DAPI does not show the cytoplasm
            calls = _with_vacuoles(slide, tubules, calls, tiling.workers)
    else:
        profiles = list(range(1, len(tubules) + 1))
        tubules = weighed(tubules, np.zeros((2, len(tubules))), 0, protocol) if tubules else []
        faults = (outline_faults(tubule, thresholds, protocol.limits) for tubule in tubules)
        calls = [TubuleCall(excluded=bool(own), flags=[*own, "too-coarse"]) for own in faults]
    if slide.shrink > 1:  # a large slide's overlays need the memory
        model.networks["nuclei"].release_memory()
    if not batches.count:
        batches.add(no_nuclei(len(protocol.types)), calls)  # an empty table still has its columns
    notes += tissue_notes(tubules, calls, batches, thresholds)
    return Analysis(slide, tubules, profiles, calls, batches, notes)


def _with_vacuoles(
    slide: Slide, tubules: list[Tubule], calls: list[TubuleCall], workers: int
) -> list[TubuleCall]:
    def measured(index: int) -> TubuleCall:
        call, outline = calls[index], tubules[index].outline
        epithelium = call.epithelium and replace(call.epithelium, vacuoles_um2=vacuole_area(slide, outline))
        return replace(call, epithelium=epithelium)

    return list(ordered_map(measured, range(len(calls)), workers))


def _staged(
    outlined: list[Tubule],
    found: Iterable[Nuclei],
    protocol: Protocol,
    model: Model,
    batches: CellBatches,
    may_split: bool,
) -> tuple[list[int], list[Tubule], list[TubuleCall]]:
    """Split and stage the profiles, and add their cells to `batches`.

    Returns the profile's number, the outline and the call of each tubule. Nuclei are found by tile and are
    needed by tubule, so they wait in a file in between.
    """
    waiting, surroundings = Spill[Nuclei](), []
    evidence, thresholds = np.zeros((2, len(outlined))), model.card.thresholds
    for nuclei in found:
        nuclei = nuclei[nuclei.area_um2 >= protocol.min_area_um2]
        surroundings.append(nuclei.surroundings)
        evidence += count_evidence(nuclei, protocol, len(outlined))
        for group in np.unique(nuclei.tubule // TUBULES_PER_BATCH):
            waiting.add(group, nuclei[nuclei.tubule // TUBULES_PER_BATCH == group])
    outlined = weighed(outlined, evidence, thresholds.nuclei_say, protocol)
    baseline = SlideBaseline.of(outlined, np.concatenate(surroundings), thresholds)
    profiles: list[int] = []
    tubules: list[Tubule] = []
    calls: list[TubuleCall] = []
    for group, first in enumerate(range(0, len(outlined), TUBULES_PER_BATCH)):
        nuclei = Nuclei.joined([*waiting.parts(group)] or [no_nuclei(len(protocol.types))]).in_order()
        renumbered, in_group = [], outlined[first : first + TUBULES_PER_BATCH]
        wholes = zip(in_group, nuclei.by_tubule(len(in_group), first), strict=True)
        for number, whole in enumerate(wholes, first + 1):
            parts = split_by_stage(*whole, protocol, model.classifier) if may_split else [whole]
            for tubule, inside in parts:
                renumbered.append(replace(inside, tubule=np.full(len(inside), len(tubules))))
                profiles.append(number)
                tubules.append(tubule)
                calls.append(call_tubule(tubule, inside, protocol, model.classifier, baseline))
        if len(nuclei):
            batches.add(Nuclei.joined(renumbered), calls)
    return profiles, tubules, calls
