"""The probability of each estrous stage, from the cells of a field."""

import numpy as np

from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.migrations import with_metestrus
from gonadia.smear.stager import Stager

STAGES = ["diestrus", "proestrus", "estrus"]
FOUR_STAGES = [*STAGES, "metestrus"]
UNSCORABLE = "unscorable"
FEW_EPITHELIAL = 2  # added to their number, so that a handful says little about their mix


def smear_features(field: Field) -> dict[str, float]:
    """Measure the mix of cells: the square root of each type's share, in three ways.

    `count` counts the cells, `cover` takes their area, and `sure` counts faint cells for less. The
    `epithelial` shares leave out the leukocytes. Specks of stain look like faint leukocytes, so unmistakable
    leukocytes have a measure of their own. Unstained smears get a second copy of each share.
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


def stage_probabilities(field: Field, stager: Stager) -> tuple[dict[str, float], dict[str, float]]:
    """The probabilities of all four stages, and what they would be in a sharp and stained picture.

    Confidence is lowered in three stages. In four, diestrus and metestrus would gain from every doubt.
    """
    four = stager.probabilities(smear_features(field))
    if "metestrus" not in four:
        four = with_metestrus(field, stager, four)
    powers = np.array(list(in_stages(four, 3).values())) ** stager.calibration.power(weaknesses(field))
    return in_four_stages(dict(zip(STAGES, (powers / powers.sum()).tolist(), strict=True)), four), four


def weaknesses(field: Field) -> np.ndarray:
    """A field's blur, sparseness and lack of stain, which all weaken what its cells say."""
    return np.array([max(field.defocus, 0), 1 / np.sqrt(len(field.kinds) + 1), field.unstained])


def in_stages(probabilities: dict[str, float], stages: int) -> dict[str, float]:
    """The probabilities of four stages, in three or in four. In three, metestrus joins diestrus."""
    if stages == 4:
        return probabilities
    diestrus = probabilities["diestrus"] + probabilities["metestrus"]
    return {name: probabilities[name] for name in STAGES} | {"diestrus": diestrus}


def in_four_stages(probabilities: dict[str, float], by_cells: dict[str, float]) -> dict[str, float]:
    """Divide the diestrus of three stages into diestrus and metestrus, as `by_cells` divides its own."""
    if "metestrus" in probabilities:
        return probabilities
    part = by_cells["metestrus"] / (by_cells["metestrus"] + by_cells["diestrus"] + 1e-300)
    diestrus = probabilities["diestrus"]
    return probabilities | {"diestrus": diestrus * (1 - part), "metestrus": diestrus * part}
