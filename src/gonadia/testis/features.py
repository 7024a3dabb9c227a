"""What the stage classifier is told about a tubule's nuclei."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from gonadia.models.classifier import LOOK
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import OTHER, Protocol

BASAL_UM = 9
SURELY_OTHER = 0.85
MIN_FOR_LOOKS = 4


def type_probabilities(nuclei: Nuclei, protocol: Protocol) -> np.ndarray:
    """The network's probabilities, less the types that a nucleus' place rules out."""
    allowed = nuclei.depth_um[:, None] <= [protocol.within_um.get(name, np.inf) for name in protocol.types]
    allowed &= nuclei.depth_um[:, None] >= [protocol.beyond_um.get(name, 0) for name in protocol.types]
    large_enough = nuclei.area_um2[:, None] >= [
        protocol.basal_from_um2.get(name, 0) for name in protocol.types
    ]
    allowed &= large_enough | (nuclei.depth_um[:, None] > BASAL_UM)
    # What is clearly no cell of the epithelium must not become a germ cell by lying deep in an outline.
    other = protocol.types.index(OTHER)
    allowed[:, other] |= nuclei.probabilities[:, other] >= SURELY_OTHER
    probabilities = nuclei.probabilities * allowed
    for pair in protocol.alike:
        both = [protocol.types.index(name) for name in pair]
        probabilities[:, both] += (nuclei.probabilities[:, both] * ~allowed[:, both])[:, ::-1] * allowed[
            :, both
        ]
    return probabilities


def tubule_features(nuclei: Nuclei, protocol: Protocol) -> dict[str, float]:
    """The mix of germ cells, their sizes and shapes, and where the spermatid heads lie."""
    probabilities = type_probabilities(nuclei, protocol)
    types = np.array(protocol.types)[probabilities.argmax(axis=1)]
    amounts = probabilities[:, np.isin(protocol.types, protocol.germ_types)].sum(axis=0)
    roots = np.sqrt(amounts / max(amounts.sum(), 1))
    features = {f"share_{name}": float(root) for name, root in zip(protocol.germ_types, roots, strict=True)}

    # Each measure fades to 0 with the number of cells behind it, so a missing layer casts no vote.
    log_area = np.log(nuclei.area_um2[types == protocol.spermatocyte] / 65)
    weight = _fading(len(log_area))
    features["spermatocyte_size"] = weight * float(np.median(log_area)) if weight else 0.0
    features["spermatocyte_spread"] = weight * float(log_area.std() - 0.2) if weight else 0.0
    features |= _generations(nuclei, types, protocol) | _shapes(nuclei, types, protocol)
    features |= _heads(nuclei[types == protocol.heads], nuclei[types != protocol.heads])
    return features | _looks(nuclei, probabilities, protocol)


def _fading(count: int) -> float:
    """The weight of a measure that has `count` cells behind it."""
    return count / (count + 5)


def _generations(nuclei: Nuclei, types: np.ndarray, protocol: Protocol) -> dict[str, float]:
    """How far the spermatocytes have come, which still shows when the spermatids are lost."""
    is_older = types == protocol.spermatocyte
    is_young = np.isin(types, protocol.germ_types) & ~np.isin(types, protocol.spermatids)
    is_round = types == protocol.spermatids[0]
    divisions = np.isin(types, [name for name, stages in protocol.only_in.items() if len(stages) == 1]).sum()
    features = dict.fromkeys(["large_size", "large_depth", "over_round", "basal_small", "size_by_depth"], 0.0)
    features["divisions"] = float(np.sqrt(divisions / (is_young.sum() + 10)))
    if is_older.sum() < 3:
        return features
    log_area, depth_um = np.log(nuclei.area_um2 + 1), nuclei.depth_um
    large = np.percentile(log_area[is_older], 80)
    is_large, weight = is_older & (log_area > large - 0.3), _fading(is_older.sum())
    # The next generation waits on the membrane, whichever type the network gives it.
    waiting = expit((large - 0.45 - log_area[is_young]) * 10) * expit((13 - depth_um[is_young]) / 1.5)
    features["large_size"] = weight * float(large - np.log(65))
    features["large_depth"] = weight * float(np.log(np.median(depth_um[is_large]) / 18 + 0.1))
    features["basal_small"] = weight * float(np.log((waiting.sum() + 2) / (is_large.sum() + 2)) + 0.5)
    features["size_by_depth"] = weight * float(
        np.cov(log_area[is_young], np.log(depth_um[is_young] + 3))[0, 1] * 5 - 0.3
    )
    if is_round.any():  # fixation shrinks both alike
        features["over_round"] = (
            weight * _fading(is_round.sum()) * float(large - np.median(log_area[is_round]) - 0.7)
        )
    return features


def _shapes(nuclei: Nuclei, types: np.ndarray, protocol: Protocol) -> dict[str, float]:
    """Spermatid nuclei grow longer and then thinner."""
    across_um = nuclei.rays_um + np.roll(nuclei.rays_um, nuclei.rays_um.shape[1] // 2, axis=1)
    width, length = np.log(across_um.min(axis=1) + 0.1), np.log(across_um.max(axis=1) + 0.1)
    measures = {
        "spermatids_long": (np.isin(types, protocol.spermatids), length - width - 0.5),
        "round_long": (types == protocol.spermatids[0], 3 * (length - width - 0.15)),
        "heads_wide": (types == protocol.heads, width - 1),
    }
    return {
        name: _fading(rows.sum()) * float(values[rows].mean()) if rows.any() else 0.0
        for name, (rows, values) in measures.items()
    }


def _looks(nuclei: Nuclei, probabilities: np.ndarray, protocol: Protocol) -> dict[str, float]:
    """For a lab's model: how each germ cell type looks and how deep it lies. A missing type has no entry."""
    features: dict[str, float] = {}
    if nuclei.looks.size:
        depth = nuclei.depth_um / max(np.percentile(nuclei.depth_um, 95), 20)
        looks = np.column_stack([depth, depth**2, nuclei.looks])
        for name in protocol.germ_types:
            weights = probabilities[:, protocol.types.index(name)]
            if weights.sum() >= MIN_FOR_LOOKS:
                means = (weights @ looks / weights.sum()).tolist()
                features |= {f"{LOOK}{name}_{index}": mean for index, mean in enumerate(means)}
    return features


def _heads(heads: Nuclei, others: Nuclei) -> dict[str, float]:
    """Heads first lie in bundles among the other nuclei, and then singly along the lumen."""
    if len(heads) < 2 or len(others) < 6:
        return dict.fromkeys(
            ["heads_buried", "heads_deep", "heads_apart", "heads_depth", "heads_spread"], 0.0
        )
    weight = min(1.0, len(heads) / (0.15 * len(others)))
    distance_um, nearest = KDTree(others.xy_um).query(heads.xy_um, k=6)
    buried = (others.depth_um[nearest] > heads.depth_um[:, None]).mean()
    deep = (heads.depth_um < np.percentile(others.depth_um, 85)).mean()
    # Means move less with a few heads more or fewer than a count beyond one depth does.
    depth = heads.depth_um / max(others.depth_um.mean(), 1)
    return {
        "heads_depth": weight * float(2 * np.log(depth.mean() / 2 + 0.01)),
        "heads_spread": weight * float(4 * depth.std() / (depth.mean() + 0.01) - 0.8),
        "heads_buried": weight * float(buried - 0.2),
        "heads_deep": weight * float(deep - 0.3),
        "heads_apart": weight * float(np.log(distance_um[:, 0] / 7 + 0.1).mean()),
    }
