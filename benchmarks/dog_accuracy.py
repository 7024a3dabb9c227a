"""The bright-field networks on bear, mink and mouse testes, and on the nuclei of other organs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import other_labs
import shapely
from scipy import ndimage
from scoring import Figure, f1, matched_labels, painted, share

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_pixels, read_rgb
from gonadia.models.card import Test
from gonadia.models.folder import Model, load_model
from gonadia.parallel import core_count, ordered_map
from gonadia.recipes import datasets
from gonadia.recipes.datasets import TEST_BEAR, TEST_MINK
from gonadia.recipes.real_regions import SERTOLI_ONLY, real_slide, regions
from gonadia.testis.analysis import analyse_slide
from gonadia.testis.nuclei import NucleusFinder, find_nuclei
from gonadia.testis.protocol import UNSTAGED, load_protocol
from gonadia.testis.quality import DUCT
from gonadia.testis.slide import Slide, Tiling, survey
from gonadia.testis.tubules import Tubule

PROTOCOL = load_protocol("dog-he")
CSS_TYPES = {1: "R", 2: "SP", 3: "SG/PL", 4: "Sert"}


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    model = load_model("dog-he", folder)
    for part in (carnivores, section, nuinsseg, marked_tubule, other_labs.outlines, sertoli_only):
        yield from part(data, model)


def outlined(path: Path, model: Model) -> tuple[list[Tubule], np.ndarray]:
    """A carnivore field's tubules, and the same as a label image."""
    tubules = _tubules(pixels := read_rgb(path), 0.4, model)
    return tubules, _labels(tubules, 0.4, pixels.shape)


def outline_counts(path: Path, model: Model) -> list[int]:
    """In a carnivore field: the tubules found, of how many; and the false outlines, of how many.

    Last come the false outlines that are no tubule in the authors' own mask either. The whole tubules were
    derived from that, and lack some that lie near the frame.
    """
    truth = datasets.label_image(path, "whole_tubules")
    tubules, found = outlined(path, model)
    pairs = matched_labels(truth, found)
    # Tubules that touch the frame have no reference outline, so only the others can be called false.
    inner = {number for number, tubule in enumerate(tubules, 1) if not tubule.touches_edge}
    if unknown := (false := inner - {b for _, b in pairs}):
        unknown = false - {b for _, b in matched_labels(datasets.carnivore_tubules(path), found)}
    return [len(pairs), len(np.unique(truth)) - 1, len(false), len(inner), len(unknown)]


def carnivores(data: Path, model: Model) -> Iterator[Figure]:
    """The nucleus network learned from some nuclei of the bear, so its figures stay off the card."""
    for animal, name in {TEST_BEAR: "Tubules of one polar bear", TEST_MINK: "Tubules of one mink"}.items():
        images = datasets.carnivores(data, animal, left_out=())
        counts = np.array(list(ordered_map(partial(outline_counts, model=model), images, core_count())))
        found, whole, false, inner, unknown = counts.sum(axis=0).tolist()
        figures = [
            share(name, "whole tubules found at IoU 0.5", found, whole, "expert", 0.9),
            share(name, "outlines clear of the frame that match none", false, inner, "expert"),
            share(name, "and no tubule of the epithelium mask either", unknown, inner, "expert"),
            share(
                name,
                "fields with under 80% found",
                int((counts[:, 0] < 0.8 * counts[:, 1]).sum()),
                len(counts),
                "expert",
            ),
        ]
        yield from (replace(figure, is_for_card=animal != TEST_BEAR) for figure in figures)


def section(data: Path, model: Model) -> Iterator[Figure]:
    """Neighbours touch in the reference, so each is known by its core, 60 um within the mask."""
    truth = read_pixels(data / "he/mouse_css/section_tubules.png")[..., 0] > 0
    tubules = _tubules(read_rgb(data / "he/mouse_css/section.jpg"), 4, model)
    found, name = _labels(tubules, 4, truth.shape), "Mouse H&E section"
    dice = 2 * (truth & (found > 0)).sum() / (truth.sum() + (found > 0).sum())
    is_core = ndimage.distance_transform_edt(truth) > 60 / 4
    # A thin core falls into specks. Two tubules' cores lie 120 um apart, so growing by 40 keeps them apart.
    grown, count = ndimage.label(ndimage.distance_transform_edt(~is_core) < 40 / 4)
    cores = grown * is_core
    yield Figure(
        Test(data=name, measure="tubule area Dice", value=round(dice, 3), n=count, reference="expert"),
        "",
        0.9,
    )
    owners = np.array([np.bincount(found[cores == core]).argmax() for core in range(1, count + 1)])
    alone = (owners > 0) & (np.bincount(owners)[owners] == 1)
    yield share(name, "tubules with an outline of their own", int(alone.sum()), count, "expert", floor=0.8)


def nuinsseg(data: Path, model: Model) -> Iterator[Figure]:
    """A nucleus is found when a detection has its centre in it. A second one there is false."""

    def score(path: Path) -> list[int]:
        truth, scale = datasets.label_image(path, "instances"), datasets.NUINSSEG_UM_PER_PX
        frame = shapely.box(0, 0, *np.array(truth.shape[::-1]) * scale)
        nuclei = find_nuclei(
            _slide(read_rgb(path), scale, model),
            [Tubule(frame, frame.exterior)],
            NucleusFinder.of(model),
            Tiling(),
        )
        hits = len(set(_at(truth, nuclei.xy_um / scale).tolist()) - {0})
        return [hits, len(nuclei) - hits, len(np.unique(truth[truth > 0])) - hits]

    tiles = datasets.nuinsseg_split(data)[1]
    counts = np.array(list(ordered_map(score, tiles, core_count())))
    yield f1("NuInsSeg, seven slides left out", "nucleus detection F1", counts, "expert", 0.75)
    is_testis = np.array([tile.name.startswith("human_testis") for tile in tiles])
    yield f1("Of those, the human testis", "nucleus detection F1", counts[is_testis], "expert")


def marked_tubule(data: Path, model: Model) -> Iterator[Figure]:
    """Touching nuclei merge in the reference. A patch takes the type of the detection deepest within it."""
    truth = read_pixels(data / "he/mouse_css/tubule_types.png")[..., 0]
    cells = other_labs.analysed(read_rgb(data / "he/mouse_css/tubule.jpg"), 0.23, model).cells
    xy, calls = cells[["x_px", "y_px"]].to_numpy(), []
    for code, kind in CSS_TYPES.items():
        patches, count = ndimage.label(truth == code)
        depth = _at(ndimage.distance_transform_edt(patches), xy)
        for patch in range(1, count + 1):
            within = depth * (_at(patches, xy) == patch)
            calls.append((kind, cells["type"].iloc[within.argmax()] if within.any() else None))
    name, found = "Marked nuclei of a mouse H&E tubule", [(kind, call) for kind, call in calls if call]
    yield share(name, "found", len(found), len(calls), "expert", 0.85)
    yield share(name, "typed alike, of those found", sum(a == b for a, b in found), len(found), "expert", 0.8)
    for kind in CSS_TYPES.values():
        own = [call for marked, call in calls if marked == kind]
        yield share(name, f"recall, {kind}", own.count(kind), len(own), "expert")


def sertoli_only(data: Path, model: Model) -> Iterator[Figure]:
    """The nucleus network learned from the other tubules of this picture."""
    slide, shapes = real_slide(data, SERTOLI_ONLY), regions().query("kind == 'kept-back'").shape_um
    analysis = analyse_slide(slide.image, model, PROTOCOL, Tiling())
    calls = [call for shape in shapes if (call := other_labs.call_at(analysis, shape))]
    for measure, hits in {
        "`sertoli-only` or `depleted`": [call.condition in ("sertoli-only", "depleted") for call in calls],
        "excluded or not outlined": [True] * (len(shapes) - len(calls)) + [call.excluded for call in calls],
        "given a stage": [call.stage != UNSTAGED for call in calls],
    }.items():
        yield share(
            "Sertoli-only tubules kept back from one picture",
            measure,
            sum(hits),
            len(shapes),
            other_labs.LABELS,
        )


def _slide(pixels: np.ndarray, um_per_px: float, model: Model) -> Slide:
    return survey(
        ArrayImage(pixels, um_per_px), PROTOCOL, model.card.um_per_px["tubules"], None, None, Tiling()
    )


def _tubules(pixels: np.ndarray, um_per_px: float, model: Model) -> list[Tubule]:
    """The profiles that are not taken for ducts, each in one piece."""
    analysis = other_labs.analysed(pixels, um_per_px, model)
    return [
        Tubule(
            *(
                shapely.union_all([getattr(own, part) for own, _ in parts])
                for part in ("outline", "membrane", "edge")
            )
        )
        for parts in other_labs.profiles(analysis)
        if not any(DUCT in call.flags for _, call in parts)
    ]


def _labels(tubules: list[Tubule], um_per_px: float, shape: tuple[int, ...]) -> np.ndarray:
    return painted(
        [shapely.transform(tubule.outline, lambda xy: xy / um_per_px) for tubule in tubules], shape
    )


def _at(labels: np.ndarray, xy: np.ndarray) -> np.ndarray:
    columns, rows = xy.astype(int).clip(0, np.array(labels.shape[::-1]) - 1).T
    return labels[rows, columns]
