"""Read a tubule's stage and condition from its nuclei."""

from dataclasses import dataclass, field, replace

import numpy as np

from gonadia.models.classifier import StageClassifier
from gonadia.testis.epithelium import Epithelium, measure_epithelium
from gonadia.testis.features import tubule_features, type_probabilities
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import SERTOLI, UNSTAGED, Protocol
from gonadia.testis.quality import SlideBaseline, judge_profile
from gonadia.testis.tubules import Tubule

MIN_GERM_CELLS = 30
CLOSE_CALL = 0.7
MIN_WITHOUT_SPERMATIDS = 0.5  # probability that the spermatocytes alone must give a stage
RIVAL_FROM = 0.15  # probability from which the other of two look-alike stages cannot be ruled out
MIN_HEADS = 10
PRESENT_FROM = 0.04  # share of the germ cells; fewer may all be mistyped


@dataclass(frozen=True)
class TubuleCall:
    """An `excluded` profile cannot be judged, and enters no summary. Its `flags` say why."""

    stage: str = UNSTAGED
    probabilities: dict[str, float] = field(default_factory=dict)
    condition: str | None = None
    most_advanced: str | None = None
    epithelium: Epithelium | None = None
    excluded: bool = False
    flags: list[str] = field(default_factory=list)


def call_tubule(
    tubule: Tubule, nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier, usual: SlideBaseline
) -> TubuleCall:
    types = np.array(protocol.types)[type_probabilities(nuclei, protocol).argmax(axis=1)]
    counts = {name: int((types == name).sum()) for name in protocol.types}
    germ = sum(counts[name] for name in protocol.germ_types)
    sparse = germ < protocol.depleted_below_per_100um * tubule.membrane.length / 100
    epithelium = measure_epithelium(
        tubule, nuclei, types == protocol.heads, np.isin(types, protocol.spermatids)
    )
    spermatids = sum(counts[name] for name in protocol.spermatids)
    # Spermatids with no Sertoli cell or spermatocyte beneath them are the dark nuclei of another tissue.
    is_foreign = spermatids > germ / 2 and not counts[SERTOLI] + counts[protocol.spermatocyte]
    epithelial = 0 if is_foreign else germ + counts[SERTOLI]
    quality = judge_profile(tubule, nuclei, epithelium, usual, epithelial, sparse)
    if quality.excluded:
        return TubuleCall(excluded=True, flags=quality.flags)

    present = [name for name in protocol.germ_types if counts[name] >= max(3, PRESENT_FROM * germ)]
    call = TubuleCall(epithelium=epithelium, most_advanced=[SERTOLI, *present][-1])
    flags = quality.flags + ["split"] * tubule.is_part
    sure = (np.isin(types, protocol.germ_types) & (nuclei.scores >= protocol.sure_score)).sum()
    if sparse and sure < counts[SERTOLI] / 2:
        return replace(call, condition="sertoli-only", most_advanced=SERTOLI, flags=[*flags, "no-germ-cells"])
    arrested = spermatids < 0.1 * germ
    call = replace(call, condition="depleted" if sparse or arrested else "normal")
    flags += ["no-spermatids"] if arrested else ["sparse"] * sparse
    if germ < MIN_GERM_CELLS:
        return replace(call, flags=[*flags, "few-cells"])

    if not classifier.weights:
        return replace(call, flags=[*flags, "untaught"])
    probabilities = classifier.probabilities(tubule_features(nuclei, protocol))
    stage = max(probabilities, key=probabilities.__getitem__)
    if arrested and probabilities[stage] < MIN_WITHOUT_SPERMATIDS:
        return replace(call, flags=flags)
    flags += ["close-call"] * (probabilities[stage] < CLOSE_CALL)
    for pair in (pair for pair in protocol.hard_to_tell if stage in pair):
        rival = min(probabilities[name] for name in pair)
        if rival >= RIVAL_FROM or counts[protocol.heads] < MIN_HEADS:
            flags.append("-or-".join(pair))
    signs = [name for name, stages in protocol.only_in.items() if stages == [stage]]
    if stage in protocol.without_signs and sum(counts[name] for name in signs) < protocol.min_signs:
        overruled, stage = stage, protocol.without_signs[stage]
        probabilities |= {stage: probabilities[stage] + probabilities[overruled], overruled: 0.0}
        flags.append("no-meiosis")
    for name, least in protocol.per_spermatocyte.get(stage, {}).items():
        flags += [f"low-{name}"] * (counts[name] < least * counts[protocol.spermatocyte])
    # Types of one stage alone, such as meiotic figures, are rare even there.
    missing = [
        name for name in protocol.stages[stage] if not (counts[name] if name in signs else name in present)
    ]
    return replace(
        call, stage=stage, probabilities=probabilities, flags=flags + [f"missing-{n}" for n in missing]
    )
