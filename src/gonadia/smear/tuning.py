"""The measures of a field that a lab's labels can give weight to."""

import numpy as np

from gonadia.models.classifier import LOOK
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stage import in_stages, smear_features


def verdict_name(stage: str, stages: int) -> str:
    return f"log_p{stages}_{stage}"


def tuning_features(field: Field, by_cells: dict[str, float]) -> dict[str, float]:
    """The stage probabilities `by_cells`, the mix and density of cells, and the looks of the image itself."""
    features = smear_features(field)
    for stages in (3, 4):
        own = in_stages(by_cells, stages)
        features |= {verdict_name(stage, stages): float(np.log(p + 0.01)) for stage, p in own.items()}
    densities = np.sqrt(field.kinds.sum(axis=0) / field.area_px)
    features |= {
        f"{name}_density": float(root) * 100 for name, root in zip(CELL_TYPES, densities, strict=True)
    }
    return features | {f"{LOOK}{index}": value for index, value in enumerate(looks(field).tolist())}


def detail(field: Field) -> float:
    """How unevenly fine contrast is spread. Empty glass has none, and noise has it everywhere."""
    plain, weighted = field.look_maps[[0, len(field.look_maps) // 2]].mean(axis=(1, 2))
    return float(np.sqrt(max(plain * (weighted - plain), 0)))


def looks(field: Field) -> np.ndarray:
    """One number for each of the field's `look_maps`."""
    return np.sqrt(field.look_maps.mean(axis=(1, 2)))
