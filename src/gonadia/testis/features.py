"""What the stage classifier is told about a tubule's nuclei."""

import numpy as np

from gonadia.models.classifier import LOOK, StageClassifier
from gonadia.testis.format_2_features import format_2_features, is_of_format_2
from gonadia.testis.layer_features import layer_features
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import Protocol

MIN_FOR_LOOKS = 4


def type_probabilities(nuclei: Nuclei, protocol: Protocol) -> np.ndarray:
    """The network's probabilities, less the types that a nucleus' place rules out."""
    allowed = nuclei.depth_um[:, None] <= [protocol.within_um.get(name, np.inf) for name in protocol.types]
    allowed &= nuclei.depth_um[:, None] >= [protocol.beyond_um.get(name, 0) for name in protocol.types]
    large_enough = nuclei.area_um2[:, None] >= [
        protocol.basal_from_um2.get(name, 0) for name in protocol.types
    ]
    allowed &= large_enough | (nuclei.depth_um[:, None] > protocol.limits.basal_um)
    # A trace remains, so that a nucleus which can be nothing else keeps its type.
    probabilities = nuclei.probabilities * np.where(allowed, 1, 1e-12)
    for pair in protocol.alike:
        both = [protocol.types.index(name) for name in pair]
        probabilities[:, both] += (nuclei.probabilities[:, both] * ~allowed[:, both])[:, ::-1] * allowed[
            :, both
        ]
    return probabilities


def tubule_features(
    nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier | None = None
) -> dict[str, float]:
    """The mix of germ cells, their sizes, shapes and looks, and where the spermatid heads lie.

    A `classifier` of an older model gets the measures that it was fitted to.
    """
    probabilities = type_probabilities(nuclei, protocol)
    measure = format_2_features if classifier and is_of_format_2(classifier) else layer_features
    return measure(nuclei, probabilities, protocol) | _looks(nuclei, probabilities, protocol)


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
