"""Analyse the new and changed inputs of a call. One bad file never stops the others."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from gonadia import __version__
from gonadia.errors import InputError, cause_of
from gonadia.images.base import Image
from gonadia.images.files import open_image
from gonadia.models.card import Card
from gonadia.parallel import ordered_map
from gonadia.study.discovery import SIDE_FILE, Found, Source, content_hash, output_name
from gonadia.study.folder import OVERLAYS, QUPATH
from gonadia.study.store import CallTable, Input, Row, Study


class Progress:
    """Told how a batch goes. This one says nothing; subclass it to show something."""

    def begin(self, job: str, inputs: int) -> None: ...

    def tiles(self, step: str, done: int, total: int) -> None: ...

    def finished(self, file: str, summary: str) -> None: ...

    def failed(self, file: str, cause: str) -> None: ...


@dataclass(frozen=True)
class Result:
    """All that one input gave. `outputs` maps a path, with `{}` for the input's name, to its writer."""

    summary: str
    facts: Row
    calls: list[Row]
    cells: pd.DataFrame
    preview: bytes
    outputs: dict[str, Callable[[Path], object]]


@dataclass(frozen=True)
class Job:
    name: str
    table: CallTable
    card: Card
    settings: Row
    analyse: Callable[[Image], Result]
    at_once: int = 1  # inputs analysed side by side
    white_background: bool = True
    check: Callable[[Image], object] = lambda _: None  # raises for an input that the call does not fit
    then: Callable[[Study, Input], None] = lambda *_: None  # for each input that is done, changed or not

    @property
    def recipe(self) -> str:
        parts = [__version__, self.card.sha256, self.card.um_per_px, self.settings]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Tally:
    """What became of each file, by its name in the tables. `failed` gives the cause."""

    analysed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


def run_batch(study: Study, job: Job, found: Found, progress: Progress, tally: Tally) -> None:
    """Store a result or a failure for each source, and add it to `tally`."""
    run = study.begin_run(job.name, job.settings, job.card, found.skipped)
    stored = study.inputs()
    by_path = {(entry.path, entry.scene): entry for entry in stored if entry.job == job.name}
    given = {source.path for source in found.sources}
    # The same name and content at another path is the same image, moved.
    elsewhere = {(entry.file, entry.sha256): entry for entry in by_path.values() if entry.path not in given}
    files = {entry.file for entry in stored}
    names = {entry.name.casefold() for entry in stored} | _stems_on_disk(study.folder)
    last_id = max((entry.id for entry in stored), default=0)

    def work(source: Source) -> tuple[Input | None, str, Result | None] | Exception:
        try:
            with open_image(source.path, job.white_background, source.scene) as image:
                job.check(image)
                digest = content_hash(source.path)
                earlier = by_path.get((source.path, source.scene)) or elsewhere.get((source.file, digest))
                if earlier and _is_current(earlier, digest, job, study.folder):
                    return earlier, digest, None
                return earlier, digest, job.analyse(image)
        except Exception as error:  # image decoders raise every kind
            return InputError(cause_of(error))

    tally.skipped.extend(found.skipped)
    sources = [scene for source in found.sources for scene in source.scenes()]
    progress.begin(job.name, len(sources))
    for source, outcome in zip(sources, ordered_map(work, sources, job.at_once), strict=True):
        if isinstance(outcome, Exception):
            cause = str(outcome) + "; its earlier result is kept" * ((source.path, source.scene) in by_path)
            study.fail(job.name, source, cause)
            tally.failed[source.file] = cause
            progress.failed(source.file, cause)
            continue
        earlier, digest, result = outcome
        if earlier:
            number, file, name = earlier.id, earlier.file, earlier.name
        else:
            number = last_id = last_id + 1
            files.add(file := source.named_apart(files))
            names.add((name := output_name(file, source.scene, names)).casefold())
        if result:
            outputs = [pattern.format(name) for pattern in result.outputs]
            entry = Input(
                number,
                job.name,
                source.path,
                source.scene,
                file,
                name,
                digest,
                job.recipe,
                run,
                result.facts,
                outputs,
            )
            _store(study, job, entry, result, earlier)
            job.then(study, entry)
            tally.analysed.append(file)
        elif earlier:
            study.confirm(earlier, source.path)
            job.then(study, replace(earlier, path=source.path))
            tally.unchanged.append(file)
        progress.finished(file, result.summary if result else "unchanged")


def _is_current(entry: Input, digest: str, job: Job, folder: Path) -> bool:
    same = (entry.sha256, entry.recipe) == (digest, job.recipe)
    return same and all((folder / output).exists() for output in entry.outputs)


def _stems_on_disk(folder: Path) -> set[str]:
    """Users put files of their own beside the exports, and a new input must not take their names."""
    paths = [*(folder / OVERLAYS).glob("*.jpg"), *(folder / QUPATH).glob("*.geojson")]
    return {SIDE_FILE.sub("", path.stem).casefold() for path in paths}


def _store(study: Study, job: Job, entry: Input, result: Result, earlier: Input | None) -> None:
    """Old files go first and new ones come last, so after a crash a missing file marks the work to redo."""
    for output in earlier.outputs if earlier else []:
        study.outputs.remove(output)
    study.save(entry, job.table, result.calls, result.cells, result.preview)
    for output, write in zip(entry.outputs, result.outputs.values(), strict=True):
        with study.writing(output) as scratch:
            write(scratch)
