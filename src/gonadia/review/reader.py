"""The person at the browser, and what they may see of a call."""

from dataclasses import dataclass

from gonadia.errors import GonadiaError
from gonadia.review.session import key_of
from gonadia.study.store import Input, Row


class Hidden(GonadiaError):
    """Blind mode does not show this."""


@dataclass(frozen=True)
class Reader:
    """What blind mode hides is never sent to the browser."""

    who: str
    blind: bool

    def label(self, entry: Input) -> str:
        if not self.blind:
            return entry.file
        return f"{'Smear' if entry.job == 'smear' else 'Slide'} {key_of(entry)[:6].upper()}"

    def verdict(self, call: Row) -> Row:
        """A blind reader sees their own blind reading, and no other."""
        if self.blind:
            own = call["readings"].get(self.who, {})
            stage = own["stage"] if own.get("blind") else None
            return {"call": stage, "reviewed": stage is not None}
        return {
            "call": call["stage"],
            "reviewed": call["reviewed"],
            "model": call["model_stage"],
            "confidence": max(call["probabilities"].values(), default=None),
            "flags": call["flags"],
            "excluded": bool(call.get("excluded")),
        }

    def must_see(self) -> None:
        if self.blind:
            raise Hidden("This is hidden in blind mode.")
