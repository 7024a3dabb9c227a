"""The dog model on the nearest real tissue there is: other species' testes, and other organs' nuclei."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import shapely
from scipy import ndimage
from scoring import Figure, f1, matched_labels, painted, share

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_pixels, read_rgb
from gonadia.models.card import Test
from gonadia.models.folder import Model, load_model
from gonadia.models.network import Network
from gonadia.parallel import core_count, ordered_map
from gonadia.recipes import datasets
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.nuclei import find_nuclei
from gonadia.testis.protocol import UNSTAGED, load_protocol
from gonadia.testis.slide import Slide, Tiling, survey
from gonadia.testis.tubules import Tubule, find_tubules

# Tubule networks that each saw all carnivores but one, from train_folds.py.
FOLDS = Path(__file__).parent / "folds"
PROTOCOL = load_protocol("dog-he")
CSS_TYPES = {1: "R", 2: "SP", 3: "SG/PL", 4: "Sert"}
# Powers of each colour's transmittance, and a tint of the light.
STAINS = {
    "pale": ([0.6, 0.6, 0.6], [1, 1, 1]),
    "dark": ([1.5, 1.5, 1.5], [1, 1, 1]),
    "bluer": ([1.25, 0.9, 0.85], [0.9, 0.95, 1]),
    "redder": ([0.8, 1.15, 1.15], [1, 0.92, 0.85]),
}


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    model = load_model("dog-he", folder)
    for part in (carnivores, section, nuinsseg, marked_tubule, steady_stages):
        yield from part(data, model)


def outlined(path: Path, model: Model, network: Network) -> tuple[list[Tubule], np.ndarray]:
    """A carnivore field's tubules, and the same as a label image."""
    tubules = _tubules(pixels := read_rgb(path), 0.4, model, network)
    return tubules, _labels(tubules, 0.4, pixels.shape)


def outline_counts(path: Path, model: Model, network: Network) -> list[int]:
    """In a carnivore field: the tubules found, of how many; and the false outlines, of how many.

    Last come the false outlines that are no tubule in the authors' own mask either. The whole tubules were
    derived from that, and lack some that lie near the frame.
    """
    truth = datasets.label_image(path, "whole_tubules")
    tubules, found = outlined(path, model, network)
    pairs = matched_labels(truth, found)
    # Tubules that touch the frame have no reference outline, so only the others can be called false.
    inner = {number for number, tubule in enumerate(tubules, 1) if not tubule.touches_edge}
    if unknown := (false := inner - {b for _, b in pairs}):
        unknown = false - {b for _, b in matched_labels(datasets.carnivore_tubules(path), found)}
    return [len(pairs), len(np.unique(truth)) - 1, len(false), len(inner), len(unknown)]


def carnivores(data: Path, model: Model) -> Iterator[Figure]:
    sums = {"bear": np.zeros(5, int), "mink": np.zeros(5, int)}
    for animal, images in datasets.carnivore_fields(data).items():
        network = Network((FOLDS / f"without-{animal}.onnx").read_bytes())
        score = partial(outline_counts, model=model, network=network)
        sums[animal[:4]] += np.sum(list(ordered_map(score, images, core_count())), axis=0)
    rows = {"Bear and mink": sums["bear"] + sums["mink"], "Polar bear H&E": sums["bear"]}
    for name, counts in (rows | {"Immunostained mink": sums["mink"]}).items():
        found, whole, false, inner, unknown = counts.tolist()
        name += " tubules, one animal left out"
        yield share(name, "whole tubules found at IoU 0.5", found, whole, "expert", 0.9)
        yield share(name, "outlines clear of the frame that match none", false, inner, "expert")
        yield share(name, "and no tubule of the epithelium mask either", unknown, inner, "expert")


def section(data: Path, model: Model) -> Iterator[Figure]:
    """Neighbours touch in the reference, so each is known by its core, 60 um within the mask."""
    truth = read_pixels(data / "he/mouse_css/section_tubules.png")[..., 0] > 0
    tubules = _tubules(read_rgb(data / "he/mouse_css/section.jpg"), 4, model, model.networks["tubules"])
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
    yield share(name, "tubules with an outline of their own", int(alone.sum()), count, "expert")


def nuinsseg(data: Path, model: Model) -> Iterator[Figure]:
    """A nucleus is found when a detection has its centre in it. A second one there is false."""

    def score(path: Path) -> list[int]:
        truth, scale = datasets.label_image(path, "instances"), datasets.NUINSSEG_UM_PER_PX
        frame = shapely.box(0, 0, *np.array(truth.shape[::-1]) * scale)
        nuclei = find_nuclei(
            _slide(read_rgb(path), scale, model),
            [Tubule(frame, frame.exterior)],
            model.networks["nuclei"],
            model.card.um_per_px["nuclei"],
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
    cells = _analysed(read_rgb(data / "he/mouse_css/tubule.jpg"), 0.23, model).cells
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


def steady_stages(data: Path, model: Model) -> Iterator[Figure]:
    def stages(path: Path) -> set[str]:
        pixels, mask = read_rgb(path), datasets.label_image(path, "masks") > 0
        versions = [
            (pixels[::rows, ::columns], mask[::rows, ::columns]) for rows in (1, -1) for columns in (1, -1)
        ]
        versions += [(restained(pixels, stain), mask) for stain in STAINS]
        return {_central_stage(_analysed(image, 0.302, model), own) for image, own in versions}

    fields = sorted(data.glob("he/mouse_fields/images/*.jpg"))
    steady = sum(len(own) == 1 and own != {UNSTAGED} for own in ordered_map(stages, fields, core_count()))
    measure = "one stage under four flips and four stains"
    yield share(
        "Central tubules of the mouse H&E fields, all trained on",
        measure,
        steady,
        len(fields),
        "simulated",
        8 / 9 - 0.001,
    )


def restained(pixels: np.ndarray, stain: str) -> np.ndarray:
    powers, tint = STAINS[stain]
    white = np.percentile(pixels[::4, ::4], 99.5, axis=(0, 1))
    curves = (np.arange(256)[:, None] / white) ** powers * white * tint
    return cv2.LUT(pixels, curves.round().clip(0, 255).astype(np.uint8)[None])


def _central_stage(analysis: Analysis, mask: np.ndarray) -> str:
    numbers = _labels(analysis.tubules, 0.302, mask.shape)[mask]
    return [UNSTAGED, *(call.stage for call in analysis.calls)][np.bincount(numbers).argmax()]


def _analysed(pixels: np.ndarray, um_per_px: float, model: Model) -> Analysis:
    return analyse_slide(ArrayImage(np.ascontiguousarray(pixels), um_per_px), model, PROTOCOL, Tiling())


def _slide(pixels: np.ndarray, um_per_px: float, model: Model) -> Slide:
    return survey(
        ArrayImage(pixels, um_per_px), PROTOCOL, model.card.um_per_px["tubules"], None, None, Tiling()
    )


def _tubules(pixels: np.ndarray, um_per_px: float, model: Model, network: Network) -> list[Tubule]:
    return find_tubules(_slide(pixels, um_per_px, model), network, model.card.um_per_px["tubules"], Tiling())


def _labels(tubules: list[Tubule], um_per_px: float, shape: tuple[int, ...]) -> np.ndarray:
    return painted(
        [shapely.transform(tubule.outline, lambda xy: xy / um_per_px) for tubule in tubules], shape
    )


def _at(labels: np.ndarray, xy: np.ndarray) -> np.ndarray:
    columns, rows = xy.astype(int).clip(0, np.array(labels.shape[::-1]) - 1).T
    return labels[rows, columns]
