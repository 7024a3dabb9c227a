"""Read a tubule's stage and condition from its nuclei."""

from dataclasses import dataclass, field, replace

import numpy as np

from gonadia.models.classifier import StageClassifier
from gonadia.testis.epithelium import Epithelium, measure_epithelium
from gonadia.testis.features import tubule_features
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import SERTOLI, UNSTAGED, Protocol
from gonadia.testis.quality import SlideBaseline, judge_profile
from gonadia.testis.retyping import Typing
from gonadia.testis.tubules import Tubule

LOST_LAYER = "lost-layer"
EITHER = "-or-"  # joins two possible stages in a flag, as in `IX-or-X-XI`
ALL_SPERMATIDS = "all spermatids"  # one of the losses that a stage classifier may have learned


@dataclass(frozen=True)
class TubuleCall:
    """What was decided about a tubule. An `excluded` one enters no summary, and its `flags` say why."""

    stage: str = UNSTAGED
    probabilities: dict[str, float] = field(default_factory=dict)
    condition: str | None = None
    most_advanced: str | None = None
    epithelium: Epithelium | None = None
    excluded: bool = False
    flags: list[str] = field(default_factory=list)


def call_tubule(
    tubule: Tubule, nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier, baseline: SlideBaseline
) -> TubuleCall:
    typing, limits = Typing.of(nuclei, protocol), protocol.limits
    types, counts = np.array(protocol.types)[typing.placed], protocol.counts(typing.placed)
    germ, spermatids = sum(counts[name] for name in protocol.germ_types), _spermatid_share(counts, protocol)
    is_sparse = germ < protocol.depleted_below_per_100um * tubule.membrane.length / 100
    is_arrested = spermatids < limits.arrested_below
    condition = "depleted" if is_sparse or is_arrested else "normal"
    sure = (np.isin(types, protocol.germ_types) & (nuclei.scores >= baseline.thresholds.sure_score)).sum()
    if is_sparse and sure < counts[SERTOLI] / 2:
        condition = "sertoli-only"
    epithelium = measure_epithelium(tubule, nuclei, types, protocol)
    epithelial = germ + counts[SERTOLI]
    flags, excluded = judge_profile(tubule, nuclei, epithelium, baseline, limits, epithelial, condition)
    if excluded:
        return TubuleCall(excluded=True, flags=flags)

    flags += ["split"] * tubule.is_part
    if condition == "sertoli-only":
        return TubuleCall(UNSTAGED, {}, condition, SERTOLI, epithelium, flags=[*flags, "no-germ-cells"])
    flags += ["no-spermatids"] if is_arrested else ["sparse"] * is_sparse
    if germ < limits.least_germ_cells:
        read = TubuleCall(flags=["few-cells"])
    elif not classifier.weights:
        read = TubuleCall(flags=["untaught"])
    elif spermatids < limits.least_spermatids and ALL_SPERMATIDS not in classifier.losses:
        read = TubuleCall(flags=[LOST_LAYER])  # this classifier has never seen such a tubule
    else:
        read = _read_stage(tubule, nuclei, counts, protocol, classifier)
    needless = [LOST_LAYER, "few-cells", "untaught"] if is_arrested else []  # `no-spermatids` says enough
    flags += [flag for flag in read.flags if flag not in needless]
    least_heads = max(limits.retained_heads, limits.retained_heads_per_100um * tubule.membrane.length / 100)
    if read.stage in protocol.after_release and epithelium.basal_heads >= least_heads:
        flags.append("retained-heads")
    # The flags of its layers must agree with the tables, which count the cells as they are at this stage.
    counted = protocol.counts(typing.at(read.stage, protocol))
    return replace(
        read,
        condition=condition,
        most_advanced=most_advanced(counted, protocol),
        epithelium=epithelium,
        flags=[*flags, *_layer_flags(read.stage, counted, protocol)],
    )


def most_advanced(counts: dict[str, int], protocol: Protocol) -> str:
    """The most mature type that forms a layer. A few spermatids in an arrested tubule may all be false."""
    is_arrested = _spermatid_share(counts, protocol) < protocol.limits.arrested_below
    absent = protocol.spermatids if is_arrested else []
    return [SERTOLI, *(name for name in protocol.layers(counts) if name not in absent)][-1]


def _spermatid_share(counts: dict[str, int], protocol: Protocol) -> float:
    """The share of spermatids among the germ cells."""
    germ = sum(counts[name] for name in protocol.germ_types)
    return sum(counts[name] for name in protocol.spermatids) / max(germ, 1)


def _layer_flags(stage: str, counts: dict[str, int], protocol: Protocol) -> list[str]:
    """A flag for each type of which a tubule at `stage` should have more, or should have none."""
    if stage == UNSTAGED:
        return []
    ratios, signs = protocol.per_spermatocyte.get(stage, {}).items(), protocol.signs(stage)
    present = protocol.layers(counts) + [name for name in signs if counts[name]]  # signs are always rare
    faults = {
        "low": [name for name, least in ratios if counts[name] < least * counts[protocol.spermatocyte]],
        "missing": [name for name in protocol.stages[stage] if name not in present],
        "extra": [name for name in protocol.signs() if name in present and name not in signs],
    }
    return [f"{fault}-{name}" for fault, names in faults.items() for name in names]


def _read_stage(
    tubule: Tubule, nuclei: Nuclei, counts: dict[str, int], protocol: Protocol, classifier: StageClassifier
) -> TubuleCall:
    """The classifier's stage with its flags, or no stage if the tubule lacks evidence of its own for it."""
    explanations = classifier.explanations(tubule_features(nuclei, protocol, classifier))
    probabilities = dict(zip(classifier.classes, explanations.sum(axis=0).tolist(), strict=True))
    stage, limits = max(probabilities, key=probabilities.__getitem__), protocol.limits
    if np.delete(explanations[1:], classifier.classes.index(stage), axis=1).sum() > classifier.max_rival:
        least = sorted(probabilities.values())[-2]
        two = {name: own for name, own in probabilities.items() if own >= least}  # in the order of the cycle
        is_one_of_two = len(two) == 2 and sum(two.values()) >= 1 - classifier.max_rival
        return TubuleCall(flags=[LOST_LAYER, EITHER.join(two)] if is_one_of_two else [LOST_LAYER])
    flags = ["close-call"] if probabilities[stage] < classifier.close_call else []
    for pair in (pair for pair in protocol.hard_to_tell if stage in pair):
        has_rival = min(probabilities[name] for name in pair) >= limits.rival_from
        flags += [EITHER.join(pair)] * (has_rival or counts[protocol.heads] < limits.least_heads)
    n_signs = sum(counts[name] for name in protocol.signs(stage))
    if stage in protocol.without_signs and n_signs < protocol.min_signs:
        other = protocol.without_signs[stage]
        if set(protocol.stages[other]) <= set(protocol.layers(counts)):
            probabilities |= {other: probabilities[other] + probabilities[stage], stage: 0.0}
            stage = other
            flags.append("no-meiosis")
        elif not n_signs:
            return TubuleCall(flags=["no-meiosis", LOST_LAYER])
    needed = protocol.needs_per_100um.get(stage, {}).items()
    if any(counts[name] < least * tubule.membrane.length / 100 for name, least in needed):
        return TubuleCall(flags=[LOST_LAYER])
    return TubuleCall(stage, probabilities, flags=flags)
