"""Which calls to look at first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

FLAG_DOUBT = 0.25
UNCALLED_DOUBT = 0.4  # the model gave no stage
BASE_WORTH = 0.1  # of a label on a call that the model is sure of: it may be sure and wrong
REPEAT = 0.25  # how fast further labels on one question lose their worth
SURE_PER_STAGE, SURE_EVERY = 4, 3


def doubt(probabilities: Mapping[str, float], flags: Sequence[str]) -> float:
    """0 for a sure call without flags, and 1 for a tie between two stages."""
    best, second = [*sorted(probabilities.values(), reverse=True), 0, 0][:2]
    return (1 - (best - second) if probabilities else UNCALLED_DOUBT) + FLAG_DOUBT * bool(flags)


def queue_order(probabilities: Sequence[Mapping[str, float]], flags: Sequence[Sequence[str]]) -> list[int]:
    """Indices of the calls, the most doubtful first.

    Calls between the same two stages ask the same question, so each further one counts for less.
    Training also needs labels of every stage, so at first every third place goes to a stage's surest call,
    the likeliest to be that stage.
    """
    doubts = [doubt(*call) for call in zip(probabilities, flags, strict=True)]
    asked: Counter[tuple[str, ...]] = Counter()
    worth, by_stage = {}, defaultdict(list)
    for index in sorted(range(len(doubts)), key=doubts.__getitem__, reverse=True):
        question = tuple(sorted(probabilities[index], key=probabilities[index].__getitem__)[-2:])
        worth[index] = (BASE_WORTH + doubts[index]) / (1 + REPEAT * asked[question])
        asked[question] += 1
        by_stage[question[-1:]].append(index)
    order = sorted(worth, key=worth.__getitem__, reverse=True)
    calls = [own for stage, own in by_stage.items() if stage]
    surest = [own[-rank] for rank in range(1, SURE_PER_STAGE + 1) for own in calls if len(own) >= rank]
    for place, index in zip(count(SURE_EVERY - 1, SURE_EVERY), surest, strict=False):
        if order.index(index) > place:
            order.remove(index)
            order.insert(place, index)
    return order
