"""Weigh whether each outline is a duct or a vessel, by its look, its nuclei and its neighbours."""

from dataclasses import replace

import numpy as np
import shapely
from scipy.special import expit, logit

from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import OTHER, SERTOLI, Protocol
from gonadia.testis.tubules import Tubule

SUREST = 0.999  # the highest probability that an outline's look alone can give
FEW_NUCLEI = 3  # added to each side of the count, so that a handful says little
ROUNDS = 3  # in which neighbours sway each other


def count_evidence(nuclei: Nuclei, protocol: Protocol, outlines: int) -> np.ndarray:
    """Count in each outline the nuclei of other tissue, and the nuclei that only a tubule has.

    Spermatids are neither: the epididymis is full of sperm, and its own nuclei look like round spermatids.
    """
    kinds = nuclei.probabilities.argmax(axis=1)
    groups = [OTHER], [SERTOLI, protocol.spermatocyte]
    owners = (nuclei.tubule[np.isin(protocol.types, names)[kinds]] for names in groups)
    return np.array([np.bincount(own, minlength=outlines) for own in owners])


def weighed(tubules: list[Tubule], counts: np.ndarray, nuclei_say: float, protocol: Protocol) -> list[Tubule]:
    """Return `tubules`, each with its probability of being a duct. `counts` comes from `count_evidence`."""
    limits, (others, own) = protocol.limits, counts
    odds = logit(np.clip([tubule.foreign for tubule in tubules], 1 - SUREST, SUREST))
    odds += nuclei_say * np.log((others + FEW_NUCLEI) / (limits.others_in_a_tubule * own + FEW_NUCLEI))
    outlines = [tubule.outline for tubule in tubules]
    pairs = shapely.STRtree(outlines).query(outlines, "dwithin", limits.neighbours_within_um)
    one, other = pairs[:, pairs[0] != pairs[1]]
    foreign, neighbours = expit(odds), np.bincount(one, minlength=len(tubules))
    for _ in range(ROUNDS):
        ducts = np.bincount(one, foreign[other] - limits.ducts_in_a_testis, len(tubules))
        foreign = expit(odds + limits.neighbours_say * ducts / neighbours.clip(1))
    return [replace(tubule, foreign=float(p)) for tubule, p in zip(tubules, foreign, strict=True)]
