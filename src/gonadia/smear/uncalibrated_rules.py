"""The rules that the classifiers of stored models need.

Until format 4 they had no class for metestrus. Until format 3 they never saw it, and their probabilities do
not show a field between two stages.
"""

from scipy.special import expit

from gonadia.smear.cells import Field

SURE_SCORE = 0.75
METESTRUS_LEUKOCYTES = 0.27  # share of sure leukocytes at which half of estrus becomes metestrus
METESTRUS_CORNIFIED = 0.25  # share of cornified cells among them and leukocytes, at even odds


def in_four_stages(field: Field, probabilities: dict[str, float]) -> dict[str, float]:
    leukocytes, cornified, _ = field.counts
    part = float(expit((cornified / max(cornified + leukocytes, 1) - METESTRUS_CORNIFIED) / 0.05))
    diestrus = probabilities["diestrus"]
    return probabilities | {"diestrus": diestrus * (1 - part), "metestrus": diestrus * part}


def with_metestrus(field: Field, probabilities: dict[str, float]) -> dict[str, float]:
    """Cornified cells among many unmistakable leukocytes are metestrus, which counts as diestrus."""
    is_leukocyte = field.kinds.argmax(axis=1) == 0
    sure = (is_leukocyte & (field.scores >= SURE_SCORE)).sum()
    share = sure / max(sure + (~is_leukocyte).sum(), 1)
    gate = float(expit((share - METESTRUS_LEUKOCYTES) / 0.04))
    few_nucleated = float(expit((0.25 - field.counts[2] / max(len(field.kinds), 1)) / 0.03))
    estrus = probabilities["estrus"] * (1 - gate)
    proestrus = probabilities["proestrus"] * (1 - gate * few_nucleated)
    return {"diestrus": max(0.0, 1 - proestrus - estrus), "proestrus": proestrus, "estrus": estrus}


def in_transition(field: Field, stage: str) -> bool:
    """Whether there are cells of the stage before or after, in numbers that a settled smear does not have."""
    leukocytes, _, nucleated = field.counts / max(field.counts.sum(), 1)
    return {
        "diestrus": leukocytes < 0.5,
        "proestrus": nucleated < 0.3 or leukocytes > 0.5,
        "estrus": nucleated > 0.3 or leukocytes > 0.4,
    }.get(stage, False)
