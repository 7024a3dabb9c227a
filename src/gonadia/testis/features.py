"""Measure a tubule's nuclei for the stage classifier, in ways that change little between scans.

Faint nuclei come and go between scans, and doubtful ones change their type. So each nucleus has a weight
under each type. The number that is subtracted from a measure is its usual value. A measure shrinks toward 0
when few nuclei stand behind it, so that a missing layer speaks for no stage.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from gonadia.models.classifier import LOOK, StageClassifier
from gonadia.models.migrations import retired_features
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import Protocol
from gonadia.testis.retyping import type_probabilities

FAINT_SCORE, SURE_SCORE = 0.35, 0.65  # a nucleus' weight grows from 0 to 1 between these
HALF_SAY = 4  # the number of nuclei at which a measure is halved
NEAR_UM = 10
MIN_FOR_LOOKS = 4  # cells of a type


def tubule_features(
    nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier | None = None
) -> dict[str, float]:
    """The mix of germ cells, their sizes, shapes and looks, and where the spermatid heads lie.

    A `classifier` of an older model also gets the measures that it was fitted to.
    """
    probabilities = type_probabilities(nuclei, protocol)
    weights = probabilities**2 / ((probabilities**2).sum(axis=1, keepdims=True) + 1e-9)
    weights = weights * np.interp(nuclei.scores, [FAINT_SCORE, SURE_SCORE], [0, 1])[:, None]

    def of(*names: str) -> np.ndarray:
        return weights[:, np.isin(protocol.types, names)].sum(axis=1)

    total = of(*protocol.germ_types).sum() + 3
    mix = {f"mix_{name}": np.sqrt((of(name).sum() + 0.5) / total) for name in protocol.germ_types}
    spermatids, round_ones, heads = of(*protocol.spermatids), of(protocol.spermatids[0]), of(protocol.heads)
    young = of(*(name for name in protocol.germ_types if name not in protocol.spermatids))
    features = (
        mix
        | _generations(nuclei, of(protocol.spermatocyte), young, round_ones)
        | _shapes(nuclei, spermatids, round_ones, heads)
        | _places(nuclei, heads, weights.sum(axis=1) - heads)
        | _looks(nuclei, probabilities, protocol)
        | retired_features(classifier, nuclei, probabilities, protocol)
    )
    return {name: float(value) for name, value in features.items()}


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return weights @ values / (weights.sum() + 1e-6)


def _spread(values: np.ndarray, weights: np.ndarray) -> float:
    return np.sqrt(max(_mean((values - _mean(values, weights)) ** 2, weights), 0))


def _say(weights: np.ndarray) -> float:
    return weights.sum() / (weights.sum() + HALF_SAY)


def _faded_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return _say(weights) * _mean(values, weights)


def _generations(
    nuclei: Nuclei, spermatocytes: np.ndarray, young: np.ndarray, round_ones: np.ndarray
) -> dict[str, float]:
    """How far the spermatocytes have come, which still shows when the spermatids are lost."""
    log_area, depth_um, say = np.log(nuclei.area_um2 + 1), nuclei.depth_um, _say(spermatocytes)
    spread = _spread(log_area, spermatocytes)
    large = _mean(log_area, spermatocytes) + 0.84 * spread  # about their 80th percentile
    older = spermatocytes * expit((log_area - large + 0.3) * 10)
    # The next generation waits on the membrane, whichever type the network gives it.
    waiting = young * expit((large - 0.45 - log_area) * 10) * expit((13 - depth_um) / 1.5)
    larger, deeper = (own - _mean(own, young) for own in (log_area, np.log(depth_um + 3)))
    return {
        "spermatocyte_area": _faded_mean(log_area - np.log(65), spermatocytes),
        "spermatocyte_variety": say * (spread - 0.2),
        "older_depth": _faded_mean(np.log(depth_um / 18 + 0.1), older),
        "waiting_per_older": say * (np.log((waiting.sum() + 2) / (older.sum() + 2)) + 0.5),
        "growth_with_depth": say * (5 * _mean(larger * deeper, young) - 0.3),
        "older_over_round": say * _faded_mean(large - log_area - 0.7, round_ones),  # fixation shrinks both
    }


def _shapes(
    nuclei: Nuclei, spermatids: np.ndarray, round_ones: np.ndarray, heads: np.ndarray
) -> dict[str, float]:
    """Measure the spermatid nuclei, which grow longer and then thinner as the cycle goes on."""
    across_um = nuclei.rays_um + np.roll(nuclei.rays_um, nuclei.rays_um.shape[1] // 2, axis=1)
    width, length = np.log(across_um.min(axis=1) + 0.1), np.log(across_um.max(axis=1) + 0.1)
    return {
        "spermatid_length": _faded_mean(length - width - 0.5, spermatids),
        "round_length": 3 * _faded_mean(length - width - 0.15, round_ones),
        "head_width": _faded_mean(width - 1, heads),
    }


def _places(nuclei: Nuclei, heads: np.ndarray, others: np.ndarray) -> dict[str, float]:
    """Measure where the heads lie: first in bundles among the other nuclei, and later along the lumen."""
    depth_um, say = nuclei.depth_um, heads.sum() / (heads.sum() + 0.08 * others.sum() + 2)
    middle_um = max(_mean(depth_um, others), 1)
    top_um, depth = middle_um + 1.1 * _spread(depth_um, others), _mean(depth_um / middle_um, heads)
    pairs = KDTree(nuclei.xy_um).query_pairs(2.5 * NEAR_UM, output_type="ndarray")
    head, other = np.vstack([pairs, pairs[:, ::-1]]).T
    squares = ((nuclei.xy_um[head] - nuclei.xy_um[other]) ** 2).sum(axis=1)
    near = others[other] * np.exp(-squares / (2 * NEAR_UM**2))
    around = np.bincount(head, near, len(nuclei)) + 0.5
    above = np.bincount(head, near * expit((depth_um[other] - depth_um[head]) / 2), len(nuclei))
    return {
        "head_depth": say * 2 * np.log(depth / 2 + 0.01),
        "head_scatter": say * (4 * _spread(depth_um / middle_um, heads) / (depth + 0.01) - 0.8),
        "heads_below_top": say * (_mean(expit((top_um - depth_um) / 4), heads) - 0.3),
        "heads_covered": say * (_mean(above / around, heads) - 0.2),
        "heads_crowded": say * (_mean(np.log(around), heads) - 0.5),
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
