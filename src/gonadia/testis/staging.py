"""Read a tubule's stage and condition from its nuclei."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from gonadia.models.classifier import StageClassifier
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import SERTOLI, UNSTAGED, Protocol
from gonadia.testis.tubules import Tubule

MIN_DIAMETER_UM = 80  # a narrower profile does not reach the inner layers
MIN_CUT_DIAMETER_UM = 120  # with less than half this in view, the inner layers lie past the edge
MIN_NUCLEI = 5
MIN_GERM_CELLS = 30
CLOSE_CALL = 0.7
MISSING_BELOW = 0.015  # share of the germ cells


@dataclass(frozen=True)
class TubuleCall:
    """An `excluded` profile shows too little to be judged, and enters no summary."""

    stage: str = UNSTAGED
    probabilities: dict[str, float] = field(default_factory=dict)
    condition: str | None = None
    excluded: bool = False
    flags: list[str] = field(default_factory=list)


def call_tubule(
    tubule: Tubule, nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier
) -> TubuleCall:
    if tubule.diameter_um < (MIN_CUT_DIAMETER_UM if tubule.touches_edge else MIN_DIAMETER_UM):
        return TubuleCall(excluded=True, flags=["cut-off" if tubule.touches_edge else "grazing"])
    if len(nuclei.xy_um) < MIN_NUCLEI:
        return TubuleCall(excluded=True, flags=["no-nuclei"])

    found = np.bincount(type_probabilities(nuclei, protocol).argmax(axis=1), minlength=len(protocol.types))
    counts = dict(zip(protocol.types, found.tolist(), strict=True))
    germ = sum(counts[name] for name in protocol.germ_types)
    spermatids = sum(counts[name] for name in protocol.spermatids)
    sparse = germ < protocol.depleted_below_per_100um * tubule.membrane.length / 100
    if sparse and germ < counts[SERTOLI] / 2:
        return TubuleCall(condition="sertoli-only", flags=["no-germ-cells"])
    if spermatids < 0.1 * germ:
        return TubuleCall(condition="depleted", flags=["no-spermatids"])
    condition = "depleted" if sparse else "normal"
    if germ < MIN_GERM_CELLS:
        return TubuleCall(condition=condition, flags=["few-cells"])

    probabilities = classifier.probabilities(tubule_features(nuclei, protocol))
    stage = max(probabilities, key=probabilities.__getitem__)
    flags = ["close-call"] * (probabilities[stage] < CLOSE_CALL) + ["sparse"] * sparse
    flags += [f"missing-{name}" for name in protocol.stages[stage] if counts[name] < MISSING_BELOW * germ]
    return TubuleCall(stage, probabilities, condition, flags=flags)


def type_probabilities(nuclei: Nuclei, protocol: Protocol, stage: str = UNSTAGED) -> np.ndarray:
    """The network's probabilities, less the types that a nucleus' place or its tubule's `stage` rules out."""
    allowed = nuclei.depth_um[:, None] <= [protocol.within_um.get(name, np.inf) for name in protocol.types]
    if stage != UNSTAGED:
        allowed &= [stage in protocol.only_in.get(name, [stage]) for name in protocol.types]
    return nuclei.probabilities * allowed


def tubule_features(nuclei: Nuclei, protocol: Protocol) -> dict[str, float]:
    """The mix of germ cells, the size of spermatocytes, and where the spermatid heads lie."""
    probabilities = type_probabilities(nuclei, protocol)
    types = np.array(protocol.types)[probabilities.argmax(axis=1)]
    amounts = probabilities[:, np.isin(protocol.types, protocol.germ_types)].sum(axis=0)
    roots = np.sqrt(amounts / max(amounts.sum(), 1))
    features = {f"share_{name}": float(root) for name, root in zip(protocol.germ_types, roots, strict=True)}

    # Each measure fades to 0 with the number of cells behind it, so a missing layer casts no vote.
    log_area = np.log(nuclei.area_um2[types == protocol.spermatocyte] / 65)
    weight = len(log_area) / (len(log_area) + 5)
    features["spermatocyte_size"] = weight * float(np.median(log_area)) if weight else 0.0
    features["spermatocyte_spread"] = weight * float(log_area.std() - 0.2) if weight else 0.0
    return features | _heads(nuclei[types == protocol.heads], nuclei[types != protocol.heads])


def _heads(heads: Nuclei, others: Nuclei) -> dict[str, float]:
    """Heads first lie in bundles among the other nuclei, and then singly along the lumen."""
    if len(heads.xy_um) < 2 or len(others.xy_um) < 6:
        return {"heads_buried": 0.0, "heads_deep": 0.0, "heads_apart": 0.0}
    weight = min(1.0, len(heads.xy_um) / (0.15 * len(others.xy_um)))
    distance_um, nearest = KDTree(others.xy_um).query(heads.xy_um, k=6)
    buried = (others.depth_um[nearest] > heads.depth_um[:, None]).mean()
    deep = (heads.depth_um < np.percentile(others.depth_um, 85)).mean()
    return {
        "heads_buried": weight * float(buried - 0.2),
        "heads_deep": weight * float(deep - 0.3),
        "heads_apart": weight * float(np.log(distance_um[:, 0] / 7 + 0.1).mean()),
    }
