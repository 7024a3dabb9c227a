"""What a study compares: its groups, its baseline, and the endpoints that can give a finding."""

import difflib
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gonadia.analysis.doses import order_groups
from gonadia.analysis.measures import CYCLES, MEASURES, Endpoint
from gonadia.errors import GonadiaError

ALL_ANIMALS = "all animals"  # the group of a job whose animals have none
Members = Mapping[str, list[str]]  # the animals of each group, with the groups in order


@dataclass(frozen=True)
class Plan:
    """The design of a study. `groups` and `doses` are by animal. `primary` replaces a job's defaults."""

    groups: Mapping[str, str | None]
    control: str | None = None
    baseline: str | None = None
    primary: Sequence[str] = ()
    doses: Mapping[str, str] = field(default_factory=dict)
    jobs: Mapping[str, set[str]] = field(default_factory=dict)  # each one's animals, with or without values
    held_back: Mapping[str, set[str]] = field(default_factory=dict)  # of those, the ones with such a slide

    def design(self, animals: Container[str]) -> tuple[Members, list[str]]:
        """Those of `animals` that are in a group, and the groups that are a series of doses.

        If no animal is in a group, all are in one. A group has a dose if its animals agree on it.
        """
        members: dict[str | None, list[str]] = defaultdict(list)
        for animal in (animal for animal in self.groups if animal in animals):
            members[self.groups[animal] or None].append(animal)
        named = {group: own for group, own in members.items() if group} or {ALL_ANIMALS: members[None]}
        given = {group: {*map(self.doses.get, own)} - {None} for group, own in named.items()}
        doses = {group: str(*texts) for group, texts in given.items() if len(texts) == 1}
        ordered, series = order_groups(named, self.control, doses)
        return {group: named[group] for group in ordered}, series

    def groups_of(self, job: str) -> list[str]:
        return list(self.design(self.jobs[job])[0])


def planned(found: Sequence[Endpoint], plan: Plan) -> list[Endpoint]:
    """Add the endpoints that a baseline gives to `found`, and mark those that `plan` makes primary.

    One that no animal has a value for stays only if it is primary.
    """
    forms = list(_forms(found, plan))
    wanted = set(map(_plain, plan.primary))
    named = {endpoint for endpoint, leads in forms if wanted and wanted & _names(endpoint, leads)}
    chosen_jobs, ranked = {endpoint.job for endpoint in named}, []
    for endpoint, leads in forms:
        default = endpoint.rank if leads and endpoint.job not in chosen_jobs else "other"
        rank = "primary" if endpoint in named else default
        ranked.append(endpoint if rank == endpoint.rank else replace(endpoint, rank=rank))
    return [own for own in ranked if own.rank != "other" or own.by_animal.keys() & plan.groups.keys()]


def unknown_primaries(found: Sequence[Endpoint], plan: Plan) -> list[str]:
    """The names in `plan.primary` that no endpoint has."""
    known = {name for form, _ in _forms(found, plan) for name in _names(form, leads=True)}
    return [name for name in plan.primary if _plain(name) not in known]


def check_primaries(found: Sequence[Endpoint], plan: Plan) -> None:
    for name in unknown_primaries(found, plan):
        stems = {_plain(endpoint.stem): endpoint.stem for endpoint in found}
        close = [stems[stem] for stem in difflib.get_close_matches(_plain(name), stems, cutoff=0.4)]
        advice = f"the closest are {', '.join(map(repr, close))}" if close else "see comparisons.csv"
        raise GonadiaError(f"--primary {name}: the study has no such endpoint; {advice}")


def _forms(found: Sequence[Endpoint], plan: Plan) -> Iterator[tuple[Endpoint, bool]]:
    """Each endpoint in each form that is compared, and whether that form is the one to judge it by.

    Time alone can change an animal. So if there is a control, its change is compared with the group's.
    """
    before = {own.stem: own for own in found if plan.baseline and own.period == plan.baseline}
    groups = {plan.groups.get(animal) for own in found if own.job == CYCLES for animal in own.by_animal}
    is_controlled = plan.control is not None and {plan.control} < groups - {None}
    for endpoint in found:
        earlier = before.get(endpoint.stem)
        if earlier is None or earlier is endpoint:
            yield endpoint, earlier is None and not endpoint.side
            continue
        is_incidence = MEASURES[endpoint.measure].is_incidence
        yield endpoint, is_controlled and is_incidence
        yield replace(endpoint, baseline=plan.baseline, before=earlier), not is_controlled
        if is_controlled and not is_incidence:
            changes = (endpoint.values - earlier.values).dropna()
            yield replace(endpoint, values=changes, baseline=plan.baseline), True


def _names(endpoint: Endpoint, leads: bool) -> set[str]:
    """What a user may call an endpoint. The form that leads also goes without its period or protocol."""
    short = [endpoint.stem, endpoint.stem.removeprefix(f"{endpoint.protocol} "), endpoint.subject]
    return set(map(_plain, [endpoint.name, endpoint.label, *short * leads]))


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("²", "2").replace("µ".casefold(), "u").split())
