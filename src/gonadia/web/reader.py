"""The person at the browser, and what they may see of a call."""

import hashlib
from dataclasses import dataclass

from fastapi import HTTPException

from gonadia.corrections.log import Correction
from gonadia.study.records import StageCall
from gonadia.study.store import Input, Row


def key_of(entry: Input) -> str:
    """An input's key in addresses and in blind mode. It gives away neither its name nor its order."""
    return hashlib.sha256(f"{entry.id}:{entry.name}".encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Reader:
    """A person, and whether they read blind. What blind mode hides is never sent to the browser."""

    who: str
    blind: bool

    def label(self, entry: Input) -> str:
        if not self.blind:
            return entry.file
        return f"{entry.noun.capitalize()} {key_of(entry)[:6].upper()}"

    def verdict(self, call: StageCall) -> Row:
        """The stage and its evidence, as this person may see them. A blind reader sees only their own."""
        if self.blind:
            stage = call.blind_readings.get(self.who)
            return {"call": stage, "reviewed": stage is not None}
        return {
            "call": call.stage,
            "reviewed": call.reviewed,
            "model": call.model_stage,
            "confidence": call.confidence,
            "flags": call.flags,
            "excluded": call.excluded,
        }

    def may_see(self, row: Correction) -> bool:
        """Of the audit trail, a blind reader sees only what they themselves recorded blind."""
        return not self.blind or (row.blind and row.who == self.who)

    def must_see(self) -> None:
        if self.blind:
            raise HTTPException(403, "This is hidden in blind mode.")
