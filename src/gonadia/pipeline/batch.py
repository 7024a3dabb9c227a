"""Find the images that a command must analyse, and store each result. A bad file never stops the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gonadia.corrections.findings import take_over_findings
from gonadia.corrections.log import last_id
from gonadia.corrections.table import unmatched_count
from gonadia.errors import RELINKING, GonadiaError, InputError, cause_of
from gonadia.images.sources import Source, content_hash, pixel_hash
from gonadia.models.device import parse_device
from gonadia.models.network import on_device
from gonadia.options import cores_for
from gonadia.parallel import ordered_map
from gonadia.pipeline.analysis import Result, analyse
from gonadia.pipeline.job import Job
from gonadia.pipeline.markers import apply_markers
from gonadia.pipeline.progress import Progress, Stop, check_stop, on_tile
from gonadia.sheets.samples import read_pixel_size
from gonadia.study.identity.describing import Describing
from gonadia.study.identity.naming import Names
from gonadia.study.identity.picture import Picture, store_description
from gonadia.study.identity.recognition import (
    as_whole_images,
    has_channels_of,
    outdated_by,
    recognise,
    recognise_saved_again,
)
from gonadia.study.identity.told import Told, remember_unmatched
from gonadia.study.input_files import lacks_overlay, settle_files, shelve, unshelve
from gonadia.study.method import Method, methods
from gonadia.study.records import Input, SlideInput, input_type
from gonadia.study.store import Study
from gonadia.testis.markers import located

if TYPE_CHECKING:
    from gonadia.pipeline.cluster import Cluster


@dataclass(kw_only=True)
class Outcome:
    """What a call did with each file, by its name in the tables, and the `tables` of the whole study."""

    folder: Path
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by name
    analysed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # with the cause
    removed: list[str] = field(default_factory=list)  # left out, since they were removed from the study
    replaced: list[str] = field(default_factory=list)  # analysed, in place of an earlier result
    copies: dict[str, str] = field(default_factory=dict)  # each with the input that it is a copy of
    files_without_row: list[str] = field(default_factory=list)  # that neither the sheet nor the pattern fits
    joined: list[str] = field(default_factory=list)  # a line for each image that is in a file per channel
    notes: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)  # a sentence for each row that it added to the history
    rows_without_file: list[str] = field(default_factory=list)  # of the sample sheet
    sheet_reading: list[str] = field(default_factory=list)  # lines that say how its sheets were understood
    scores_read: int = 0  # places for a score by eye in this call's sheet
    scores_replaced: int = 0  # earlier scores by eye that this call changed or removed
    stopped: bool = False  # by its `Progress`, before it had analysed everything


@dataclass
class Batch:
    """One job's work on a study, on this computer or on the cluster of `scheduler`."""

    study: Study
    job: Job
    outcome: Outcome
    workers: int | None
    scheduler: str | None
    device: str
    progress: Progress

    def add(self, told: Told) -> None:
        """Add the pictures of a command. Nothing is stored if what is `told` is refused."""
        study, job, outcome = self.study, self.job, self.outcome
        with self._running() as cluster:
            pictures, failed = self._read(told.pictures)
            with study.db.transaction():
                pictures = recognise(study, job.name, pictures, outcome.copies)
                outcome.notes.extend(_warnings(pictures))
                Describing(study, outcome.notes).finish(replace(told, pictures=pictures))
                outcome.removed.extend(own.file for own in pictures if own.entry and own.entry.removal)
                pictures = [own for own in pictures if not (own.entry and own.entry.removal)]
                outcome.files_without_row.extend(own.file for own in pictures if not own.description.animal)
                wanted = self._methods(pictures, told)
                job.store(study)
                remember_unmatched(study, job.name, told)
            settle_files(study)
            standing = self._standing(wanted)
            study.forget_failures(standing.values())
            self.progress.begin(job.name, len(pictures) + len(failed))
            for source, cause in failed.items():
                self._fail(source, cause)
            for entry in standing.values():
                apply_markers(study, entry, job.options.markers)
                outcome.unchanged.append(entry.file)
                self.progress.unchanged(entry.file)
            self._analyse({own: method for own, method in wanted.items() if own not in standing}, cluster)

    def redo(self) -> None:
        """Analyse again the job's inputs whose results cannot be compared with those of a new image."""
        study, job, used = self.study, self.job, methods(self.study)
        with self._running() as cluster:
            due = {}
            for entry in (entry for entry in study.inputs() if entry.job == job.name):
                check_stop(self.progress)
                before = used[entry.run]
                if before.shared == job.method:
                    self.outcome.unchanged.append(entry.file)
                elif entry.is_intact():
                    due[Picture.of(entry)] = (
                        replace(job.method, **before.settings) if job.protocol else job.method
                    )
                else:
                    cause = f"the picture is no longer at {entry.path}" + RELINKING + ". Its result is kept"
                    self.outcome.failed[entry.file] = cause
                    self.progress.failed(entry.file, cause)
            with study.db.transaction():
                job.store(study)
            settle_files(study)
            self.progress.begin(job.name, len(due))
            self._analyse(due, cluster)

    @contextmanager
    def _running(self) -> Iterator["Cluster | None"]:
        """Connect to the cluster, or else put the model on this computer's device. A stop ends the block."""
        parse_device(self.device)
        cores_for(self.workers)  # both refuse a wrong value, before anything is stored
        try:
            if self.scheduler is None:
                model = self.job.model
                self.job.model = replace(model, networks=on_device(model.networks, self.device))
                yield None
            elif not find_spec("distributed"):
                raise GonadiaError("--scheduler needs dask; install it with: pip install 'gonadia[cluster]'")
            else:
                from gonadia.pipeline.cluster import connected

                with connected(self.scheduler, self.device, self.workers, self.progress.note) as cluster:
                    yield cluster
        except Stop:
            self.outcome.stopped = True

    def _read(self, pictures: Sequence[Picture]) -> tuple[list[Picture], dict[Source, str]]:
        """Hash each file and read its header. Returns the pictures, and why the others failed."""
        job, digest, failed = self.job, lru_cache(1)(content_hash), {}  # a file's scenes follow each other
        if job.options.join is None and "join" not in job.options.reset:
            pictures = as_whole_images(self.study, job.name, pictures)
        stored = (own for own in self.study.of_job(job.name) if own.pixels != own.sha256)
        known = {(own.sha256, own.scene, *dict(own.channel_files)): own.pixels for own in stored}
        for done, picture in enumerate(pictures, 1):
            check_stop(self.progress)
            source = picture.source
            try:
                with source.open(not job.is_fluorescent) as image:
                    located(image, job.options.markers)
                    picture.sha256, picture.info = digest(source.path, source.channel_files), image.info
                    pixels = known.get((picture.sha256, source.scene, *dict(source.channel_files)))
                    picture.pixels = pixels or pixel_hash(image) or picture.sha256
                picture.written_on = date.fromtimestamp(source.path.stat().st_mtime).isoformat()
            except Exception as error:  # image decoders raise every kind
                failed[source] = cause_of(error)
            self.progress.tiles("checking files", done, len(pictures))
        return [picture for picture in pictures if picture.source not in failed], failed

    def _methods(self, pictures: Sequence[Picture], told: Told) -> dict[Picture, Method]:
        wanted, used = dict.fromkeys(pictures, self.job.method), methods(self.study)
        for picture in pictures:
            if self.job.protocol and picture.info:
                said = told.sheet.by_animal.get(picture.description.animal, {}) | picture.said
                before = used[picture.earlier.run] if picture.earlier else None
                wanted[picture] = self.job.method_for(
                    picture.info, before, read_pixel_size(picture.file, said)
                )
        return wanted

    def _standing(self, wanted: Mapping[Picture, Method]) -> dict[Picture, Input]:
        """The pictures whose results stand. A result stands until the lab chooses another method.

        A lost overlay is worth an analysis only if that gives the same calls.
        """
        used, standing = methods(self.study), {}
        of_lab = {run["id"] for run in self.study.runs() if run["is_lab_model"] or self.job.settings.model}
        for picture, method in wanted.items():
            if (entry := picture.entry) and not (
                method.has_chosen_otherwise(used[entry.run], entry.run in of_lab)
                or not has_channels_of(entry, picture.source)
                or (method == used[entry.run] and lacks_overlay(self.study, entry))
            ):
                standing[picture] = entry
        return standing

    def _analyse(self, due: Mapping[Picture, Method], cluster: "Cluster | None") -> None:
        study, job, names = self.study, self.job, Names(self.study)
        if corrected := sum(
            isinstance(own.earlier, SlideInput) and last_id(study, own.earlier) > 0 for own in due
        ):
            self.progress.note(
                f"Slides with corrections that are analysed anew: {corrected:,}. "
                "A correction lapses if its tubule or cell is not found again."
            )
        # A command that analyses nothing has a run too, for its method and for the files that it skipped.
        about = job.name, job.model.card, bool(job.settings.model), self.outcome.skipped
        runs = {
            own: study.begin_run(*about, own.settings) for own in dict.fromkeys(due.values()) or [job.method]
        }
        cores, told_of_tile = cores_for(self.workers), partial(on_tile, self.progress)

        def analyse_here(picture: Picture) -> Result | InputError:
            return analyse(picture.source, job.model, job.protocol, due[picture], cores, told_of_tile)

        at_once = 1 if job.protocol else max(1, min(cores, len(due)))  # a slide uses all cores by itself
        results = cluster.analyse(job, due) if cluster else ordered_map(analyse_here, due, at_once)
        for (picture, method), result in zip(due.items(), results, strict=True):
            if isinstance(result, Result):
                self._store(picture, result, names, runs[method], method)
            else:
                self._fail(picture.source, str(result))
            check_stop(self.progress)

    def _fail(self, source: Source, cause: str) -> None:
        kept = (own for own in self.study.of_job(self.job.name) if not own.removal)
        if any((own.path, own.scene) == (source.path, source.scene) for own in kept):
            cause += "; its earlier result is kept"
        self.study.fail(self.job.name, source, cause)
        self.outcome.failed[source.file] = cause
        self.progress.failed(source.file, cause)

    def _store(self, picture: Picture, result: Result, names: Names, run: int, method: Method) -> None:
        """The overlays are stored with the result and written afterwards, so a stop loses none."""
        study, job, outcome, source = self.study, self.job, self.outcome, picture.source
        recognise_saved_again(study, picture, result.facts, result.cells)
        if picture.description.animal and source.file in outcome.files_without_row:
            outcome.files_without_row.remove(source.file)
        entry = input_type(job.name)(
            **vars(result.facts),
            **names.of(job.name, picture),
            job=job.name,
            path=source.path,
            scene=source.scene,
            channel_files=source.channel_files,
            sha256=picture.sha256,
            pixels=picture.pixels,
            written_on=picture.written_on,
            fingerprint=method.fingerprint,
            run=run,
        )
        if before := picture.entry:
            entry = replace(entry, earlier_sha256=before.found_at(entry.path, entry.sha256).earlier_sha256)
        if isinstance(before, SlideInput) and isinstance(entry, SlideInput):
            is_same = (before.sha256, before.fingerprint) == (entry.sha256, entry.fingerprint)
            entry = replace(entry, accepted_by=before.accepted_by if is_same else "")
        unmatched = unmatched_count(study, before) if before else 0
        with study.db.transaction():
            if before:
                study.history.changed(entry.file, "checksum", before.sha256[:8], entry.sha256[:8])
            elif picture.earlier:
                study.set_markers(entry, study.fitted_markers(job.name)[picture.earlier.id])
            for outdated in outdated_by(study, job.name, picture):
                names.set_aside(outdated)
            study.save(entry, result.calls, result.cells, result.preview)
            store_description(study, entry.id, picture.description)
            shelve(study, entry, result.overlays)
            apply_markers(study, entry, job.options.markers)
            if isinstance(entry, SlideInput) and not before:
                take_over_findings(study, entry)
        unshelve(study, entry)
        if before and (lapsed := unmatched_count(study, entry) - unmatched) > 0:
            outcome.notes.append(
                f"{entry.file}: the new analysis has no object for {lapsed:,} of its corrections. "
                "The audit trail keeps them as unmatched."
            )
        outcome.analysed.append(entry.file)
        if picture.earlier:
            outcome.replaced.append(entry.file)
        self.progress.finished(entry.file, result.summary)


def _warnings(pictures: Sequence[Picture]) -> list[str]:
    """A line for each warning of the readers, since the files of one microscope all have the same."""
    files = defaultdict(list)
    for picture in pictures:
        if picture.info and picture.info.warning:
            files[picture.info.warning].append(picture.source.file)
    return [
        f"Warning: {first}{f' and {len(others)} more' * bool(others)}: {warning}."
        for warning, (first, *others) in files.items()
    ]
