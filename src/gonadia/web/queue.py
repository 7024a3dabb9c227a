"""Which calls to look at first."""

from collections import Counter
from collections.abc import Mapping, Sequence

FLAG_DOUBT = 0.25
UNCALLED_DOUBT = 0.4  # the model gave no stage


def doubt(probabilities: Mapping[str, float], flags: Sequence[str]) -> float:
    """0 for a sure call without flags, and 1 for a tie between two stages."""
    best, second = [*sorted(probabilities.values(), reverse=True), 0, 0][:2]
    return (1 - (best - second) if probabilities else UNCALLED_DOUBT) + FLAG_DOUBT * bool(flags)


def is_doubtful(probabilities: Mapping[str, float], flags: Sequence[str]) -> bool:
    return bool(flags) or not probabilities


def queue_order(probabilities: Sequence[Mapping[str, float]], flags: Sequence[Sequence[str]]) -> list[int]:
    """Indices of the calls: the doubtful ones, and then the others.

    In each part the stages take turns, each with its most doubtful call, since training needs every stage.
    """
    calls = list(zip(probabilities, flags, strict=True))
    turns: Counter[tuple[bool, str]] = Counter()
    places = {}
    for index in sorted(range(len(calls)), key=lambda index: -doubt(*calls[index])):
        is_sure = not is_doubtful(*calls[index])
        stage = max(probabilities[index], key=probabilities[index].__getitem__, default="")
        places[index] = is_sure, turns[is_sure, stage]
        turns[is_sure, stage] += 1
    return sorted(places, key=places.__getitem__)
