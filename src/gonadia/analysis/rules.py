"""How cycles are counted. Laboratories differ, so the rules are data that a file can change."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from gonadia.errors import GonadiaError, cause_of

Stage = Literal["proestrus", "estrus", "metestrus", "diestrus"]
CYCLE: list[Stage] = ["proestrus", "estrus", "metestrus", "diestrus"]
Days = Annotated[int, Field(ge=1, le=1000, strict=True)]
MAX_RULES_BYTES = 100_000


class Rules(BaseModel, frozen=True, extra="forbid"):
    """The defaults are the mouse's."""

    name: str = "mouse"
    base: str = "mouse"  # the named rules that a lab's file changes
    onset_stage: Stage = "estrus"  # a cycle starts on its first day
    regular_cycle_days: tuple[Days, Days] = (4, 6)
    extended_estrus_days: Days = 4
    extended_diestrus_days: Days = 5
    persistent_estrus_days: Days = 7
    persistent_diestrus_days: Days = 7
    acyclic_days: Days = 10  # scored days without an onset
    # Unscored days in a row that are read from the stages on both sides. Nothing is counted across more.
    allowed_gap_days: Annotated[int, Field(ge=0, le=1000, strict=True)] = 2
    # Any one stage can pass between two daily smears, and metestrus may be scored as diestrus.
    next_stages: dict[Stage, list[Stage]] = {
        "proestrus": ["estrus", "metestrus"],
        "estrus": ["metestrus", "diestrus"],
        "metestrus": ["diestrus", "proestrus"],
        "diestrus": ["proestrus", "estrus"],
    }

    @property
    def species(self) -> str:
        return self.name if self.name in NAMED else self.base

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.regular_cycle_days[0] > self.regular_cycle_days[1]:
            raise ValueError("regular_cycle_days must give the shortest cycle first")
        return self


NAMED = {
    "mouse": Rules(),
    "rat": Rules(name="rat", regular_cycle_days=(4, 5), extended_estrus_days=3, extended_diestrus_days=4),
}


def load_rules(given: str | Path) -> Rules:
    """`mouse`, `rat`, or a TOML file of what differs from its `base`, which is one of these."""
    if (name := str(given).casefold()) in NAMED:
        return NAMED[name]
    path = Path(given)
    if not path.is_file():
        raise GonadiaError(f"--rules {given}: choose {' or '.join(NAMED)}, or name a rules file")
    if path.stat().st_size > MAX_RULES_BYTES:
        raise GonadiaError(f"{path}: it is too large for a rules file")
    try:
        changes = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise GonadiaError(f"{path}: {cause_of(error)}") from error
    if not (base := NAMED.get(str(changes.pop("base", "mouse")).casefold())):
        raise GonadiaError(f"{path}: base must be {' or '.join(NAMED)}")
    try:
        rules = Rules.model_validate(base.model_dump() | {"name": path.name, "base": base.name} | changes)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such rule" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise GonadiaError(": ".join(map(str, [path, *first["loc"][:1], cause]))) from None
    return rules.model_copy(update={"next_stages": base.next_stages | rules.next_stages})
