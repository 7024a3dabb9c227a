"""Split a long profile where it passes from one stage into another."""

from dataclasses import replace

import numpy as np
import shapely
from scipy import ndimage
from skimage.graph import MCP_Geometric

from gonadia.geometry import largest_part
from gonadia.models.classifier import StageClassifier
from gonadia.testis.features import tubule_features
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import Protocol
from gonadia.testis.raster import STEP_UM, Raster
from gonadia.testis.tubules import Tubule

WINDOW_UM = 50


def split_by_stage(
    tubule: Tubule, nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier
) -> list[tuple[Tubule, Nuclei]]:
    """Return the profile whole, or its parts, each with its nuclei."""
    is_long = tubule.outline.area >= 1.6 * tubule.diameter_um**2
    if not is_long or len(nuclei) < 2 * protocol.limits.least_part_nuclei:
        return [(tubule, nuclei)]
    raster = Raster(tubule.outline)
    along = _distance_along(raster)
    position = raster.at(along, nuclei.xy_um)
    cut = _best_cut(position, nuclei, protocol, classifier)
    if cut is None:
        return [(tubule, nuclei)]
    first = _largest(tubule.outline.intersection(raster.polygon(along < cut).simplify(STEP_UM)))
    second = _largest(tubule.outline.difference(first))
    if first.area + second.area < 0.98 * tubule.outline.area:  # a branched profile has no one cut
        return [(tubule, nuclei)]
    points = shapely.points(nuclei.xy_um)
    in_first = shapely.distance(points, first) <= shapely.distance(points, second)
    parts = ((_part(tubule, first), nuclei[in_first]), (_part(tubule, second), nuclei[~in_first]))
    return [piece for part in parts for piece in split_by_stage(*part, protocol, classifier)]


def _distance_along(raster: Raster) -> np.ndarray:
    """Micrometres from one end of the profile, following its bends. Its level lines cross the profile."""

    def from_cell(cell: tuple[np.intp, ...]) -> np.ndarray:
        costs, _ = MCP_Geometric(np.where(raster.mask, 1.0, -1.0)).find_costs([cell])
        return np.where(np.isfinite(costs), costs, -1)

    def farthest(distances: np.ndarray) -> tuple[np.intp, ...]:
        return np.unravel_index(distances.argmax(), distances.shape)

    from_start = from_cell(farthest(from_cell(farthest(raster.mask))))
    along = (from_start - from_cell(farthest(from_start)) + from_start.max()) / 2 * STEP_UM
    nearest_inside = ndimage.distance_transform_edt(
        from_start < 0, return_distances=False, return_indices=True
    )
    return along[tuple(nearest_inside)]


def _best_cut(
    position: np.ndarray, nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier
) -> float | None:
    """The place where two stages explain the windows along the profile best, if its sides clearly differ."""

    def stager(own: Nuclei) -> np.ndarray:
        return classifier.explanations(tubule_features(own, protocol, classifier)).sum(axis=0)

    limits = protocol.limits
    window = (position // WINDOW_UM).astype(int)
    windows = (nuclei[window == index] for index in range(window.max() + 1))
    evidence = np.cumsum([len(own) * np.log(stager(own) + 0.02) for own in windows], axis=0)
    cuts = (np.arange(len(evidence)) + 1) * WINDOW_UM
    fit = evidence.max(axis=1) + (evidence[-1] - evidence).max(axis=1)
    possible = np.flatnonzero(
        (cuts >= limits.least_part_um) & (cuts <= position.max() - limits.least_part_um)
    )
    if not len(possible):
        return None
    cut = float(cuts[possible[fit[possible].argmax()]])
    sides = nuclei[position < cut], nuclei[position >= cut]
    before, after = map(stager, sides)
    is_clear = np.minimum(before, after).sum() <= limits.most_shared and before.argmax() != after.argmax()
    return cut if is_clear and min(map(len, sides)) >= limits.least_part_nuclei else None


def _largest(shape: shapely.Geometry) -> shapely.Polygon:
    """Return the largest piece, without the spikes of no width that a cut leaves along the membrane."""
    return largest_part(shape.buffer(-0.002, join_style="mitre").buffer(0.002, join_style="mitre"))


def _part(tubule: Tubule, outline: shapely.Polygon) -> Tubule:
    near = outline.buffer(0.01)
    membrane, edge = tubule.membrane.intersection(near), tubule.edge.intersection(near)
    return replace(tubule, outline=outline, membrane=membrane, edge=edge, is_part=True)
