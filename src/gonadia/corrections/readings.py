"""What people's corrections and blind readings of one call amount to, for training and evaluation."""

from collections import Counter
from collections.abc import Iterable

from gonadia.study.label import Label
from gonadia.study.records import StageCall


def consensus(stages: Iterable[str]) -> str:
    """The stage that most readers gave. In a tie it is the first reader's."""
    return Counter(stages).most_common(1)[0][0]


def reference_label(call: StageCall) -> Label | None:
    """The label to learn from: a correction made in sight of the model, or else the blind consensus.

    The label's `readings` hold each person's blind reading, or their correction if they made none.
    """
    corrections = {
        who: label.name
        for who, label in call.labels_by_reader.items()
        if label.name and who not in call.blind_readings
    }
    if not corrections and not call.blind_readings:
        return None
    is_blind = call.label is None or call.label.blind
    return Label(
        name=consensus(call.blind_readings.values()) if is_blind else call.stage,
        blind=is_blind,
        readings={**call.blind_readings, **corrections},
        sighted_readers=frozenset(corrections),
    )
