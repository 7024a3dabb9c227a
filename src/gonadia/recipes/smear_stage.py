"""Fit the classifier that stages a smear from its cells, its calibration and its gates."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, logsumexp, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from gonadia.models.classifier import StageClassifier
from gonadia.recipes.smear_examples import BY_PEOPLE, WITH_LEUKOCYTES
from gonadia.smear.call import CLOSE_CALL, MIN_CELLS
from gonadia.smear.stage import FOUR_STAGES, STAGES, in_stages, smear_features, weaknesses
from gonadia.smear.stager import Calibration, Gates, Stager
from gonadia.training.splits import grouped_folds

STRENGTH = 20
FEATURES = "^leukocytes_(cover|sure|unmistakable)$|_(cover|sure)_epithelial$"
# Stages that people gave count for more than derived ones. Only the simulator shows stained metestrus.
WEIGHTS = {
    "secreit": 1,
    "wet": 1,
    "odes": 0.5,
    "wet, model-labelled": 0.2,
    "simulated": 2,
    "simulated lavage": 0.2,
    WITH_LEUKOCYTES: 1,
}
METESTRUS_WEIGHT = 5  # its examples are few among those of diestrus
UNFLAGGED_ERRORS, MOST_CLOSE_CALLS = 0.01, 0.2  # shares of the fields
SOFT_ERROR, BLURRED_ERROR = 0.15, 0.25  # chances of a wrong call


def fit_smear_stage(examples: pd.DataFrame) -> Stager:
    """The calibration and the gates are fitted to calls on held-out slides and animals."""
    staged = examples[examples.stage.notna() & (examples.field.map(lambda own: len(own.kinds)) >= MIN_CELLS)]
    staged = staged.assign(features=staged.field.map(smear_features))
    # The network is too sure of the stages that it learned from. The boxed fields add other stains.
    is_unseen = staged.source.isin(BY_PEOPLE) & staged.for_network.eq(False)
    scored = staged[is_unseen | (staged.source == "odes")]
    scores = _held_out_scores(staged, scored)
    truth = scored.stage.map(STAGES.index).to_numpy(int)
    weak = np.array([weaknesses(field) for field in scored.field])
    calibration = _calibration(scores, truth, weak)
    faded = _faded(scores, calibration, weak)
    confidence = faded.max(axis=1)
    wrong, in_focus = faded.argmax(axis=1) != truth, (scored["copy"] != "blurred").to_numpy()
    gates = _tissue_gates(examples[examples.source != WITH_LEUKOCYTES]) | _blur_gates(weak[:, 0], wrong)
    for name, source in zip(("close_call", "close_call_unstained"), BY_PEOPLE, strict=True):
        rows = in_focus & (scored.source == source).to_numpy()
        gates[name] = _close_call(confidence[rows], wrong[rows])
    rounded = Gates(**{name: round(float(value), 3) for name, value in gates.items()})
    return Stager(**_classifier(staged).model_dump(), gates=rounded, calibration=calibration)


def _classifier(rows: pd.DataFrame) -> StageClassifier:
    """Fit a logistic regression in which leukocytes can only favour diestrus and metestrus.

    So more of them can never move a call toward proestrus or estrus. Each stage of three counts the same.
    """
    rows = rows[rows["copy"] != "blurred"]
    features = pd.DataFrame(list(rows.features)).filter(regex=FEATURES)
    unstained = rows.field.map(lambda field: field.unstained).to_numpy(float)[:, None]
    # Each feature has a weight for all smears, one more for stained ones, and one more for unstained ones.
    values = np.hstack([features, features * (1 - unstained), features * unstained, np.ones_like(unstained)])
    weights = compute_sample_weight("balanced", rows.stage) * rows.source.map(WEIGHTS).to_numpy(float)
    weights *= np.where(rows.of_four == "metestrus", METESTRUS_WEIGHT, 1)
    allowed, is_penalised = _allowed(rows), np.arange(values.shape[1])[:, None] < values.shape[1] - 1

    def surprise(flat: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = flat.reshape(-1, len(FOUR_STAGES))
        called = log_softmax(values @ slopes, axis=1)
        right, shrink = logsumexp(called, axis=1, b=allowed), slopes * is_penalised / STRENGTH
        errors = np.exp(called) - allowed * np.exp(called - right[:, None])
        gradient = values.T @ (weights[:, None] * errors) + shrink
        return (shrink * slopes).sum() / 2 - weights @ right, gradient.ravel()

    bounds = [
        (0, None if stage in ("diestrus", "metestrus") else 0)
        if name.startswith("leukocytes")
        else (None, None)
        for name in [*list(features) * 3, "bias"]
        for stage in FOUR_STAGES
    ]
    found = minimize(surprise, np.zeros(len(bounds)), jac=True, bounds=bounds)
    fitted = found.x.reshape(-1, len(FOUR_STAGES))
    common, stained, clear = np.split(fitted[:-1].round(4), 3)
    names = [*features, *(f"{name}_unstained" for name in features)]
    slopes = np.vstack([common + stained, clear - stained]).round(4).tolist()
    return StageClassifier(
        classes=FOUR_STAGES, bias=fitted[-1].round(4).tolist(), weights=dict(zip(names, slopes, strict=True))
    )


def _allowed(rows: pd.DataFrame) -> np.ndarray:
    """For each row, which of the four stages it may be. People's diestrus may be metestrus."""
    labels = rows.of_four.fillna(rows.stage).to_numpy(str)[:, None]
    is_either = ((rows.stage == "diestrus") & rows.of_four.isna()).to_numpy()[:, None]
    return (labels == FOUR_STAGES) | (is_either & np.equal(FOUR_STAGES, "metestrus"))


def _held_out_scores(staged: pd.DataFrame, scored: pd.DataFrame) -> np.ndarray:
    """The log probabilities of each of `scored`, from a classifier that never saw its slide or animal."""
    scores = np.zeros((len(scored), len(STAGES)))
    for rows in grouped_folds(scored.stage.to_numpy(str), scored.split_group.to_numpy(str)):
        classifier = _classifier(staged[~staged.split_group.isin(scored.split_group.iloc[rows])])
        calls = [in_stages(classifier.probabilities(features), 3) for features in scored.features.iloc[rows]]
        scores[rows] = np.log(pd.DataFrame(calls)[STAGES])
    return scores


def _faded(scores: np.ndarray, calibration: Calibration, weak: np.ndarray) -> np.ndarray:
    return softmax(scores * calibration.power(weak)[:, None], axis=1)


def _calibration(scores: np.ndarray, truth: np.ndarray, weak: np.ndarray) -> Calibration:
    """Find the most likely calibration. Blur and lack of stain may only lower confidence.

    The number of cells has no say, or more leukocytes would make an estrus surer.
    """

    def with_values(values: np.ndarray) -> Calibration:
        return Calibration(bias=values[0], blur=values[1], unstained=values[2])

    def surprise(values: np.ndarray) -> float:
        return float(-np.log(_faded(scores, with_values(values), weak)[np.arange(len(truth)), truth]).sum())

    return with_values(minimize(surprise, [0, 5, 0], bounds=[(-2, 1), (0, None), (0, None)]).x.round(3))


def _close_call(confidence: np.ndarray, wrong: np.ndarray) -> float:
    """The lowest gate that leaves few errors unflagged, unless that would flag too many fields.

    A few errors may all have a low confidence by chance, so the expected number of errors counts too.
    """
    gates = np.arange(CLOSE_CALL, 0.96, 0.01)
    unflagged = confidence >= gates[:, None]
    errors = np.maximum(unflagged @ wrong.astype(float), unflagged @ (1 - confidence)) / len(wrong)
    enough = gates[errors <= UNFLAGGED_ERRORS].min(initial=0.95)
    return max(CLOSE_CALL, min(enough, float(np.quantile(confidence, MOST_CLOSE_CALLS))))


def _blur_gates(defocus: np.ndarray, wrong: np.ndarray) -> dict[str, float]:
    """The blurs at which the chance of a wrong call reaches `SOFT_ERROR` and `BLURRED_ERROR`."""
    fitted = LogisticRegression(C=100).fit(100 * defocus[:, None], wrong)
    soft, blurred = (logit([SOFT_ERROR, BLURRED_ERROR]) - fitted.intercept_[0]) / fitted.coef_[0, 0] / 100
    return {"soft_focus": soft, "blurred": blurred}


def _tissue_gates(examples: pd.DataFrame) -> dict[str, float]:
    """99% of real smears score under `unfamiliar`. `not_a_smear` is halfway from there to the sections."""
    foreign = examples.field.map(lambda field: field.foreign).astype(float).clip(1e-3, 1 - 1e-3)
    is_section = examples.source == "section"
    smears = foreign[~is_section & (examples.split_group != "simulated")].quantile(0.99)
    return {"unfamiliar": smears, "not_a_smear": expit(logit([smears, foreign[is_section].median()]).mean())}
