"""The probability of each estrous stage, from the cells of a field."""

import numpy as np

from gonadia.smear import uncalibrated_rules
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stager import Stager

STAGES = ["diestrus", "proestrus", "estrus"]
FOUR_STAGES = [*STAGES, "metestrus"]
UNSCORABLE = "unscorable"
FEW_EPITHELIAL = 2  # added to their number, so that a handful says little about their mix


def smear_features(field: Field) -> dict[str, float]:
    """The root of each type's share by count, by covered area, and by a count that discounts faint cells.

    The `epithelial` shares leave out the leukocytes. Specks of stain pass for faint leukocytes, so
    unmistakable ones count apart. In an unstained smear heaps hide most cells, so its shares count a second
    time, with weights of their own.
    """
    sure = field.sureness @ field.kinds
    features: dict[str, float] = {}
    for measure, amounts in (("count", field.kinds.sum(axis=0)), ("cover", field.cover), ("sure", sure)):
        roots = np.sqrt(amounts / max(amounts.sum(), 1e-3 if measure == "sure" else 1))
        features |= {f"{name}_{measure}": float(root) for name, root in zip(CELL_TYPES, roots, strict=True)}
        for name, amount in zip(CELL_TYPES[1:], amounts[1:], strict=True):
            features[f"{name}_{measure}_epithelial"] = float(
                np.sqrt(amount / (amounts[1:].sum() + FEW_EPITHELIAL))
            )
    leukocytes = field.unmistakable @ field.kinds[:, 0]
    features["leukocytes_unmistakable"] = float(2 * leukocytes / (leukocytes + field.kinds[:, 1:].sum() + 1))
    return features | {
        f"{name}_unstained": root * field.unstained for name, root in features.items() if "count" not in name
    }


def stage_probabilities(field: Field, stager: Stager, is_faded: bool = True) -> dict[str, float]:
    """Of all four stages. They fade toward even odds where the cells are soft or unstained."""
    probabilities = stager.probabilities(smear_features(field))
    if not stager.calibration:
        probabilities = uncalibrated_rules.with_metestrus(field, probabilities)
    elif is_faded:
        powers = np.array(list(probabilities.values())) ** stager.calibration.power(weaknesses(field))
        probabilities = dict(zip(probabilities, (powers / powers.sum()).tolist(), strict=True))
    return (
        probabilities
        if "metestrus" in probabilities
        else uncalibrated_rules.in_four_stages(field, probabilities)
    )


def weaknesses(field: Field) -> np.ndarray:
    """A field's blur, sparseness and lack of stain, which all weaken what its cells say."""
    return np.array([max(field.defocus, 0), 1 / np.sqrt(len(field.kinds) + 1), field.unstained])


def in_three_stages(probabilities: dict[str, float]) -> dict[str, float]:
    """Metestrus joins diestrus."""
    diestrus = probabilities["diestrus"] + probabilities.get("metestrus", 0)
    return {name: probabilities[name] for name in STAGES} | {"diestrus": diestrus}


def in_stages(probabilities: dict[str, float], stages: int, by_cells: dict[str, float]) -> dict[str, float]:
    """A lab's model of three stages has its diestrus divided as the `stage_probabilities` `by_cells` are."""
    if stages == 3:
        return in_three_stages(probabilities)
    if "metestrus" in probabilities:
        return probabilities
    part = by_cells["metestrus"] / (by_cells["metestrus"] + by_cells["diestrus"] + 1e-300)
    return probabilities | {
        "diestrus": probabilities["diestrus"] * (1 - part),
        "metestrus": probabilities["diestrus"] * part,
    }
