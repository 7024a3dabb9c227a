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

LOST_LAYER = "lost-layer"
MIN_GERM_CELLS = 30
MIN_SPERMATIDS = 0.1  # share of the germ cells, below which no stage can be read
MIN_SPERMATIDS_PER_100UM = 2.5  # of membrane; a sound tubule has five times as many
A_LAYER_OF_SPERMATIDS = 0.2  # share of the germ cells; fewer may all be cytoplasm
RIVAL_FROM = 0.15  # probability from which the other of two look-alike stages cannot be ruled out
MIN_HEADS = 10
OWN_LAYER = 0.25  # share of the spermatids, from which a type is a generation of its own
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
    tubule: Tubule, nuclei: Nuclei, protocol: Protocol, classifier: StageClassifier, baseline: SlideBaseline
) -> TubuleCall:
    types = np.array(protocol.types)[type_probabilities(nuclei, protocol).argmax(axis=1)]
    counts = {name: int((types == name).sum()) for name in protocol.types}
    germ = sum(counts[name] for name in protocol.germ_types)
    raw_types = np.array(protocol.types)[nuclei.probabilities.argmax(axis=1)]
    # A nucleus that only its place made a spermatid is no evidence against their loss.
    spermatids = (np.isin(types, protocol.spermatids) & np.isin(raw_types, protocol.spermatids)).sum()
    is_sparse = germ < protocol.depleted_below_per_100um * tubule.membrane.length / 100
    is_arrested = spermatids < MIN_SPERMATIDS * germ
    epithelium = measure_epithelium(
        tubule, nuclei, types == protocol.heads, np.isin(types, protocol.spermatids)
    )
    # Spermatids with no Sertoli cell or spermatocyte beneath them are the dark nuclei of another tissue.
    is_foreign = spermatids > germ / 2 and not np.isin(raw_types, [SERTOLI, protocol.spermatocyte]).any()
    epithelial = 0 if is_foreign else germ + counts[SERTOLI]
    quality = judge_profile(tubule, nuclei, epithelium, baseline, epithelial, is_sparse or is_arrested)
    if quality.excluded:
        return TubuleCall(excluded=True, flags=quality.flags)

    flags = [*quality.flags, "split"] if tubule.is_part else list(quality.flags)
    sure = (np.isin(types, protocol.germ_types) & (nuclei.scores >= baseline.thresholds.sure_score)).sum()
    if is_sparse and sure < counts[SERTOLI] / 2:
        flags.append("no-germ-cells")
        return TubuleCall(UNSTAGED, {}, "sertoli-only", SERTOLI, epithelium, flags=flags)
    condition = "depleted" if is_sparse or is_arrested else "normal"
    call = TubuleCall(UNSTAGED, {}, condition, [SERTOLI, *_present(counts, protocol)][-1], epithelium)
    if is_arrested:
        return replace(call, flags=[*flags, "no-spermatids"])
    if is_sparse:
        flags.append("sparse")
    if germ < MIN_GERM_CELLS:
        return replace(call, flags=[*flags, "few-cells"])
    if not classifier.weights:
        return replace(call, flags=[*flags, "untaught"])
    staged = _read_stage(tubule, nuclei, counts, protocol, classifier)
    return replace(call, stage=staged.stage, probabilities=staged.probabilities, flags=flags + staged.flags)


def _present(counts: dict[str, int], protocol: Protocol) -> list[str]:
    """The germ cell types that form a layer, from young to mature."""
    least = max(3, PRESENT_FROM * sum(counts[name] for name in protocol.germ_types))
    return [name for name in protocol.germ_types if counts[name] >= least]


def _has_the_layers_of(stage: str, counts: dict[str, int], protocol: Protocol) -> bool:
    """Whether a tubule has every layer of `stage`, and no other generation of spermatids."""
    layers, spermatids = protocol.stages[stage], sum(counts[name] for name in protocol.spermatids)
    others = (counts[name] for name in protocol.spermatids if name not in layers)
    return set(layers) <= set(_present(counts, protocol)) and max(others, default=0) <= OWN_LAYER * spermatids


def _has_too_few_cells_for(stage: str, tubule: Tubule, counts: dict[str, int], protocol: Protocol) -> bool:
    """Every stage needs a layer of spermatids, and some need a full one of a certain type."""
    hundreds_um = tubule.membrane.length / 100
    germ = sum(counts[name] for name in protocol.germ_types)
    spermatids = sum(counts[name] for name in protocol.spermatids)
    if spermatids < max(MIN_SPERMATIDS_PER_100UM * hundreds_um, A_LAYER_OF_SPERMATIDS * germ):
        return True
    needed = protocol.needs_per_100um.get(stage, {})
    return any(counts[name] < least * hundreds_um for name, least in needed.items())


def _read_stage(
    tubule: Tubule, nuclei: Nuclei, counts: dict[str, int], protocol: Protocol, classifier: StageClassifier
) -> TubuleCall:
    """The classifier's stage with its flags, or no stage if the tubule lacks evidence of its own for it."""
    explanations = classifier.explanations(tubule_features(nuclei, protocol, classifier))
    probabilities = dict(zip(classifier.classes, explanations.sum(axis=0).tolist(), strict=True))
    stage, present = max(probabilities, key=probabilities.__getitem__), _present(counts, protocol)
    if np.delete(explanations[1:], classifier.classes.index(stage), axis=1).sum() > classifier.max_rival:
        return TubuleCall(flags=[LOST_LAYER])
    flags = ["close-call"] if probabilities[stage] < classifier.close_call else []
    for pair in (pair for pair in protocol.hard_to_tell if stage in pair):
        if min(probabilities[name] for name in pair) >= RIVAL_FROM or counts[protocol.heads] < MIN_HEADS:
            flags.append("-or-".join(pair))
    signs = [name for name, stages in protocol.only_in.items() if stages == [stage]]
    n_signs = sum(counts[name] for name in signs)
    if stage in protocol.without_signs and n_signs < protocol.min_signs:
        if _has_the_layers_of(other := protocol.without_signs[stage], counts, protocol):
            probabilities |= {other: probabilities[other] + probabilities[stage], stage: 0.0}
            stage = other
            flags.append("no-meiosis")
        elif not n_signs:
            return TubuleCall(flags=["no-meiosis", LOST_LAYER])
    if _has_too_few_cells_for(stage, tubule, counts, protocol):
        return TubuleCall(flags=[LOST_LAYER])
    ratios = protocol.per_spermatocyte.get(stage, {}).items()
    flags += [f"low-{name}" for name, least in ratios if counts[name] < least * counts[protocol.spermatocyte]]
    # Types of one stage alone, such as meiotic figures, are rare even there.
    layers = protocol.stages[stage]
    flags += [
        f"missing-{name}" for name in layers if not (counts[name] if name in signs else name in present)
    ]
    return TubuleCall(stage, probabilities, flags=flags)
