"""Read an estrous stage as people write it: a name, a letter, a code, or a transition such as `P/E`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isnan

from gonadia.errors import GonadiaError
from gonadia.sheets.headings import folded
from gonadia.sheets.sheet import number_in

_SPELLINGS = {  # in the order of the cycle
    "proestrus": r"p|pr|pro|proest|pro?[- ]?o?estr(o?us|o)?",
    "estrus": r"[eo]|o?es|o?est|o?estr(o?us|o)?",
    "metestrus": r"m|me|met|metest|meta?[- ]?o?estr(o?us|o)?",
    "diestrus": r"d|de|di|die|diest|di[- ]?o?estr(o?us|o)?",
}
_CYCLE = list(_SPELLINGS)
_UNSCORED = re.compile(
    r"[-\u2013\u2014?.]*|#?n[/.]?[ad]\.?|nan|none|null|missing|unknown|unscored|unscorable"
)
_REMARK = re.compile(r"\s*(\(.*\)|\[.*\]|[*?]+)$")
_PART_OF_STAGE = re.compile(r"^(early|mid|late)[ -]?|[ ,-]+(early|mid|late)$|(?<=[a-z])[ -]?[1-3]$| i{1,3}$")
_ARROW = re.compile(r"\s*(?:[-=]*>|\u2192|\bto\b|\binto\b)\s*")
_SLASH = re.compile(r"\s*[/\\+\u2013_-]\s*")
_TWO_LETTERS = ("pe", "em", "md", "dp")  # ME and DE are stages, and ED or EP may mean an early one


@dataclass(frozen=True)
class Entry:
    """What a cell says. A day in transition counts as the `stage` it leaves, and is `entering` another."""

    stage: str | None  # None on an unscored day
    entering: str | None = None


Codes = Mapping[str, Entry]


def stage_named(text: str) -> str | None:
    """Return the stage that `P`, `pro`, `Proestrus` or `prooestrus` means."""
    plain = folded(text).replace("œ", "oe").replace("ö", "oe").removesuffix(".")
    return next((stage for stage, spelled in _SPELLINGS.items() if re.fullmatch(spelled, plain)), None)


def read_entry(text: str, codes: Codes) -> Entry | None:
    """Return what a cell says, or None if that cannot be told."""
    if entry := _one_stage(text, codes):
        return entry
    plain = _REMARK.sub("", folded(text))
    if plain and (entry := _one_stage(plain, codes)):
        return entry
    if plain in _TWO_LETTERS:
        return Entry(*map(stage_named, plain))
    for separator in (_ARROW, _SLASH):
        entries = [_one_stage(part, codes) for part in separator.split(plain)]
        if len(entries) == 2 and len(stages := [e.stage for e in entries if e and e.stage]) == 2:
            if separator is _SLASH and stages[0] == _CYCLE[(_CYCLE.index(stages[1]) + 1) % 4]:
                stages.reverse()
            return Entry(stages[0], stages[1] if stages[0] != stages[1] else None)
    return None


def implied_codes(texts: Iterable[str]) -> Codes:
    """Return the codes that a sheet implies. If it has `ME` or `DE` and no `P`, then `PE` is proestrus."""
    used = set(map(folded, set(texts)))
    return {"pe": Entry("proestrus")} if used & {"me", "de"} and "p" not in used else {}


def parse_codes(text: str) -> Codes:
    """Return the meaning of each code in `1=P,2=E,1.5=P/E,0=?`. A code may hold commas itself."""
    codes: dict[str, Entry] = {}
    for pair in re.findall(r"[^,;\s].*?=[^,;=]*(?=[,;]|$)|[^,;\s].*", text):
        code, equals, meaning = pair.rpartition("=")
        if not (equals and code.strip() and (entry := read_entry(meaning, {}))):
            raise GonadiaError(
                f"--codes: {pair.strip()!r} is not a code and its stage, as in 1=P,2=E,3=M,4=D"
            )
        if codes.setdefault(plain_code(code), entry) != entry:
            raise GonadiaError(f"--codes: {code.strip()} is given two stages")
    return codes


def plain_code(code: str) -> str:
    """Return a code for comparing. A spreadsheet may have saved the code 1 as 1.0 or 1,00."""
    return folded(code) if isnan(value := number_in(code)) else f"{value:g}"


def _one_stage(text: str, codes: Codes) -> Entry | None:
    if (code := plain_code(text)) in codes:
        return codes[code]
    plain = folded(text.replace("_", " "))
    stage = stage_named(plain) or stage_named(_PART_OF_STAGE.sub("", plain))
    return Entry(stage) if stage or _UNSCORED.fullmatch(code) else None
