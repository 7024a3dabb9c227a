"""Which calls to look at first."""

from collections import Counter
from collections.abc import Mapping, Sequence

FLAG_DOUBT = 0.25
UNCALLED_DOUBT = 0.4  # the model gave no stage
BASE_WORTH = 0.1  # of a label on a call that the model is sure of: it may be sure and wrong
REPEAT = 0.25  # how fast further labels on one question lose their worth
PER_STAGE, STAGE_WORTH = 5, 0.6  # training needs a few labels of every stage, however sure their calls are


def doubt(probabilities: Mapping[str, float], flags: Sequence[str]) -> float:
    """0 for a sure call without flags, and 1 for a tie between two stages."""
    best, second = [*sorted(probabilities.values(), reverse=True), 0, 0][:2]
    return (1 - (best - second) if probabilities else UNCALLED_DOUBT) + FLAG_DOUBT * bool(flags)


def queue_order(probabilities: Sequence[Mapping[str, float]], flags: Sequence[Sequence[str]]) -> list[int]:
    """Indices of the calls, the most doubtful first.

    Calls between the same two stages ask the same question, so each further one counts for less. A model
    learns more from a few answers to every question than from many to one.
    """
    doubts = [doubt(*call) for call in zip(probabilities, flags, strict=True)]
    asked: Counter[tuple[str, ...]] = Counter()
    worth = {}
    for index in sorted(range(len(doubts)), key=doubts.__getitem__, reverse=True):
        question = tuple(sorted(probabilities[index], key=probabilities[index].__getitem__)[-2:])
        worth[index] = (BASE_WORTH + doubts[index]) / (1 + REPEAT * asked[question])
        if question and asked[question[-1:]] < PER_STAGE:
            worth[index] = max(worth[index], STAGE_WORTH)
        asked.update([question, question[-1:]])
    return sorted(worth, key=worth.__getitem__, reverse=True)
