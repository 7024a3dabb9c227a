"""Tell a column's role from its heading, or from the option `--column ROLE=HEADING`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from gonadia.errors import GonadiaError

IGNORE = "ignore"
WORKSHEET = "worksheet"  # in `--column`, the worksheet's name can stand for a heading
ROLES = ("file", "animal", "date", "day", "time", "stage", "group", "cohort", "period", "side", "scene")

_NUMBER = r"id|#|no\.?|nr\.?|num(ber)?"
# Headings that mean a role in any sheet.
_SYNONYMS = {
    "file": r"(file|image) ?(name)?",
    "animal": rf"(animal|mouse|rat|dog|subject)( ?({_NUMBER}))?",
    "group": r"(dose |treatment )?group|treatment",
    "stage": r"(o?estrous |cycle )stage",
    "day": r"study day",
    "time": r"time of day|session|am ?/? ?pm",
    "cohort": rf"(cohort|experiment)( ?({_NUMBER}))?",
}
# Headings of what one animal cannot have two of.
_FIXED = rf"(cohort|experiment|batch|litter|sex|gender|strain|genotype|species|dam|mother)( ?({_NUMBER}))?"
# Words that point to a role where the sheet needs one and no heading above gives it.
_HINTS = {
    "file": r"file|image|photo|picture|path|\bslide\b|datei|bild|fichier|archivo",
    "animal": (
        rf"animal|mouse|mice|\brats?\b|\bdogs?\b|subject|female|individual|\btag\b|eartag|^({_NUMBER})$"
        r"|\btier|maus|souris|rat[oó]n|\brata\b"
    ),
    "date": r"date|datum|fecha",
    "day": r"\bdays?\b|\bpnd\b|time ?point|\bjour\b|\bd[ií]a\b",
    "stage": r"stag(e|ing)|\bstate\b|phase|\bo?estr[ou]|cytolog|\bscore\b|^cycle$|^code$|stadium|etapa",
}
# Headings that hold such a word, and tell of something else.
_UNLIKE = {
    "animal": r"weight|\bage\b|\bsex\b|strain|\bline\b|type|date|group|species|note|comment|cage",
    "date": (
        r"birth|born|\bdob\b|start|\bend\b|first|last|arriv|wean|surg|\bovx\b|inject|dos(e|ing)|updat"
        r"|geburt|naissance|nacimiento"
    ),
    "day": r"week|\bof cycle\b|\bdays in\b",
    "stage": r"\bdays?\b|date|length|note|comment|\bn\b|number|percent|%",
}


def folded(text: str) -> str:
    """Return a text for comparing, without its letter case, extra spaces and full-width characters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def plain_name(heading: str) -> str:
    return " ".join(heading.casefold().replace("_", " ").split())


def column_names(headings: Sequence[str]) -> list[str]:
    """Return each heading in lower case. A synonym such as `mouse` becomes its role, if no other is."""
    names = list(map(plain_name, headings))
    for role, synonyms in _SYNONYMS.items():
        alike = [index for index, name in enumerate(names) if re.fullmatch(synonyms, name)]
        if role not in names and len(alike) == 1:
            names[alike[0]] = role
    return names


def hints_at(role: str, heading: str) -> bool:
    return bool(re.search(_HINTS[role], _words(heading))) and not rules_out(role, heading)


def rules_out(role: str, heading: str) -> bool:
    """Whether the heading rules out the role. For example, `Date of birth` is not the day of a smear."""
    return role in _UNLIKE and bool(re.search(_UNLIKE[role], _words(heading)))


def is_fixed_for_an_animal(name: str) -> bool:
    """Whether two values in the column of this name mean two animals."""
    return bool(re.fullmatch(_FIXED, name))


def is_summary(name: str) -> bool:
    """Whether the row of this name sums up the others."""
    return bool(re.fullmatch(r"(grand )?totals?:?|sum|mean|average|median|count|sd|sem", name, re.IGNORECASE))


def roles_named(headings: Iterable[str]) -> set[str]:
    """Return the roles that a row would name if it were the header. A sentence names none."""
    short = [heading for heading in headings if heading and len(heading.split()) <= 4]
    named = set(column_names(short)) & set(ROLES)
    return named | {role for role in _HINTS for heading in short if hints_at(role, heading)}


def _words(heading: str) -> str:
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)\.(?=\w)", " ", heading))  # mouseID, Sample.Date


class ColumnChoices:
    """The `--column` options of one command. Each applies to those of its sheets that have the heading."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self.pairs: list[tuple[str, str]] = []
        for text in [texts] if isinstance(texts, str) else texts:
            role, _, heading = (part.strip() for part in text.partition("="))
            if role.casefold() not in (*ROLES, IGNORE) or not heading:
                raise GonadiaError(
                    f"--column {text}: write ROLE=HEADING, as in animal=ID. "
                    f"The roles are {', '.join(ROLES)} and {IGNORE}"
                )
            self.pairs.append((role.casefold(), heading))
        self._unused = set(self.pairs)

    def found_in(self, headings: Iterable[str]) -> list[tuple[str, list[str]]]:
        """Return each role whose heading is among these, with the headings that make it up."""
        return [(role, parts) for role, text in self.pairs if (parts := _parts(text, list(headings)))]

    def mark_used(self, headings: Iterable[str]) -> None:
        self._unused -= {pair for pair in self.pairs if _parts(pair[1], list(headings))}

    def check_used(self) -> None:
        """Refuse an option whose heading was in none of the sheets that were read."""
        for role, heading in sorted(self._unused):
            raise GonadiaError(f"--column {role}={heading}: no sheet of this command has that heading")


def _parts(text: str, headings: list[str]) -> list[str]:
    """Return the headings that a text names. `Cohort+Mouse` names two, unless a column has that name."""
    known = {WORKSHEET: WORKSHEET} | {folded(plain_name(heading)): heading for heading in headings}
    for parts in ([text], text.split("+")):
        if all(folded(plain_name(part)) in known for part in parts):
            return [known[folded(plain_name(part))] for part in parts]
    return []
