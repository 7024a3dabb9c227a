"""Painted smears and slides, and the tiny networks that read them.

Tests of the study, the app and the report use these in place of the shipped networks. They are quick, and
their results do not change when a shipped model is trained again. A painted cell is a dot whose shade gives
its type, and a painted tubule is a disc with four rings of such dots.
"""

from itertools import cycle

import cv2
import numpy as np
import onnx.parser
import shapely
from PIL import Image

from gonadia.models.card import Thresholds
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import SHIPPED, STAGE, as_json, read_card, save_model
from gonadia.testis.nuclei import RAY_UNIT_PX
from gonadia.testis.protocol import SERTOLI, load_protocol, protocol_names

# The shade of each cell type in turn, as a network sees it once the contrast has been set.
SMEAR_SHADES, NUCLEUS_SHADES = np.array([0.1, 0.35, 0.6]), np.linspace(0.2, 0.56, 10)
# The leukocytes, cornified cells and nucleated cells of a smear.
MIXES = {"diestrus": (44, 2, 2), "proestrus": (0, 4, 44), "estrus": (0, 46, 2)}
# The cell types of a tubule, from its membrane inward.
RINGS = {
    "mouse-dapi": {
        "I-V": ["Spg", "Spc-Pach", "RS", "elSpt-late"],
        "VI-VIII": ["Spc-prePach", "Spc-Pach", "RS", "elSpt-late"],
        "IX": ["Spc-prePach", "Spc-Pach", "elSpt-early", "elSpt-early"],
    },
    "dog-he": {
        "VI-VII": ["SG/PL", "SP", "E", "E"],
        "V": ["SG/PL", "SP", "R", "R"],
        "I-II": ["SG/PL", "SP", "R", "E"],
    },
}
RING_CELLS = 44, 38, 34, 18  # a fuller inner ring would pass for a fold
SLIDE_UM = 520, 440
# The x, y and radius of each tubule. Four are whole, and the slide's edge leaves only a sliver of one.
TUBULES_UM = [
    *[(100, 100, 85), (284, 100, 84), (468, 100, 83)],
    *[(8, 260, 84), (192, 260, 83), (376, 260, 84), (560, 260, 84)],
    *[(100, 420, 83), (284, 420, 85), (468, 420, 84)],
]
OUTLINES_UM = [shapely.Point(x, y).buffer(radius) for x, y, radius in TUBULES_UM]
NUCLEUS_RADIUS_UM, NUCLEI_UM_PER_PX = 3.5, 0.8
GLASS, EOSIN = np.array([245, 245, 245]), np.array([210, 150, 190])
TISSUE_DENSITY = 0.45  # of H&E, once the contrast has been set

# A cell is where enough pixels have the shade of some type. Its size is always the same.
CELL_NETWORK = """
cells (float[1, {channels}, H, W] pixels) => (float[1, 1, h, w] centre, float[1, ?, ?, ?] kind,
                                              float[1, ?, ?, ?] size {more_outputs})
<int64[1] green = {{ {green} }}, float[1, {n_types}, 1, 1] shades = {{ {shades} }}, float near = {{ {near} }},
 float[1, {n_sizes}, 1, 1] sizes = {{ {sizes} }}, int64[1] across = {{ 1 }},
 float zero = {{ 0 }}, float enough = {{ 0.4 }}, float sure = {{ 16 }}>
{{
    grey = Gather<axis = 1>(pixels, green)
    difference = Sub(grey, shades)
    distance = Abs(difference)
    is_near = Less(distance, near)
    typed = Cast<to = 1>(is_near)
    stained = ReduceSum(typed, across)
    filled = AveragePool<kernel_shape = [6, 6], strides = [2, 2], pads = [2, 2, 2, 2]>(stained)
    excess = Sub(filled, enough)
    centre = Mul(excess, sure)
    shares = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(typed)
    kind = Mul(shares, sure)
    coarse = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(grey)
    blank = Mul(coarse, zero)
    size = Add(blank, sizes)
    {more_steps}
}}
"""
# The further maps of a smear say that it is sharp, at the right zoom, and no other tissue.
OF_A_SMEAR = """
    covered = Sub(shares, enough)
    cover = Mul(covered, sure)
    zoom = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(blank)
    defocus = Identity(zoom)
    foreign = Sub(zoom, sure)
"""
# A tubule is whatever is brighter than the glass in DAPI, or darker than the glass in H&E.
TUBULE_NETWORK = """
tubules (float[1, {channels}, H, W] pixels) => (float[1, 1, h, w] inside, float[1, 1, h, w] core)
<int64[1] green = {{ {green} }}, float glass = {{ {glass} }}, float far = {{ 0.18 }},
 float half = {{ 0.5 }}, float most = {{ 0.8 }}, float sure = {{ 40 }}>
{{
    grey = Gather<axis = 1>(pixels, green)
    difference = Sub(grey, glass)
    distance = Abs(difference)
    is_tissue = Greater(distance, far)
    tissue = Cast<to = 1>(is_tissue)
    here = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(tissue)
    excess = Sub(here, half)
    inside = Mul(excess, sure)
    around = AveragePool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(here)
    depth = Sub(around, most)
    core = Mul(depth, sure)
}}
"""


def write_models(folder):
    """A folder like that of the shipped models. The smear model keeps its classifier."""
    files = {"cells.onnx": _cell_network(3, SMEAR_SHADES, [12], OF_A_SMEAR)}
    files[STAGE] = (SHIPPED / "smear" / STAGE).read_bytes()
    save_model(folder / "smear", read_card(SHIPPED / "smear"), files)
    for name in protocol_names():
        protocol, card = load_protocol(name), read_card(SHIPPED / name)
        channels, glass = (1, 0) if protocol.fluorescent else (3, 1)
        rays = [NUCLEUS_RADIUS_UM / NUCLEI_UM_PER_PX / RAY_UNIT_PX] * 16
        files = {
            "tubules.onnx": _network(TUBULE_NETWORK, channels, glass=glass),
            "nuclei.onnx": _cell_network(channels, NUCLEUS_SHADES[: len(protocol.types)], rays),
            STAGE: as_json(_classifier(protocol)),
        }
        scales = card.um_per_px | {"nuclei": NUCLEI_UM_PER_PX}
        card = card.model_copy(update={"um_per_px": scales, "views": 1, "thresholds": Thresholds()})
        save_model(folder / name, card, files)
    return folder


def _network(text, channels, **values):
    text = text.format(channels=channels, green=channels // 2, **values)
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}').SerializeToString()


def _cell_network(channels, shades, sizes, more_steps=""):
    more = ["cover", "zoom", "defocus", "foreign"] if more_steps else []
    return _network(
        CELL_NETWORK,
        channels,
        n_types=len(shades),
        near=0.45 * (shades[1] - shades[0]),
        shades=", ".join(map(str, shades)),
        n_sizes=len(sizes),
        sizes=", ".join(map(str, np.log(sizes))),
        more_outputs="".join(f", float[1, ?, ?, ?] {name}" for name in more),
        more_steps=more_steps,
    )


def _classifier(protocol):
    """It calls the painted stage whose mix of germ cells is the nearest."""
    rings = [RINGS.get(protocol.name, {}).get(stage, []) for stage in protocol.stages]
    mixes = np.sqrt([[own.count(name) / 4 for own in rings] for name in protocol.germ_types])
    weights = {f"mix_{name}": list(40 * mix) for name, mix in zip(protocol.germ_types, mixes, strict=True)}
    return StageClassifier(classes=list(protocol.stages), bias=[0] * len(rings), weights=weights)


def paint_smear(path, stage="estrus", seed=0, **options):
    """Save a smear of 48 cells. Each `seed` gives another picture."""
    pixels = np.full((216, 288, 3), 245, np.uint8)
    places = np.random.default_rng(seed).permutation(np.mgrid[12:288:24, 12:216:24].reshape(2, -1).T)
    for place, shade in zip(places.tolist(), SMEAR_SHADES.repeat(MIXES[stage]), strict=False):
        cv2.circle(pixels, place, 3, [round(245 * shade)] * 3, cv2.FILLED)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **{"compress_level": 0} | options)
    return path


def paint_slide(name, um_per_px):
    """The pixels of a slide for this protocol. Its tubules are `OUTLINES_UM`, and their stages take turns."""
    protocol = load_protocol(name)
    glass, tissue = (0, 1) if protocol.fluorescent else (1, np.exp(-TISSUE_DENSITY))
    shades = np.full([round(side_um / um_per_px) for side_um in SLIDE_UM[::-1]], glass, np.float32)

    def disc(centre_um, radius_um, shade):
        x, y, radius = (round(um / um_per_px) for um in (*centre_um, radius_um))
        cv2.circle(shades, (x, y), radius, float(shade), cv2.FILLED)

    for (*centre_um, radius_um), kinds in zip(TUBULES_UM, cycle(RINGS[name].values())):
        disc(centre_um, radius_um, tissue)
        for ring, (kind, count) in enumerate(zip(kinds, RING_CELLS, strict=True)):
            for n, angle in enumerate(np.linspace(0, 2 * np.pi, count, endpoint=False)):
                step_um = (radius_um - 8 - 10 * ring) * np.array([np.cos(angle), np.sin(angle)])
                shade = NUCLEUS_SHADES[protocol.types.index(SERTOLI if ring == 0 and n % 4 == 0 else kind)]
                disc(centre_um + step_um, NUCLEUS_RADIUS_UM, shade)
    # The last steps undo what gonadia does to set the contrast.
    if protocol.fluorescent:
        return (200 * shades**2).round().astype(np.uint8)
    densities = -np.log(shades[..., None]) / TISSUE_DENSITY
    return (GLASS * (EOSIN / GLASS) ** densities).round().astype(np.uint8)
