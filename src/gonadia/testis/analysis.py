"""One slide from pixels to staged tubules and typed nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely

from gonadia.images.base import Image
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import Model
from gonadia.testis.features import tubule_features, type_probabilities
from gonadia.testis.intensities import measure_intensities
from gonadia.testis.multistage import split_by_stage
from gonadia.testis.nuclei import Nuclei, find_nuclei, no_nuclei
from gonadia.testis.protocol import Protocol
from gonadia.testis.quality import SlideBaseline, judge_outline
from gonadia.testis.retyping import types_in_stage
from gonadia.testis.slide import Slide, Tiling, survey
from gonadia.testis.staging import TubuleCall, call_tubule
from gonadia.testis.tubules import Tubule, find_tubules

USUAL_DIAMETER_UM = (100, 340)


@dataclass(frozen=True)
class Analysis:
    """`cells` is the study's cell table, row for row with `nuclei`. Tubules and cells are numbered from 1."""

    slide: Slide
    tubules: list[Tubule]
    profiles: list[int]  # the parts of one profile share its number
    calls: list[TubuleCall]
    nuclei: Nuclei
    cells: pd.DataFrame
    notes: list[str]


def analyse_slide(
    image: Image,
    model: Model,
    protocol: Protocol,
    tiling: Tiling,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    only_at_px: Sequence[shapely.Geometry] | None = None,
) -> Analysis:
    """With `only_at_px`, tubules that meet none of these places are left out, which saves most work."""
    scales = model.card.um_per_px
    slide = survey(image, protocol, scales["tubules"], um_per_px, nuclear_channel, tiling)
    tubules = find_tubules(slide, model.networks["tubules"], scales["tubules"], tiling)
    if only_at_px is not None:
        places = shapely.STRtree(shapely.transform(only_at_px, lambda xy: xy * slide.um_per_px))
        tubules = [tubule for tubule in tubules if len(places.query(tubule.outline, "intersects"))]
    nuclei, profiles = no_nuclei(len(protocol.types)), list(range(1, len(tubules) + 1))
    calls = [
        TubuleCall(excluded=q.excluded, flags=[*q.flags, "too-coarse"]) for q in map(judge_outline, tubules)
    ]
    if tubules and slide.shows_nuclei:
        nuclei = find_nuclei(slide, tubules, model.networks["nuclei"], scales["nuclei"], tiling)
        nuclei = nuclei[nuclei.area_um2 >= protocol.min_area_um2]
        usual, parts = SlideBaseline.of(tubules, nuclei), _parts(tubules, nuclei, protocol, model.classifier)
        profiles, tubules = [profile for profile, _, _ in parts], [tubule for _, tubule, _ in parts]
        calls = [call_tubule(tubule, own, protocol, model.classifier, usual) for _, tubule, own in parts]
        nuclei = Nuclei.joined(
            [replace(own, tubule=np.full(len(own), i)) for i, (_, _, own) in enumerate(parts)]
        )
        del parts  # a second copy of a million nuclei
    cells = _cell_table(nuclei, calls, protocol, slide.um_per_px)
    if protocol.fluorescent and image.info.channels > 1:
        cells = cells.join(measure_intensities(slide, nuclei, scales["nuclei"], tiling))
    return Analysis(slide, tubules, profiles, calls, nuclei, cells, _notes(slide, tubules))


def _parts(
    tubules: list[Tubule], nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier
) -> list[tuple[int, Tubule, Nuclei]]:
    """Each profile, or each of its parts, with the profile's number and its own nuclei."""

    def stager(own: Nuclei) -> np.ndarray:
        return np.array(list(classifier.probabilities(tubule_features(own, protocol)).values()))

    profiles = enumerate(zip(tubules, nuclei.by_tubule(len(tubules)), strict=True), 1)
    return [(number, *part) for number, profile in profiles for part in split_by_stage(*profile, stager)]


def _cell_table(
    nuclei: Nuclei, calls: list[TubuleCall], protocol: Protocol, um_per_px: float
) -> pd.DataFrame:
    names, placed = np.array(protocol.types, object), type_probabilities(nuclei, protocol)
    anytime = placed * [name not in protocol.only_in for name in protocol.types]
    choices = pd.DataFrame(
        {"placed_type": names[placed.argmax(axis=1)], "anytime_type": names[anytime.argmax(axis=1)]}
    )
    types, depth = np.empty(len(nuclei), object), np.empty(len(nuclei))
    for number, rows in choices.groupby(nuclei.tubule).indices.items():
        types[rows] = types_in_stage(choices.iloc[rows], calls[number].stage, protocol)
        depth[rows] = nuclei.depth_um[rows] / max(np.percentile(nuclei.depth_um[rows], 95), 20)
    kinds = pd.Index(names).get_indexer(types)
    table = {
        "cell": np.arange(len(kinds)) + 1,
        "tubule": nuclei.tubule + 1,
        "x_px": nuclei.xy_um[:, 0] / um_per_px,
        "y_px": nuclei.xy_um[:, 1] / um_per_px,
        "area_um2": nuclei.area_um2.astype(float),
        "depth": depth.clip(max=1),
        "depth_um": nuclei.depth_um,
        "type": pd.array(names[kinds], "string"),
        "raw_type": pd.array(names[nuclei.probabilities.argmax(axis=1)], "string"),
        "confidence": nuclei.probabilities[np.arange(len(kinds)), kinds].astype(float),
    }
    return (
        pd.DataFrame(table)
        .join(choices.astype("string"))
        .round({"x_px": 2, "y_px": 2, "area_um2": 2, "depth": 3, "depth_um": 2, "confidence": 3})
    )


def _notes(slide: Slide, tubules: list[Tubule]) -> list[str]:
    notes = [f"Read as the {slide.image.info.projection}."] if slide.image.info.projection else []
    if not tubules:
        return [*notes, f"No tubules were found at {slide.um_per_px:g} um/px."]
    if not slide.shows_nuclei:
        notes.append(f"At {slide.um_per_px:g} um/px nuclei cannot be typed, so tubules are only outlined.")
    whole = [tubule.diameter_um for tubule in tubules if not tubule.touches_edge]
    if len(whole) >= 3 and not USUAL_DIAMETER_UM[0] < np.median(whole) < USUAL_DIAMETER_UM[1]:
        notes.append(
            f"Tubules measure {np.median(whole):.0f} um across, which is unusual; check the pixel size."
        )
    return notes
