"""Fit the classifier that stages a tubule, and the probabilities at which it flags a call or makes none."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from gonadia.models.classifier import Scores, StageClassifier
from gonadia.recipes.stage_examples import Example
from gonadia.testis.features import tubule_features
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import Protocol
from gonadia.testis.retyping import type_probabilities
from gonadia.testis.staging import ALL_SPERMATIDS
from gonadia.training.network_specs import network_spec

VARIANTS = 8
REAL_SHARE = 0.3  # of the weight of a stage that has real examples
LOSS_PRIOR = 0.1  # how often a tubule is expected to have lost one of its cell types, against being sound
NEVER = -30.0
MAX_WRONG = 0.03  # the share of sound tubules that may be wrong and unflagged
MAX_RIVAL = 0.125  # any higher lets wrong stages through, and any lower leaves many sound tubules without one
STRENGTH = 200
# An arrest of meiosis leaves only the cells on the membrane. They tell no stage, so all share this loss.
INNER_LAYERS, ANY_STAGE = "inner layers", ""
BASAL_LAYER_UM = 8, 11  # how deep those cells may lie


def fit_tubule_stage(examples: list[Example], protocol: Protocol, seed: int) -> StageClassifier:
    """The threshold for a close call is fitted to calls on sections that the classifier has not seen."""
    rows = _rows(examples, protocol, np.random.default_rng(seed))
    fold = pd.factorize(rows.source)[0] % 3
    unseen = [_fitted(rows[fold != held_out], protocol) for held_out in range(3)]
    explanations = [unseen[own].explanations(row) for own, row in zip(fold, rows.features, strict=True)]
    # In a short run, a fold may lack a loss, so its explanations have fewer rows.
    probabilities = np.array([own.sum(axis=0) for own in explanations])
    best = probabilities.argmax(axis=1)
    is_wrong = np.array(list(protocol.stages))[best] != rows.stage.to_numpy()
    lost = np.array([own[1:].sum(axis=0) for own in explanations])
    rival, has_loss = lost.sum(axis=1) - lost[np.arange(len(best)), best], (rows.lost != "").to_numpy()
    errors = probabilities.max(axis=1)[is_wrong & ~has_loss & (rival <= MAX_RIVAL)]
    levels = (
        own for own in np.arange(0.6, 0.8, 0.025) if (errors >= own).sum() <= MAX_WRONG * (~has_loss).sum()
    )
    thresholds = {"max_rival": MAX_RIVAL, "close_call": round(next(levels, 0.8), 3)}
    return _fitted(rows, protocol).model_copy(update=thresholds)


def _rows(examples: list[Example], protocol: Protocol, rng: np.random.Generator) -> pd.DataFrame:
    """Give each example rows as it is and roughened. A healthy one also gets rows with each layer lost."""
    anatomy, rows = network_spec(protocol).anatomy(protocol.species), []
    learns_arrests = any(example.lost == ALL_SPERMATIDS for example in examples)
    arrests = {"": [ALL_SPERMATIDS, INNER_LAYERS], ALL_SPERMATIDS: [INNER_LAYERS]} if learns_arrests else {}
    least_spermatids = 0 if learns_arrests else protocol.limits.arrested_below
    for example in examples:
        held = [] if example.lost else anatomy.types_in(example.stage)
        layers = [name for name in held if _can_be_lost(name, protocol)] + arrests.get(example.lost, [])
        versions = [(example.lost, example.nuclei)] * 2
        versions += [(example.lost, _roughened(rng, example.nuclei, protocol)) for _ in range(VARIANTS)]
        for name in layers * 2:
            versions.append((name, _roughened(rng, _without(rng, example.nuclei, name, protocol), protocol)))
        for lost, nuclei in versions:
            if _can_be_staged(nuclei, protocol, least_spermatids):
                stage = ANY_STAGE if lost == INNER_LAYERS else example.stage
                rows.append((stage, lost, example.source, example.is_real, tubule_features(nuclei, protocol)))
    return pd.DataFrame(rows, columns=["stage", "lost", "source", "is_real", "features"])


def _can_be_lost(name: str, protocol: Protocol) -> bool:
    """A type that only one stage has cannot be lost, as the tubule would then look like another stage."""
    return name in protocol.germ_types and len(protocol.only_in.get(name, protocol.stages)) > 1


def _fitted(rows: pd.DataFrame, protocol: Protocol) -> StageClassifier:
    stages, features = list(protocol.stages), pd.DataFrame(rows.features.tolist())
    pairs, names = pd.factorize(pd.MultiIndex.from_frame(rows[["stage", "lost"]]))
    alike = rows.groupby(["stage", "lost", "is_real"]).stage.transform("size")
    weights = np.where(rows.is_real, REAL_SHARE, 1 - REAL_SHARE) / alike
    weights /= weights.groupby(pairs).transform("sum")
    # Losses are rare. They are learned as if they were common, and the bias then makes up for it.
    means, units = features.mean().to_numpy(), features.std().to_numpy() + 0.03
    fitted = LogisticRegression(C=STRENGTH, max_iter=1000).fit(
        (features.to_numpy() - means) / units, pairs, weights.to_numpy()
    )
    slopes = fitted.coef_ / units
    linear = dict(zip(names, np.column_stack([fitted.intercept_ - slopes @ means, slopes]), strict=True))
    linear |= {
        (stage, lost): linear[own, lost] for own, lost in names if own == ANY_STAGE for stage in stages
    }
    absent = np.append(NEVER, np.zeros(len(means)))
    sound = np.array([linear.get((stage, ""), absent) for stage in stages])

    def scores(table: np.ndarray) -> Scores:
        bias, *columns = table.T.round(4).tolist()
        return Scores(bias=bias, weights=dict(zip(features.columns, columns, strict=True)))

    losses = {}
    for name in sorted(set(rows.lost) - {""}):
        pairs_of_loss = zip(((stage, name) for stage in stages), sound, strict=True)
        added = np.array([linear[pair] - own if pair in linear else absent for pair, own in pairs_of_loss])
        added[:, 0] += np.log(LOSS_PRIOR / (len(stages) if name == INNER_LAYERS else 1))
        losses[name] = scores(added)
    return StageClassifier(classes=stages, losses=losses, **scores(sound).model_dump())


def _types(nuclei: Nuclei, protocol: Protocol) -> np.ndarray:
    return np.array(protocol.types)[type_probabilities(nuclei, protocol).argmax(axis=1)]


def _can_be_staged(nuclei: Nuclei, protocol: Protocol, least_spermatids: float) -> bool:
    types = _types(nuclei, protocol)
    germ, spermatids = (np.isin(types, names).sum() for names in (protocol.germ_types, protocol.spermatids))
    return bool(germ >= protocol.limits.least_germ_cells and spermatids >= least_spermatids * germ)


def _without(rng: np.random.Generator, nuclei: Nuclei, name: str, protocol: Protocol) -> Nuclei:
    """Remove the cell type or layers `name` from a tubule. A few of those cells may be left."""
    is_lost = np.isin(_types(nuclei, protocol), [name] if name in protocol.types else protocol.spermatids)
    if name == INNER_LAYERS:
        is_lost |= nuclei.depth_um > rng.uniform(*BASAL_LAYER_UM)
    return nuclei[~is_lost | (rng.random(len(nuclei)) < rng.uniform(-0.1, 0.15))]


def _roughened(rng: np.random.Generator, nuclei: Nuclei, protocol: Protocol) -> Nuclei:
    """Tissue is harder than simulation: cut the tubule, and thin out, resize and confuse cell types."""
    n_types, kinds = len(protocol.types), nuclei.probabilities.argmax(axis=1)
    kept = np.minimum(1, rng.lognormal(-0.15, 0.3, n_types))
    along = nuclei.xy_um @ rng.normal(0, 1, 2)
    keep = along <= np.quantile(along, min(1, rng.uniform(0.45, 1.8)))
    keep &= rng.random(len(kinds)) < kept[kinds]
    part, sizes = nuclei[keep], (rng.lognormal(0, 0.03, n_types) * rng.lognormal(0, 0.05))[kinds[keep]]
    blurred = (part.probabilities + 1e-4) ** rng.uniform(0.5, 1) * rng.lognormal(0, 0.7, n_types)
    mistaken = rng.random(len(blurred)) < rng.uniform(0, 0.08)
    blurred[mistaken] = rng.dirichlet(np.full(n_types, 0.1), mistaken.sum()) + 1e-6
    return replace(
        part,
        probabilities=blurred / blurred.sum(axis=1, keepdims=True),
        rays_um=part.rays_um * sizes[:, None],
        depth_um=(part.depth_um * rng.lognormal(0, 0.08) + rng.normal(0, 1.2)).clip(0),
    )
