"""Analyse the pictures of a plan, and store each result. One bad file never stops the others."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gonadia.corrections.log import last_id
from gonadia.corrections.table import unmatched_count
from gonadia.images.joined import channel_paths
from gonadia.images.sources import Source
from gonadia.parallel import ordered_map
from gonadia.pipeline.image_analyser import ImageAnalyser, Result
from gonadia.pipeline.input_index import InputIndex, Names
from gonadia.pipeline.job_setup import JobSetup
from gonadia.pipeline.planning import Plan, Tally, Task
from gonadia.pipeline.progress import Progress, check_stop
from gonadia.study.descriptions import Description, store_description, stored_descriptions
from gonadia.study.input_files import settle_files, shelve, shelve_overlays, unshelve
from gonadia.study.records import SlideInput, input_type
from gonadia.study.store import Input, Study

# Gives each task its outcome, and yields them in their order.
Analyser = Callable[[ImageAnalyser, Iterable[Task]], Iterator[Task]]

_MIN_CELLS, _CELLS_COMPARED = 8, 2000


def run_batch(
    study: Study,
    setup: JobSetup,
    plan: Plan,
    progress: Progress,
    tally: Tally,
    analyser: Analyser | None = None,
) -> None:
    """Store a result or a failure for each picture, and add it to `tally`."""
    settle_files(study)
    study.forget_failures(entry for entry, _ in plan.standing)
    batch, by_settings = _Batch(study, setup.name, progress, tally), defaultdict(list)
    progress.begin(setup.name, len(plan.failed) + len(plan.standing) + len(plan.due))
    for source, cause in plan.failed.items():
        batch.fail(source, cause)
    for entry, job in plan.standing:
        job.then(study, entry)
        tally.unchanged.append(entry.file)
        progress.unchanged(entry.file)
    earlier = [task.earlier or task.replaces for task in plan.due]
    if corrected := sum(isinstance(entry, SlideInput) and last_id(study, entry) > 0 for entry in earlier):
        progress.note(
            f"Slides with corrections that are analysed anew: {corrected:,}. "
            "A correction lapses if its tubule or cell is not found again."
        )
    for task in plan.due:
        by_settings[task.job.fingerprint].append(task)
    begin_run = partial(
        study.begin_run, setup.name, setup.model.card, bool(setup.settings.model), tally.skipped
    )
    if not plan.due:
        begin_run({})  # for the files that were skipped
    for tasks in by_settings.values():
        job = tasks[0].job
        run = begin_run(job.settings)
        for task in (analyser or partial(_analyse_here, at_once=job.at_once))(job.work, tasks):
            if isinstance(task.outcome, Result):
                batch.store(task, task.outcome, run)
            else:
                batch.fail(task.source, str(task.outcome))
            check_stop(progress)


def _analyse_here(work: ImageAnalyser, tasks: Iterable[Task], at_once: int) -> Iterator[Task]:
    return ordered_map(lambda task: replace(task, outcome=work(task.source)), tasks, at_once)


class _Batch:
    def __init__(self, study: Study, job: str, progress: Progress, tally: Tally) -> None:
        self._study, self._job, self._progress, self._tally = study, job, progress, tally
        self._index, self._descriptions = InputIndex(study), stored_descriptions(study)
        self._by_place = {
            (entry.path, entry.scene): entry
            for entry in study.all_inputs()
            if entry.job == job and not entry.removal
        }

    def fail(self, source: Source, cause: str) -> None:
        cause += "; its earlier result is kept" * ((source.path, source.scene) in self._by_place)
        self._study.fail(self._job, source, cause)
        self._tally.failed[source.file] = cause
        self._progress.failed(source.file, cause)

    def store(self, task: Task, result: Result, run: int) -> None:
        """The overlays are stored with the result and written afterwards, so a stop loses none."""
        study, source, task = self._study, task.source, self._with_saved_again(task, result)
        if task.earlier:
            names = Names(task.earlier.id, task.earlier.file, task.earlier.name)
        elif task.replaces:
            names = Names(self._index.next_id(), task.replaces.file, task.replaces.name)
        else:
            names = self._index.new(self._job, source)
        contents = {pattern.format(names.name): content for pattern, content in result.outputs.items()}
        entry = input_type(self._job)(
            **vars(result.facts),
            **asdict(names),
            job=self._job,
            path=source.path,
            scene=source.scene,
            channel_files=source.channel_files,
            sha256=task.sha256,
            pixels=task.pixels,
            written_on=task.written_on,
            fingerprint=task.job.fingerprint,
            run=run,
            outputs=list(contents),
        )
        if task.earlier and task.earlier.pixels == entry.pixels:
            entry = replace(entry, earlier_sha256=task.earlier.earlier_sha256)
        if isinstance(entry, SlideInput):
            entry = replace(entry, stage_classifier=task.job.work.model.classifier.model_dump())
            same = entry.sha256, entry.fingerprint  # the same analysis, made again for a lost overlay
            if (
                isinstance(task.earlier, SlideInput)
                and (task.earlier.sha256, task.earlier.fingerprint) == same
            ):
                entry = replace(entry, accepted_by=task.earlier.accepted_by)
        outdated = [*filter(None, [task.replaces]), *self._joined_into(source)]
        for old in outdated:
            shelve_overlays(study, old)
        earlier = {output for old in [*outdated, task.earlier] if old for output in old.outputs}
        for output in earlier - contents.keys():
            study.outputs.remove(output)
        lost_before = unmatched_count(study, task.earlier) if task.earlier else 0
        with study.db.transaction():
            if task.replaces:
                study.set_markers(entry, study.fitted_markers(self._job)[task.replaces.id])
            for old in outdated:
                study.update(aside := self._index.set_aside(old))
                study.history.log(
                    old.file, "replace", was=str(self._descriptions.get(old.id, "")), now=aside.file
                )
            if task.earlier:
                study.history.changed(entry.file, "checksum", task.earlier.sha256[:8], entry.sha256[:8])
            study.save(entry, result.calls, result.cells, result.preview)
            store_description(study, entry.id, task.description)
            shelve(study, entry, contents)
            task.job.then(study, entry)
        unshelve(study, entry)
        if task.earlier and (lost := unmatched_count(study, entry) - lost_before) > 0:
            self._tally.notes.append(
                f"{entry.file}: the new analysis has no object for {lost:,} of its corrections. "
                "The audit trail keeps them as unmatched."
            )
        self._tally.analysed.append(entry.file)
        if task.earlier or task.replaces:
            self._tally.replaced.append(entry.file)
        self._progress.finished(entry.file, result.summary)

    def _with_saved_again(self, task: Task, result: Result) -> Task:
        """A file that was only saved again, or retouched, stays the same input, with its corrections."""
        old = task.replaces or task.follows
        if not old or (old.width, old.height) != (result.facts.width, result.facts.height):
            return task
        places = ["x_px", "y_px"]
        then, now = self._study.cells(old, places), pd.read_parquet(io.BytesIO(result.cells), columns=places)
        if not _are_same_cells(then.to_numpy(float), now.to_numpy(float)):
            return task
        before, told = self._descriptions.get(old.id, Description()), task.description
        kept = told if task.replaces else Description(before.values | told.values, before.said | told.said)
        if task.source.file in self._tally.files_without_row and kept.animal:
            self._tally.files_without_row.remove(task.source.file)
        return replace(task, earlier=old, replaces=None, description=kept)

    def _joined_into(self, source: Source) -> list[Input]:
        """The inputs whose files are now further channels of `source`, or its merged picture."""
        paths = {*channel_paths(source.path, source.channel_files), *source.merged_files} - {source.path}
        return [old for path in sorted(paths) if (old := self._by_place.pop((path, source.scene), None))]


def _are_same_cells(then_px: np.ndarray, now_px: np.ndarray) -> bool:
    """Both ways round, since dust on the lens is in two pictures that are otherwise unlike."""
    has_enough = min(len(then_px), len(now_px)) >= _MIN_CELLS
    return has_enough and _are_among(then_px, now_px) and _are_among(now_px, then_px)


def _are_among(cells_px: np.ndarray, others_px: np.ndarray) -> bool:
    """In another picture, the nearest cell is about as far away as its cells are from each other."""
    others, step = KDTree(others_px), 1 + min(len(cells_px), len(others_px)) // _CELLS_COMPARED
    spacing = np.median(others.query(others_px[::step], 2)[0][:, 1])
    return bool(np.median(others.query(cells_px[::step])[0]) < 0.15 * spacing)
