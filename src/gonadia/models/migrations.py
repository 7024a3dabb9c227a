"""Read older model folders as if they were of the current format. The folder itself is never changed."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gonadia.models.card import FORMAT
from gonadia.models.classifier import StageClassifier

# Until format 3, every testis model was read with these thresholds. They are listed by the pixel size of its
# nucleus network, which tells DAPI from bright field.
_THRESHOLDS_OF_FORMAT_2 = {
    0.32: {"min_score": 0.55, "sure_score": 0, "min_core": 0.8, "sharp": 0.28},
    0.4: {"min_score": 0.45, "sure_score": 0.65, "min_core": 0.8, "sharp": 0.28},
}


def migrated_card(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format"] < 3 and fields["task"] == "testis":
        fields = fields | {"thresholds": _THRESHOLDS_OF_FORMAT_2[fields["um_per_px"]["nuclei"]]}
    elif (thresholds := fields.get("thresholds", {})).get("drops_faint"):
        # A rule dropped this network's faint peaks. A score of 0.5 leaves as many nuclei in real tiles.
        fields = fields | {"thresholds": thresholds | {"min_score": max(thresholds["min_score"], 0.5)}}
    return fields | {"format": FORMAT}


def retired_features(
    classifier: StageClassifier | None, nuclei: Any, probabilities: np.ndarray, protocol: Any
) -> dict[str, float]:
    """The measures of a tubule's `Nuclei` that only a stage classifier of format 1 or 2 needs."""
    if classifier is None or "heads_buried" not in classifier.weights:
        return {}
    types = np.array(protocol.types)[probabilities.argmax(axis=1)]
    amounts = probabilities[:, np.isin(protocol.types, protocol.germ_types)].sum(axis=0)
    roots = np.sqrt(amounts / max(amounts.sum(), 1))
    features = {f"share_{name}": root for name, root in zip(protocol.germ_types, roots, strict=True)}
    log_area = np.log(nuclei.area_um2[types == protocol.spermatocyte] / 65)
    weight = len(log_area) / (len(log_area) + 5)
    features["spermatocyte_size"] = weight and weight * np.median(log_area)
    features["spermatocyte_spread"] = weight and weight * (log_area.std() - 0.2)
    heads, others = nuclei[types == protocol.heads], nuclei[types != protocol.heads]
    names = [f"heads_{name}" for name in ("depth", "spread", "buried", "deep", "apart")]
    if len(heads) < 2 or len(others) < 6:
        return features | dict.fromkeys(names, 0.0)
    distance_um, nearest = KDTree(others.xy_um).query(heads.xy_um, k=6)
    depth = heads.depth_um / max(others.depth_um.mean(), 1)
    places = [
        2 * np.log(depth.mean() / 2 + 0.01),
        4 * depth.std() / (depth.mean() + 0.01) - 0.8,
        (others.depth_um[nearest] > heads.depth_um[:, None]).mean() - 0.2,
        (heads.depth_um < np.percentile(others.depth_um, 85)).mean() - 0.3,
        np.log(distance_um[:, 0] / 7 + 0.1).mean(),
    ]
    weight = min(1.0, len(heads) / (0.15 * len(others)))
    return features | {name: weight * value for name, value in zip(names, places, strict=True)}
