"""The bright-field models on the pictures of sites that were set aside from all training and tuning."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from scoring import Figure, share

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.models.folder import Model, load_model
from gonadia.parallel import core_count, ordered_map
from gonadia.recipes.lab_pictures import LabPicture, Use, lab_pictures
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.protocol import UNSTAGED, load_protocol
from gonadia.testis.quality import DUCT
from gonadia.testis.slide import Tiling
from gonadia.testis.staging import TubuleCall
from gonadia.testis.tubules import Tubule

LABELS = "model-labelled"


def analysed(pixels: np.ndarray, um_per_px: float, model: Model) -> Analysis:
    protocol = load_protocol(model.card.protocol or "")
    return analyse_slide(ArrayImage(np.ascontiguousarray(pixels), um_per_px), model, protocol, Tiling())


def call_at(analysis: Analysis, shape_um: shapely.Geometry) -> TubuleCall | None:
    """The call on the outline that covers most of `shape_um`, if any covers a third of it."""
    areas = [shape_um.intersection(tubule.outline).area for tubule in analysis.tubules]
    return analysis.calls[areas.index(max(areas))] if areas and max(areas) > shape_um.area / 3 else None


def profiles(analysis: Analysis) -> list[list[tuple[Tubule, TubuleCall]]]:
    """The parts of each profile, with their calls."""
    parts: dict[int, list[tuple[Tubule, TubuleCall]]] = {}
    for profile, tubule, call in zip(analysis.profiles, analysis.tubules, analysis.calls, strict=True):
        parts.setdefault(profile, []).append((tubule, call))
    return list(parts.values())


def outline_counts(picture: LabPicture, analysis: Analysis) -> list[int]:
    """The tubules found, of how many; and the counted outlines that match no tubule, of how many.

    A tubule must be found if enough of it is in view to be counted. The parts of a profile count as one.
    """
    field, limits = analysis.slide.field_um, analysis.slide.protocol.limits
    drawn = [
        max(shapely.get_parts(shape.buffer(0) & field), key=shapely.area)
        for shape in picture.shapes("tubule")
    ]
    found, counted = [], []
    for parts in profiles(analysis):
        outline, calls = shapely.union_all([own.outline for own, _ in parts]), [call for _, call in parts]
        found += [outline] * any(not {DUCT, "no-nuclei"} & set(call.flags) for call in calls)
        counted += [outline] * any(not call.excluded for call in calls)
    tubules = (Tubule.within(shape, field, margin_um=8) for shape in drawn)
    wanted = [
        own.outline
        for own in tubules
        if own.diameter_um >= (limits.least_cut_diameter_um if own.touches_edge else limits.least_diameter_um)
    ]
    false = [outline for outline in counted if not _is_among(outline, [*drawn, *picture.shapes("unknown")])]
    return [sum(_is_among(shape, found) for shape in wanted), len(wanted), len(false), len(counted)]


def outlines(data: Path, model: Model, use: Use = "test") -> Iterator[Figure]:
    pictures = [picture for picture in lab_pictures(data, use).values() if picture.outlines]
    analyses = ordered_map(
        lambda own: analysed(read_rgb(own.path), own.um_per_px, model), pictures, core_count()
    )
    pairs = list(zip(pictures, analyses, strict=True))
    counts = [outline_counts(*pair) for pair in pairs if pair[0].is_testis]
    found, wanted, false, counted = map(sum, zip(*counts, strict=True))
    name, scored = "Tubules at four other sites", [row for row in counts if row[1]]
    yield share(name, "found at IoU 0.5", found, wanted, LABELS, 0.85)
    yield share(name, "counted outlines that match none", false, counted, LABELS)
    yield share(
        name,
        "pictures with under 80% found",
        sum(row[0] < 0.8 * row[1] for row in scored),
        len(scored),
        LABELS,
    )
    if ducts := sum(len(picture.shapes("duct")) for picture, _ in pairs):
        as_tubules = sum(
            not call.excluded for own, analysis in pairs if not own.is_testis for call in analysis.calls
        )
        yield share("Epididymal ducts at two other sites", "counted as tubules", as_tubules, ducts, LABELS)


def rat_figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    model, pairs = load_model("rat-he", folder), []
    for picture in lab_pictures(data, "test").values():
        if staged := [outline for outline in picture.outlines if outline.stage]:
            analysis = analysed(read_rgb(picture.path), picture.um_per_px, model)
            pairs += [
                (own.stage, call_at(analysis, own.shape_um.buffer(0) & analysis.slide.field_um))
                for own in staged
            ]
    yield from _agreement("Rat tubules at two other sites, staged by eye", pairs)


def mouse_figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    analysis = analysed(read_rgb(data / "he/mouse_css/tubule.jpg"), 0.23, load_model("mouse-he", folder))
    call = call_at(analysis, analysis.slide.field_um.centroid.buffer(50))
    yield from _agreement("One mouse tubule of another site, staged by eye", [("VI-VIII", call)])


def _agreement(name: str, pairs: list[tuple[str, TubuleCall | None]]) -> Iterator[Figure]:
    called = [(stage, call) for stage, call in pairs if call and call.stage != UNSTAGED]
    yield share(
        name, "same stage, of all", sum(stage == call.stage for stage, call in called), len(pairs), LABELS
    )
    if len(pairs) > 1:
        yield share(name, "given no stage", len(pairs) - len(called), len(pairs), LABELS)
        unflagged = sum(stage != call.stage and not call.flags for stage, call in called)
        yield share(name, "another stage and no flag", unflagged, len(pairs), LABELS)


def _is_among(shape: shapely.Geometry, others: list[shapely.Geometry]) -> bool:
    return any(2 * (shape & other).area > (shape | other).area for other in others)
