"""Keep each input's own files in step with it when it is removed, restored or renamed."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from gonadia.paths import OVERLAYS, QUPATH, TABLES
from gonadia.study.store import Input, Study

# What an input's further outputs add to its name.
SIDE_FILE = re.compile(r"\.(cells|heat|marker\d+)$", re.IGNORECASE)


def owner_of(output: str) -> str | None:
    """The `name` of the input that an output shows, or None if it is about the whole study."""
    if output.startswith((f"{OVERLAYS}/", f"{QUPATH}/", f"{TABLES}/cells/")):
        return SIDE_FILE.sub("", PurePosixPath(output).stem)
    return None


def shelve_overlays(study: Study, entry: Input) -> None:
    """Keep a copy of an input's overlays in the database, from which `settle_files` writes them again."""
    stem = f"{OVERLAYS}/{entry.name}"
    with study.db.transaction():
        for output in study.outputs.written(starting=f"{stem}."):
            if owner_of(output) == entry.name and (path := study.folder / output).is_file():
                row = {"input": entry.id, "ending": output.removeprefix(stem), "content": path.read_bytes()}
                study.db.put("shelved", row)
        forget_drawings(study, entry)


def forget_drawings(study: Study, entry: Input) -> None:
    """Have a slide's exports and galleries made anew."""
    for table in ("published", "galleries"):
        study.db.execute(f"UPDATE {table} SET revision = '' WHERE input = ?", (entry.id,))


def renamed(entry: Input, file: str, name: str) -> Input:
    stem = f"{OVERLAYS}/{entry.name}"
    outputs = [f"{OVERLAYS}/{name}{output.removeprefix(stem)}" for output in entry.outputs if stem in output]
    return replace(entry, file=file, name=name, outputs=outputs)


def settle_files(study: Study) -> None:
    """Remove the files of inputs that are gone, and write the shelved overlays of those that are there."""
    names = dict(study.db.execute("SELECT id, name FROM inputs WHERE removal = ''"))
    owners = {None, *names.values()}
    for output in study.outputs.written():
        if owner_of(output) not in owners:
            study.outputs.remove(output)
    for number in {number for (number,) in study.db.execute("SELECT input FROM shelved")} & names.keys():
        for row in study.db.get("SELECT ending, content FROM shelved WHERE input = ?", number):
            with study.writing(f"{OVERLAYS}/{names[number]}{row['ending']}") as scratch:
                scratch.write_bytes(row["content"])
        study.db.execute("DELETE FROM shelved WHERE input = ?", (number,))
