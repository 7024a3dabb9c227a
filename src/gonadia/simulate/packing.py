"""Outlines of tubule profiles, packed as in a section."""

import numpy as np
import shapely
from shapely import Polygon

from gonadia.simulate.anatomy import Anatomy


def pack_tubules(
    rng: np.random.Generator, anatomy: Anatomy, tissue: Polygon, size_um: tuple[float, float], gap_um: float
) -> list[Polygon]:
    """Fill `tissue` with rounded profiles, a little past the frame (0, 0) to `size_um`."""
    diameter = rng.uniform(*anatomy.diameter_um)
    pitch = diameter * 0.95 + gap_um
    reach = int(np.hypot(*size_um) / 2 / pitch * 1.4) + 3
    column, row = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    sites = np.column_stack([column + row % 2 / 2, row * 0.866]) + rng.normal(0, 0.15, (len(row), 2))
    stretch, angle = rng.uniform(1, 1.15), rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    sites = (sites + rng.random(2)) * [stretch, 1 / stretch] @ turn * pitch + np.array(size_um) / 2
    sites = sites[((sites > -2 * pitch) & (sites < np.array(size_um) + 2 * pitch)).all(axis=1)]
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(sites), ordered=True))

    frame = shapely.box(0, 0, *size_um)
    waves = rng.normal(0, 1, (2, 4)) * 2 * np.pi / (1.3 * pitch)
    phases, sways = rng.uniform(0, 7, 4), rng.normal(0, 3, (4, 2))
    outlines = []
    for chain in _chains(rng, sites, pitch, anatomy.long_share * rng.uniform(0.2, 1.4)):
        spine = shapely.LineString(sites[chain]) if len(chain) > 1 else shapely.Point(sites[chain[0]])
        grazing = rng.random() < 0.08
        radius = diameter * (rng.uniform(0.25, 0.42) if grazing else rng.uniform(0.5, 0.72))
        room = (
            shapely.union_all(cells[chain]).intersection(tissue).buffer(-gap_um / 2 * rng.uniform(0.4, 1.4))
        )
        corner = min(radius * 0.8, diameter * rng.uniform(0.2, 0.33))
        shape = room.intersection(spine.buffer(radius)).buffer(-corner).buffer(corner + 25).buffer(-25)
        for part in shapely.get_parts(shape):
            if part.area > 2500 and part.intersects(frame):
                ring = np.array(shapely.segmentize(part.exterior, 6).coords)
                # One smooth displacement for the whole section bends neighbours alike, so they never overlap.
                outlines.append(Polygon(ring + np.sin(ring @ waves + phases) @ sways))
    return [outline for outline in outlines if outline.is_valid]


def _chains(rng: np.random.Generator, sites: np.ndarray, pitch: float, long_share: float) -> list[list[int]]:
    """Group sites into single ones and gently bending runs."""
    free = np.ones(len(sites), bool)
    chains = []
    for start in rng.permutation(len(sites)):
        if not free[start]:
            continue
        free[start] = False
        chain, heading = [int(start)], rng.normal(0, 1, 2)
        while rng.random() < long_share:
            offset = sites - sites[chain[-1]]
            distance = np.hypot(*offset.T) + 1e-9
            ahead = offset @ heading / distance / np.hypot(*heading)
            options = np.flatnonzero(free & (distance < 1.2 * pitch) & (ahead > 0.45))
            if not len(options):
                break
            chain.append(int(options[ahead[options].argmax()]))
            free[chain[-1]], heading = False, offset[chain[-1]]
        chains.append(chain)
    return chains
