"""What the stage classifiers of stored models, of format 1 and 2, are told about a tubule's nuclei."""

import numpy as np
from scipy.spatial import KDTree

from gonadia.models.classifier import StageClassifier
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import Protocol


def is_of_format_2(classifier: StageClassifier) -> bool:
    return "heads_buried" in classifier.weights


def format_2_features(nuclei: Nuclei, probabilities: np.ndarray, protocol: Protocol) -> dict[str, float]:
    """The mix of germ cells, the size of spermatocytes, and where the spermatid heads lie."""
    types = np.array(protocol.types)[probabilities.argmax(axis=1)]
    amounts = probabilities[:, np.isin(protocol.types, protocol.germ_types)].sum(axis=0)
    roots = np.sqrt(amounts / max(amounts.sum(), 1))
    features = {f"share_{name}": float(root) for name, root in zip(protocol.germ_types, roots, strict=True)}
    log_area = np.log(nuclei.area_um2[types == protocol.spermatocyte] / 65)
    weight = len(log_area) / (len(log_area) + 5)
    features["spermatocyte_size"] = weight * float(np.median(log_area)) if weight else 0.0
    features["spermatocyte_spread"] = weight * float(log_area.std() - 0.2) if weight else 0.0
    return features | _heads(nuclei[types == protocol.heads], nuclei[types != protocol.heads])


def _heads(heads: Nuclei, others: Nuclei) -> dict[str, float]:
    if len(heads) < 2 or len(others) < 6:
        return dict.fromkeys(
            ["heads_buried", "heads_deep", "heads_apart", "heads_depth", "heads_spread"], 0.0
        )
    weight = min(1.0, len(heads) / (0.15 * len(others)))
    distance_um, nearest = KDTree(others.xy_um).query(heads.xy_um, k=6)
    buried = (others.depth_um[nearest] > heads.depth_um[:, None]).mean()
    deep = (heads.depth_um < np.percentile(others.depth_um, 85)).mean()
    depth = heads.depth_um / max(others.depth_um.mean(), 1)
    return {
        "heads_depth": weight * float(2 * np.log(depth.mean() / 2 + 0.01)),
        "heads_spread": weight * float(4 * depth.std() / (depth.mean() + 0.01) - 0.8),
        "heads_buried": weight * float(buried - 0.2),
        "heads_deep": weight * float(deep - 0.3),
        "heads_apart": weight * float(np.log(distance_um[:, 0] / 7 + 0.1).mean()),
    }
