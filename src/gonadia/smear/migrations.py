"""Give the classifiers of stored models the class that they lack: before format 4, none had metestrus."""

from scipy.special import expit

from gonadia.smear.cells import Field
from gonadia.smear.stager import Stager

SURE_SCORE = 0.75
METESTRUS_LEUKOCYTES = 0.27  # share of sure leukocytes at which half of estrus becomes metestrus
METESTRUS_CORNIFIED = 0.25  # share of cornified cells among them and leukocytes, at even odds


def with_metestrus(field: Field, stager: Stager, probabilities: dict[str, float]) -> dict[str, float]:
    """The more cornified cells a diestrus has, the more of its probability goes to metestrus."""
    leukocytes, cornified, nucleated = field.counts
    proestrus, estrus = probabilities["proestrus"], probabilities["estrus"]
    if "calibration" not in stager.model_fields_set:
        # A classifier of format 1 or 2 never saw cornified cells among leukocytes, and calls them estrus.
        sure = (field.scores[field.kinds.argmax(axis=1) == 0] >= SURE_SCORE).sum()
        gate = float(expit((sure / max(sure + cornified + nucleated, 1) - METESTRUS_LEUKOCYTES) / 0.04))
        few_nucleated = float(expit((0.25 - nucleated / max(len(field.kinds), 1)) / 0.03))
        proestrus, estrus = proestrus * (1 - gate * few_nucleated), estrus * (1 - gate)
    rest = max(0.0, 1 - proestrus - estrus)
    part = float(expit((cornified / max(cornified + leukocytes, 1) - METESTRUS_CORNIFIED) / 0.05))
    return {"diestrus": rest * (1 - part), "proestrus": proestrus, "estrus": estrus, "metestrus": rest * part}
