"""All that H&E shows besides chromatin, as amounts of stain: cell bodies, clefts, stroma and debris."""

import cv2
import numpy as np

from gonadia.simulate.canvas import Canvas


def epithelial_cytoplasm(canvas: Canvas, nuclei: np.ndarray) -> np.ndarray:
    """`nuclei` is 1 on nuclei, which fixation often leaves in a clear halo."""
    rng = canvas.rng
    fray = canvas.strokes(0.012, 18, 1.6, 0, 0.3)
    edge = 1.04 + 0.07 * canvas.noise(9) + 0.04 * canvas.noise(3) + 0.15 * fray
    solid = ((edge - canvas.depth) * 25).clip(0, 1)
    debris = ((canvas.noise(7) + 0.5 * canvas.noise(2.2) - rng.uniform(0.5, 3)) * 2).clip(0, 1)
    tails = canvas.strokes(rng.uniform(0.002, 0.03), 22, 0.5, 0, rng.uniform(0.3, 2))
    lumen = np.maximum(debris, tails * rng.uniform(0, 1.3)).clip(rng.choice([0, 0, 0, 0, 0.3, 0.8]), 1)
    amount = (solid + (1 - solid) * lumen) * canvas.inside * rng.uniform(0.25, 0.7)
    grain = rng.uniform(0.04, 0.3) * canvas.noise(rng.uniform(0.6, 1.1))
    amount *= np.exp(
        grain + rng.uniform(0.04, 0.2) * canvas.noise(2) + rng.uniform(0.04, 0.18) * canvas.noise(6)
    )
    amount *= (1 + rng.uniform(-0.35, 0.45) * fray) * (1 + rng.uniform(-0.2, 0.45) * canvas.depth.clip(0, 1))
    cracks = canvas.strokes(0.006 * rng.random() ** 3, 16, rng.uniform(0.7, 2.4), 0, rng.uniform(0.2, 0.8))
    vacuoles = ((canvas.noise(rng.uniform(1.5, 5)) - rng.uniform(1.1, 3.2)) * 2.5).clip(0, 1)
    halos = (canvas.blur(nuclei, 1.4) * 3.5).clip(0, 1)
    halos = halos * (canvas.noise(12) * 0.4 + rng.uniform(-0.7, 0.5)).clip(0, 0.9)
    return amount * _cell_bodies(canvas) * (1 - 0.9 * cracks) * (1 - 0.9 * vacuoles) * (1 - halos)


def _cell_bodies(canvas: Canvas) -> np.ndarray:
    """About 1: each round germ cell has its own shade and border, and may have shrunk from its neighbours."""
    rng, section = canvas.rng, canvas.section
    nuclei, looks, (height, width) = section.nuclei, section.anatomy.looks, canvas.shape
    radii_um = nuclei.look.map({name: look.body_um / 2 for name, look in looks.items()}).to_numpy(float)
    columns, rows = (nuclei[["x_um", "y_um"]].to_numpy(float) / canvas.um_per_px).astype(int).T
    kept = (radii_um > 0) & (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    radius = np.zeros(canvas.shape, np.float32)
    radius[rows[kept], columns[kept]] = radii_um[kept] * rng.lognormal(0, 0.08, kept.sum())
    away, cell = cv2.distanceTransformWithLabels(
        (radius == 0).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    reach = np.append(0, radius[radius > 0]).astype(np.float32)
    within = (reach[cell] - away * canvas.um_per_px + 0.4 * canvas.noise(3)).clip(0, 1)
    seams = (cv2.dilate(cell.astype(np.float32), None) != cell) * within
    borders = canvas.blur(np.maximum(seams, 4 * within * (1 - within)), 0.3) * min(1, 0.4 / canvas.um_per_px)
    shade = rng.lognormal(rng.normal(0, 0.15), rng.uniform(0.03, 0.25), len(reach)).astype(np.float32)[cell]
    between = (canvas.noise(8) * 0.5 + rng.uniform(0.3, 2.6)).clip(0.04, 1)
    outlined = 1 + borders * (0.7 + 0.5 * canvas.noise(9)).clip(0, 1) * rng.uniform(-0.9, 0.5)
    return (within * shade + (1 - within) * between) * outlined


def spermatid_lobes(canvas: Canvas, nuclei: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stain of the lobes that reach toward the lumen, and 1 in the clefts between cells."""
    rng = canvas.rng
    free = (1 - 5 * canvas.blur(nuclei, 1.5)).clip(0, 1) * canvas.inside
    zone = ((canvas.depth - rng.uniform(0.3, 0.7)) * 5).clip(0, 1)
    zone *= ((rng.uniform(1.05, 1.6) - canvas.depth + 0.1 * canvas.noise(12)) * 6).clip(0, 1)
    length_um = rng.uniform(6, 28)  # short where the knife cuts across them
    lobes = canvas.strokes(rng.uniform(0.08, 0.3) / length_um, length_um, rng.uniform(1.2, 3.5), 0, 0.15)
    clefts = canvas.strokes(rng.uniform(0.001, 0.008), 1.3 * length_um, rng.uniform(0.8, 3), 0, 0.25)
    return lobes * zone * free * rng.uniform(0.15, 0.8), (1.4 * clefts * free * (0.4 + zone)).clip(0, 0.95)


def acrosomes(canvas: Canvas) -> np.ndarray:
    """1 on the unstained vesicle beside a round spermatid's nucleus, where the section happens to show it."""
    nuclei, looks = canvas.section.nuclei, canvas.section.anatomy.looks
    width_um = nuclei.look.map({name: look.acrosome_um for name, look in looks.items()}).to_numpy(float)
    away_um = nuclei.look.map({name: look.size_um[0] / 2 for name, look in looks.items()}) * nuclei["size"]
    offsets = np.column_stack([np.cos(nuclei.angle) * away_um, np.sin(nuclei.angle) * away_um])
    xy = nuclei[["x_um", "y_um"]] + offsets
    seen = (width_um > 0) & (canvas.rng.random(len(nuclei)) < 0.55)
    return canvas.discs(xy.to_numpy(float)[seen], width_um[seen] / 2)


def residual_bodies(canvas: Canvas) -> np.ndarray:
    """1 on the dark lumps that maturing spermatids leave at the lumen. They are no nuclei."""
    rng, nuclei, looks = canvas.rng, canvas.section.nuclei, canvas.section.anatomy.looks
    sheds = nuclei.look.map({name: look.sheds for name, look in looks.items()}).to_numpy(float)
    xy = nuclei[["x_um", "y_um"]].to_numpy(float)[rng.random(len(nuclei)) < sheds * rng.uniform(0.4, 1.2)]
    lumps = canvas.discs(xy + rng.normal(0, 4, xy.shape), rng.lognormal(0, 0.35, len(xy)))
    return canvas.blur(lumps, 0.3)


def connective_tissue(canvas: Canvas) -> np.ndarray:
    rng = canvas.rng
    level = rng.uniform(0.3, 1.0)
    fibres = canvas.strokes(0.014, 24, 1.1, np.pi / 2, rng.uniform(0.1, 0.7))
    clefts = canvas.strokes(rng.uniform(0.0002, 0.004), 30, rng.uniform(1, 3), np.pi / 2, 0.3)
    looseness = (canvas.noise(90) * 0.35 + rng.uniform(0.3, 1.2)).clip(0.1, 1)
    texture = np.exp(0.2 * canvas.noise(5) + 0.15 * canvas.noise(1.4))
    stroma = canvas.stroma * (looseness * texture + 0.4 * fibres)
    droplets = ((canvas.noise(6) - rng.uniform(1.4, 3.5)) * 4).clip(0, 1)
    thickness = rng.uniform(0.7, 1.4) if rng.random() < 0.6 else rng.uniform(1.4, 4)
    unevenness = (1 + 0.3 * canvas.noise(25)).clip(0.2)
    wall = canvas.membrane(thickness, thickness * 0.7) * unevenness * rng.uniform(0.5, 1.3)
    return level * np.maximum(stroma * (1 - 0.9 * clefts) * (1 - droplets), wall)
