"""A study's days as `days.csv` and `today.csv` will have them, with the smears behind each."""

from dataclasses import dataclass

import pandas as pd

from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.outputs.tables import day_rows, today_rows
from gonadia.sheets.scores import TRANSITION
from gonadia.study.store import Row, Study
from gonadia.web.session import StudySession

Day = tuple[str, str]  # an animal and a date


@dataclass(frozen=True)
class Days:
    table: pd.DataFrame
    fields: dict[Day, list[CorrectedSmear]]

    @classmethod
    def of(cls, session: StudySession, study: Study, animal: str | None = None) -> "Days":
        """Those of one animal, or of all."""
        samples = study.samples()
        fields: dict[Day, list[CorrectedSmear]] = {}
        for entry in session.entries.values():
            sample = samples.get(entry.id)
            if entry.is_day_of_cycle and sample and sample.date and animal in (None, sample.animal):
                state = session.state(entry)
                assert isinstance(state, CorrectedSmear)
                fields.setdefault((sample.animal, sample.date), []).append(state)
        calls = {state.entry.file: state.call for states in fields.values() for state in states}
        table = day_rows(study, list(session.entries.values()), calls)
        return cls(table if animal is None else table[table.animal == animal], fields)

    def rows(self) -> list[Row]:
        return self._with_fields(self.table)

    def stages(self) -> dict[int, str]:
        """By input, the stage of each smear's day, where all of the day's fields are pooled."""
        return {
            field.entry.id: day["stage"]
            for day in self.rows()
            if day["source"] == "images" and not day[TRANSITION]
            for field in day["fields"]
        }

    def today(self, study: Study) -> list[Row]:
        return self._with_fields(today_rows(study, self.table)) if len(self.table) else []

    def _with_fields(self, table: pd.DataFrame) -> list[Row]:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        return [
            row
            | {"fields": self.fields.get((row["animal"], row["date"]), [])}
            | {"flags": row["flags"].split(";") if row["flags"] else []}
            for row in rows
        ]
