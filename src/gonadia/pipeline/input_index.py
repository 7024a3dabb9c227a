"""Tell which stored input a file is, and give a new one a number and names of its own."""

from dataclasses import dataclass

from gonadia.images.sources import Source
from gonadia.paths import OVERLAYS, QUPATH
from gonadia.pipeline.output_names import SIDE_FILE, output_name
from gonadia.study.store import Input, Study


@dataclass(frozen=True)
class Names:
    id: int
    file: str  # in the tables
    name: str  # of its outputs


class InputIndex:
    """The inputs of one job as they stood when a batch of `sources` began."""

    def __init__(self, study: Study, job: str, sources: list[Source]) -> None:
        stored, given = study.inputs(), {source.path for source in sources}
        self._by_path = {(entry.path, entry.scene): entry for entry in stored if entry.job == job}
        self._elsewhere: dict[tuple[str, int], list[Input]] = {}
        for entry in self._by_path.values():
            if entry.path not in given:
                self._elsewhere.setdefault((entry.sha256, entry.scene), []).append(entry)
        self._given_files = {source.file for source in sources}
        self._files = {entry.file for entry in stored}
        # Users put files of their own beside the exports, and a new input must not take their names.
        on_disk = [*(study.folder / OVERLAYS).glob("*.jpg"), *(study.folder / QUPATH).glob("*.geojson")]
        stems = [*(entry.name for entry in stored), *(SIDE_FILE.sub("", path.stem) for path in on_disk)]
        self._names = {stem.casefold() for stem in stems}
        self._last_id = max((entry.id for entry in stored), default=0)

    def at(self, source: Source) -> Input | None:
        return self._by_path.get((source.path, source.scene))

    def earlier(self, source: Source, sha256: str) -> Input | None:
        """The input at its path, or else one of its content that was moved, copied or renamed."""
        if entry := self.at(source):
            return entry
        alike = self._elsewhere.get((sha256, source.scene), [])
        named = [entry for entry in alike if entry.file == source.file]
        gone = [entry for entry in alike if entry.file not in self._given_files and not entry.path.exists()]
        if entry := next(iter(named + gone), None):
            alike.remove(entry)
        return entry

    def names(self, source: Source, earlier: Input | None) -> Names:
        if earlier:
            return Names(earlier.id, earlier.file, earlier.name)
        self._last_id += 1
        self._files.add(file := source.named_apart(self._files))
        self._names.add((name := output_name(file, source.scene, self._names)).casefold())
        return Names(self._last_id, file, name)
