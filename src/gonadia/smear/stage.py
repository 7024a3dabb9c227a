"""The probability of each estrous stage, from the cells of a field."""

import numpy as np
from scipy.special import expit

from gonadia.smear import uncalibrated_rules
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stager import Stager

STAGES = ["diestrus", "proestrus", "estrus"]
FOUR_STAGES = [*STAGES, "metestrus"]
UNSCORABLE = "unscorable"
METESTRUS_CORNIFIED = 0.25  # share of cornified cells among them and leukocytes, at even odds


def smear_features(field: Field) -> dict[str, float]:
    """The root of each type's share by count, by covered area, and by a count that discounts faint cells.

    Specks of stain pass for faint leukocytes, so unmistakable ones tell metestrus from estrus. In an
    unstained smear heaps hide most cells, so its shares count a second time, with weights of their own.
    """
    sure = field.sureness @ field.kinds
    features: dict[str, float] = {}
    for measure, amounts in (("count", field.kinds.sum(axis=0)), ("cover", field.cover), ("sure", sure)):
        roots = np.sqrt(amounts / max(amounts.sum(), 1e-3 if measure == "sure" else 1))
        features |= {f"{name}_{measure}": float(root) for name, root in zip(CELL_TYPES, roots, strict=True)}
    again = {
        f"{name}_unstained": root * field.unstained for name, root in features.items() if "count" not in name
    }
    leukocytes = field.unmistakable @ field.kinds[:, 0]
    share = leukocytes / (leukocytes + field.kinds[:, 1:].sum() + 1)
    return features | again | {"leukocytes_unmistakable": float(2 * share)}


def stage_probabilities(field: Field, stager: Stager) -> dict[str, float]:
    """The classifier's probabilities, drawn toward even odds where the cells are few, soft or unstained."""
    probabilities = stager.probabilities(smear_features(field))
    if not stager.calibration:
        return uncalibrated_rules.with_metestrus(field, probabilities)
    powers = np.array(list(probabilities.values())) ** stager.calibration.power(weaknesses(field))
    return dict(zip(probabilities, (powers / powers.sum()).tolist(), strict=True))


def weaknesses(field: Field) -> np.ndarray:
    """A field's blur, sparseness and lack of stain, which all weaken what its cells say."""
    return np.array([max(field.defocus, 0), 1 / np.sqrt(len(field.kinds) + 1), field.unstained])


def in_stages(field: Field, probabilities: dict[str, float], stages: int) -> dict[str, float]:
    """Metestrus joins diestrus in three stages. In four it takes its part, unless it has one already."""
    if len(probabilities) == stages:
        return probabilities
    diestrus = probabilities["diestrus"]
    if stages == 3:
        return {name: probabilities[name] for name in STAGES} | {
            "diestrus": diestrus + probabilities["metestrus"]
        }
    leukocytes, cornified, _ = field.counts
    part = float(expit((cornified / max(cornified + leukocytes, 1) - METESTRUS_CORNIFIED) / 0.05))
    return probabilities | {"diestrus": diestrus * (1 - part), "metestrus": diestrus * part}
