"""Turn the class names that people and their tools use into a protocol's."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

from gonadia.errors import GonadiaError
from gonadia.sheets.stages import stage_named
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE
from gonadia.testis.protocol import UNSTAGED, Protocol

Classes = Mapping[str, str] | Sequence[str] | None  # a user's names and ours, or texts of THEIRS=OURS
# Classes that give no stage or type.
TUBULE, CELL, EXCLUDED, BACKGROUND, IGNORE = "tubule", "cell", "excluded", "background", "ignore"
UNCLASSED = "unclassed"  # what `--class` calls the objects that have none
_ROMAN = [
    tens + ones for tens in ("", "x") for ones in ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
]
# Plain names, and the classes that they may mean. A protocol has at most one of each list.
_SYNONYMS = {
    r"sertoli": ["Sert"],
    r"spermatogoni(a|um)": ["Spg", "SG/PL"],
    r"preleptotenes?": ["Spc-prePach", "SG/PL"],
    r"(leptotene|zygotene|prepachytene)s?(spermatocytes?)?": ["Spc-prePach", "SP"],
    r"(pachytene|diplotene)s?(spermatocytes?)?": ["Spc-Pach", "SP"],
    r"secondaryspermatocytes?": ["Spc-sec", "SP"],
    r"spermatocytes?": ["SP"],
    r"meiotic(figure|division)s?": ["m2m", "M"],
    r"roundspermatids?": ["RS", "R"],
    r"elongat(ed|ing)spermatids?": ["E"],
    r"leu[ck]ocytes?|neutrophils?": ["leukocytes"],
    r"(cornified|anucleated?|keratini[sz]ed)(epithelial)?": ["cornified"],
    r"nucleated(epithelial)?": ["nucleated"],
    r"(seminiferous)?tubules?": [TUBULE],
    r"nucleus|nuclei|cells": [CELL],
    r"ignore\*|region\*?": [IGNORE],
}


class Names:
    """The classes of smears, or of a `protocol`. `given` maps a user's names to them."""

    def __init__(self, protocol: Protocol | None, given: Mapping[str, str] | None = None) -> None:
        self.is_smear = protocol is None
        self.is_fluorescent = protocol is not None and protocol.fluorescent
        self.stages = list(protocol.stages) if protocol else FOUR_STAGES
        self.no_stage = UNSTAGED if protocol else UNSCORABLE
        self.types = protocol.types if protocol else CELL_TYPES
        others = [TUBULE, CELL, EXCLUDED, BACKGROUND, IGNORE] if protocol else [IGNORE]
        self.known = [*self.stages, self.no_stage, *self.types, *others]
        self._given = {_plain(theirs): ours for theirs, ours in (given or {}).items()}
        self.meaning = cache(self._meaning)

    def stage(self, name: str) -> str | None:
        """Return what a name means if that is a stage, the lack of a stage, or `IGNORE`. Else return None."""
        meaning = self.meaning(name)
        return meaning if meaning in (*self.stages, self.no_stage, IGNORE) else None

    def _meaning(self, name: str) -> str | None:
        """Return the class that a user's name stands for, or None."""
        name = self._given.get(_plain(name), name)
        plain = _plain(name)
        meanings = [known for known in self.known if _plain(known) == plain]
        for pattern, classes in _SYNONYMS.items():
            meanings += classes if re.fullmatch(f"({pattern})(cells?)?", plain) else []
        if self.is_smear:
            meanings.append(stage_named(name) or "")
        elif span := _span(name):  # a finer stage counts as the group that holds it
            meanings += [stage for stage in self.stages if span <= _span(stage)]
        return next((known for known in meanings if known in self.known), None)


def parse_classes(texts: Classes) -> dict[str, str]:
    """Read `THEIRS=OURS`, of which one text may hold several with commas between."""
    if isinstance(texts, Mapping):
        return {str(theirs): ours for theirs, ours in texts.items()}
    pairs = {}
    for text in [texts] if isinstance(texts, str) else texts or ():
        for pair in text.split(",") if text.count("=") > 1 else [text]:
            theirs, _, ours = (part.strip() for part in pair.rpartition("="))
            if not theirs or not ours:
                raise GonadiaError(f"--class {text}: write it as THEIRS=OURS, such as 'round spermatid=RS'")
            pairs[theirs] = ours
    return pairs


def check_classes(given: Mapping[str, str], vocabularies: Sequence[Names]) -> None:
    for theirs, ours in given.items():
        if vocabularies and not any(names.meaning(theirs) for names in vocabularies):
            known = ", ".join(dict.fromkeys(name for names in vocabularies for name in names.known))
            raise GonadiaError(f"--class {theirs}={ours}: there is no class {ours}; choose from {known}")


def _plain(name: str) -> str:
    """Drop letter case, gaps and the word "stage". Dashes stay between numerals, as I-V is not IV."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    text = re.sub(r"^stages?(?=.)[\s_:-]*", "", text)
    text = re.sub(r"(\s+to\s+|[\s_\u2010-\u2015\u2212-]+)", "-", text)
    return text if re.fullmatch(r"[ivx\d-]+", text) else text.replace("-", "")


def _span(name: str) -> set[int]:
    ends = _plain(name).split("-")
    if len(ends) > 2 or not all(end and end in _ROMAN for end in ends):
        return set()
    return set(range(_ROMAN.index(ends[0]), _ROMAN.index(ends[-1]) + 1))
