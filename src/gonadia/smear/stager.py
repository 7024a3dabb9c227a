"""The fitted part of a smear model that turns cells into a stage: its `stage.json`."""

import numpy as np
from pydantic import BaseModel

from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import STAGE, Model


class Gates(BaseModel):
    """Where the cell network's measures of a field raise a flag. The defaults are set by hand."""

    unfamiliar: float = 0.15  # score for "not a smear"
    not_a_smear: float = 0.4
    soft_focus: float = 0.04  # blur, as a share of a cornified cell's width
    blurred: float = 0.1
    close_call: float = 0.7  # probability of the best stage
    close_call_unstained: float = 0.7


class Calibration(BaseModel):
    """How much confidence is lowered for blurred, sparse or unstained smears."""

    bias: float = 0
    blur: float = 0
    sparseness: float = 0
    unstained: float = 0

    def power(self, weaknesses: np.ndarray) -> np.ndarray:
        """What the probabilities are raised to, for (..., 3) values of those three."""
        return np.exp(self.bias - weaknesses @ [self.blur, self.sparseness, self.unstained])


class Stager(StageClassifier):
    """A classifier, with the limits of its flags and the calibration of its confidence."""

    gates: Gates = Gates()
    calibration: Calibration = Calibration()


def stager_of(model: Model) -> Stager:
    return Stager.model_validate_json(model.files[STAGE])
