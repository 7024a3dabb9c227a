"""Give each input a number, a name in the tables and a stem for its files, which no other input has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import PurePosixPath

from gonadia.images.sources import Source, numbered
from gonadia.paths import OVERLAYS, QUPATH, legal_name
from gonadia.study.identity.picture import Description, Picture, stored_descriptions
from gonadia.study.input_files import SIDE_FILE, shelve_overlays
from gonadia.study.records import REPLACED
from gonadia.study.store import Input, Row, Study

# What the tables add to a path: a scene, and then the number of a later or a replaced picture at that path.
_ADDITIONS = re.compile(r"(#\d+)?( \((replaced)? ?\d*\))?$")


class Names:
    """Hands out the names that are free in a study. Those of the inputs in `freed` count as free."""

    def __init__(self, study: Study, freed: Sequence[Input] = ()) -> None:
        self._study, stored = study, study.all_inputs()
        self._files = {entry.file for entry in stored} - {entry.file for entry in freed}
        self._at_place = {(entry.job, entry.path, entry.scene): entry.file for entry in stored}
        # Users put files of their own beside the exports, and a new input must not take their names.
        on_disk = [*(study.folder / OVERLAYS).glob("*.jpg"), *(study.folder / QUPATH).glob("*.geojson")]
        stems = [*(entry.name for entry in stored), *(SIDE_FILE.sub("", path.stem) for path in on_disk)]
        self._stems = {stem.casefold() for stem in stems} - {entry.name.casefold() for entry in freed}
        self._numbers = count(1 + max((entry.id for entry in stored), default=0))

    def of(self, job: str, picture: Picture) -> Row:
        """The `id`, `file` and `name` of its input. A later picture at one path is `IMG_0001.jpg (2)`."""
        source, number = picture.source, picture.entry.id if picture.entry else next(self._numbers)
        if picture.earlier:
            return {"id": number, "file": picture.earlier.file, "name": picture.earlier.name}
        if other := self._at_place.get((job, source.path, source.scene)):
            plain = replace(source, parts=_ADDITIONS.sub("", other).count("/") + 1).file
            return {"id": number} | self._take(chain([plain], (f"{plain} ({n})" for n in count(2))), source)
        return {"id": number} | self.take(source)

    def take(self, source: Source) -> Row:
        """A `file` and a `name` from the end of its path."""
        return self._take([source.named_apart(self._files)], source)

    def set_aside(self, entry: Input) -> None:
        """Store an input as replaced. It leaves its names to its successor."""
        files = (f"{entry.file} (replaced{f' {n}' * (n > 1)})" for n in count(1))
        aside = replace(entry, removal=REPLACED, **self._take(files, entry.source))
        shelve_overlays(self._study, entry)
        self._study.update(aside)
        description = stored_descriptions(self._study).get(entry.id, Description())
        self._study.history.log(entry.file, "replace", was=str(description), now=aside.file)

    def _take(self, files: Iterable[str], source: Source) -> Row:
        file = next(file for file in files if file not in self._files)
        path = PurePosixPath(_ADDITIONS.sub("", file))
        stem = legal_name("__".join([*path.parent.parts, path.stem]))
        stem += f"-scene{source.scene}" if source.scene else ""
        stem += "_" if SIDE_FILE.search(stem) else ""
        name = next(name for name in numbered(stem) if name.casefold() not in self._stems)
        self._files.add(file)
        self._stems.add(name.casefold())
        return {"file": file, "name": name}


def is_named_after(entry: Input, source: Source) -> bool:
    """Whether an input's name in the tables is still the end of its file's path."""
    whole = "/" + Source(source.path, len(source.path.parts)).file
    return whole.endswith((f"/{entry.file}", f"/{_ADDITIONS.sub('', entry.file)}"))
