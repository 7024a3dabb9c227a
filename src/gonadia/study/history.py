"""The log of every change to something that a study had been told."""

import getpass
from datetime import UTC, datetime

from gonadia.study.database import Database, Row

_DONE = {
    "remove": "removed",
    "restore": "restored",
    "replace": "replaced",
    "accept": "accepted",
    "hold back": "held back again",
}


class History:
    """A study's log. Each change is logged under the name in `who`, with the reason in `why`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._before = db.execute("SELECT coalesce(max(id), 0) FROM history").fetchone()[0]
        self.who: str | None = None
        self.why = ""

    @property
    def name(self) -> str:
        return self.who or getpass.getuser()

    def log(self, subject: str, action: str, field: str = "", was: str = "", now: str = "") -> None:
        made, who = datetime.now(UTC).isoformat(timespec="seconds"), self.name
        change = {"subject": subject, "action": action, "field": field, "was": was, "now": now}
        self._db.put("history", change | {"made": made, "who": who, "why": self.why})

    def changed(self, subject: str, field: str, was: object, now: object) -> None:
        """Log a value that takes the place of another. A first value is no change."""
        if was and was != now:
            self.log(subject, "change", field, str(was), str(now or ""))

    def rows(self) -> list[Row]:
        return self._db.get("SELECT * FROM history ORDER BY id")

    def news(self) -> list[str]:
        """A sentence for each change since the study was opened."""
        rows = self._db.get("SELECT * FROM history WHERE id > ? ORDER BY id", self._before)
        return [_sentence(row) for row in rows]


def _sentence(row: Row) -> str:
    if row["action"] == "change":
        return f"{row['subject']}: {row['field']} was {row['was']}, and is now {row['now'] or 'none'}"
    about, kept_as = f" ({row['was']})" if row["was"] else "", row["now"]
    kept = f"; the earlier result is kept as {kept_as}" if kept_as else ""
    return f"{row['subject']}{about}: {_DONE[row['action']]}{kept}"
