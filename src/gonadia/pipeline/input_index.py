"""Give each input a number, a name in the tables and a stem for its files, all its own."""

from dataclasses import dataclass, replace
from itertools import chain, count

from gonadia.images.sources import Source
from gonadia.paths import OVERLAYS, QUPATH
from gonadia.pipeline.output_names import output_name
from gonadia.study.input_files import SIDE_FILE, renamed
from gonadia.study.input_names import ADDITIONS
from gonadia.study.records import REPLACED
from gonadia.study.store import Input, Study


@dataclass(frozen=True)
class Names:
    id: int
    file: str  # in the tables
    name: str  # of its outputs


class InputIndex:
    """The numbers and names that a study's inputs have taken."""

    def __init__(self, study: Study) -> None:
        stored = study.all_inputs()
        self._files = {entry.file for entry in stored}
        self._at_place = {(entry.job, entry.path, entry.scene): entry.file for entry in stored}
        # Users put files of their own beside the exports, and a new input must not take their names.
        on_disk = [*(study.folder / OVERLAYS).glob("*.jpg"), *(study.folder / QUPATH).glob("*.geojson")]
        stems = [*(entry.name for entry in stored), *(SIDE_FILE.sub("", path.stem) for path in on_disk)]
        self._names = {stem.casefold() for stem in stems}
        self._last_id = max((entry.id for entry in stored), default=0)

    def new(self, job: str, source: Source) -> Names:
        """A later picture at the path of another is `IMG_0001.jpg (2)`, and so on."""
        if earlier := self._at_place.get((job, source.path, source.scene)):
            parts = ADDITIONS.sub("", earlier).count("/") + 1
            plain = replace(source, parts=parts).file
            file = next(
                name
                for name in chain([plain], (f"{plain} ({n})" for n in count(2)))
                if name not in self._files
            )
        else:
            file = source.named_apart(self._files)
        return Names(self.next_id(), file, self._take(file, source.scene))

    def next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def rename(self, moved: list[tuple[Input, Source]]) -> list[Input]:
        """The inputs under the names of their files now. They may swap names."""
        for entry, source in moved:
            self._files.discard(entry.file)
            self._names.discard(entry.name.casefold())
            self._at_place[entry.job, source.path, source.scene] = source.file
        entries = []
        for entry, source in moved:
            file = source.named_apart(self._files)
            entries.append(renamed(entry, file, self._take(file, source.scene)))
        return entries

    def set_aside(self, entry: Input) -> Input:
        """The input as a replaced one, which leaves its names to its successor."""
        files = (f"{entry.file} (replaced{f' {n}' * (n > 1)})" for n in count(1))
        file = next(file for file in files if file not in self._files)
        return replace(renamed(entry, file, self._take(file, entry.scene)), removal=REPLACED)

    def _take(self, file: str, scene: int) -> str:
        self._files.add(file)
        self._names.add((name := output_name(ADDITIONS.sub("", file), scene, self._names)).casefold())
        return name


def is_named_after(entry: Input, source: Source) -> bool:
    """Whether an input's name in the tables is still the end of its file's path."""
    whole = "/" + Source(source.path, len(source.path.parts)).file
    plain = ADDITIONS.sub("", entry.file)
    return whole.endswith((f"/{entry.file}", f"/{plain}"))
