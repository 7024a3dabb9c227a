"""Keep each input's own files in step with it when it is removed, restored or renamed."""

import re
from collections.abc import Mapping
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


def shelve(study: Study, entry: Input, overlays: Mapping[str, bytes]) -> None:
    """Store an input's overlays, by their paths, until `unshelve` writes them. So no stop can lose them."""
    with study.db.transaction():
        for output, content in overlays.items():
            ending = output.removeprefix(f"{OVERLAYS}/{entry.name}")
            study.db.put("shelved", {"input": entry.id, "ending": ending, "content": content})


def shelve_overlays(study: Study, entry: Input) -> None:
    """Shelve those that are on the disk, before the input leaves the results or its name."""
    own = [
        name for name in study.outputs.written(f"{OVERLAYS}/{entry.name}.") if owner_of(name) == entry.name
    ]
    paths = {name: study.folder / name for name in own}
    shelve(study, entry, {name: path.read_bytes() for name, path in paths.items() if path.is_file()})
    forget_drawings(study, entry)


def unshelve(study: Study, entry: Input) -> None:
    for row in study.db.get("SELECT ending, content FROM shelved WHERE input = ?", entry.id):
        with study.writing(f"{OVERLAYS}/{entry.name}{row['ending']}") as scratch:
            scratch.write_bytes(row["content"])
    study.db.execute("DELETE FROM shelved WHERE input = ?", (entry.id,))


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
    entries, outputs = study.inputs(), study.outputs.written()
    gone = set(map(owner_of, outputs)) - {None, *(entry.name for entry in entries)}
    for entry in (entry for entry in study.inputs(removed=True) if entry.name in gone):
        shelve_overlays(study, entry)
    for output in (output for output in outputs if owner_of(output) in gone):
        study.outputs.remove(output)
    shelved = {number for (number,) in study.db.execute("SELECT DISTINCT input FROM shelved")}
    for entry in (entry for entry in entries if entry.id in shelved):
        unshelve(study, entry)
