"""Keep each input's own files in step with it when it is analysed, removed, restored or renamed.

An overlay cannot be drawn again without a new analysis. So whenever it is not in its place, it is on the
shelf: in the table `shelved`.
"""

import re
from collections.abc import Mapping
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


def overlays_of(study: Study, entry: Input) -> dict[str, str]:
    """The overlays that were written for an input, by the end of their names, such as `.heat.jpg`."""
    stem = f"{OVERLAYS}/{entry.name}"
    own = (output for output in study.outputs.written(f"{stem}.") if owner_of(output) == entry.name)
    return {output.removeprefix(stem): output for output in own}


def lacks_overlay(study: Study, entry: Input) -> bool:
    """Whether an overlay that only an analysis can draw has been deleted."""
    if study.db.get("SELECT 1 FROM shelved WHERE input = ?", entry.id):  # as while its animal is removed
        return False
    drawn = {ending for ending in overlays_of(study, entry) if not ending.startswith(".marker")}
    return not all(
        (study.folder / OVERLAYS / f"{entry.name}{ending}").exists() for ending in {".jpg", *drawn}
    )


def shelve(study: Study, entry: Input, overlays: Mapping[str, bytes]) -> None:
    with study.db.transaction():
        for ending, content in overlays.items():
            study.db.put("shelved", {"input": entry.id, "ending": ending, "content": content})


def shelve_overlays(study: Study, entry: Input) -> None:
    """Shelve those that are on the disk, before the input leaves the results or its name."""
    paths = {ending: study.folder / output for ending, output in overlays_of(study, entry).items()}
    shelve(study, entry, {ending: path.read_bytes() for ending, path in paths.items() if path.is_file()})
    forget_drawings(study, entry)


def unshelve(study: Study, entry: Input) -> None:
    """Write an input's shelved overlays in place of all that have its name."""
    shelved = dict(study.db.execute("SELECT ending, content FROM shelved WHERE input = ?", (entry.id,)))
    for ending, output in overlays_of(study, entry).items():
        if ending not in shelved:
            study.outputs.remove(output)
    for ending, content in shelved.items():
        with study.writing(f"{OVERLAYS}/{entry.name}{ending}") as scratch:
            scratch.write_bytes(content)
    if entry.name not in map(owner_of, study.outputs.in_use):
        study.db.execute("DELETE FROM shelved WHERE input = ?", (entry.id,))


def forget_drawings(study: Study, entry: Input) -> None:
    """Have a slide's exports and galleries made anew."""
    for table in ("published", "galleries"):
        study.db.execute(f"UPDATE {table} SET revision = '' WHERE input = ?", (entry.id,))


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
