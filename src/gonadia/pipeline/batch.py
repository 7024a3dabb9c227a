"""Analyse the new and changed inputs of a call. One bad file never stops the others."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial

from gonadia.errors import InputError, cause_of
from gonadia.images.sources import Found, Source, content_hash
from gonadia.parallel import ordered_map
from gonadia.pipeline.image_analyser import ImageAnalyser, Job, Result
from gonadia.pipeline.input_index import InputIndex
from gonadia.study.records import input_type
from gonadia.study.store import Input, Study


class Progress:
    """Told how a batch goes. This one says nothing; subclass it to show something."""

    def begin(self, job: str, inputs: int) -> None: ...

    def tiles(self, step: str, done: int, total: int) -> None: ...

    def finished(self, file: str, summary: str) -> None: ...

    def failed(self, file: str, cause: str) -> None: ...

    def note(self, text: str) -> None: ...


@dataclass(frozen=True)
class Tally:
    """What became of each file, by its name in the tables. `failed` gives the cause."""

    analysed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    joined: list[str] = field(default_factory=list)  # a line for each image that is in a file per channel


@dataclass(frozen=True)
class Task:
    """One source on its way. If it is not `is_due` and has no `outcome`, its stored result stands."""

    source: Source
    sha256: str = ""
    earlier: Input | None = None
    is_due: bool = False
    outcome: Result | InputError | None = None


# Gives each task that is due its outcome, and yields all tasks in their order.
Analyser = Callable[[ImageAnalyser, Iterable[Task]], Iterator[Task]]


def run_batch(
    study: Study, job: Job, found: Found, progress: Progress, tally: Tally, analyser: Analyser | None = None
) -> None:
    """Store a result or a failure for each source, and add it to `tally`."""
    run = study.begin_run(job.name, job.settings, job.work.model.card, found.skipped)
    sources = [scene for source in found.sources for scene in source.scenes()]
    register = InputIndex(study, job.name, sources)
    tally.skipped.extend(found.skipped)
    tally.joined.extend(found.joined)
    progress.begin(job.name, len(sources))
    analyser = analyser or partial(_analyse_here, at_once=job.at_once)
    for task in analyser(job.work, _tasks(study, job, sources, register)):
        source, result = task.source, task.outcome
        if isinstance(result, InputError):
            cause = str(result) + "; its earlier result is kept" * bool(register.at(source))
            study.fail(job.name, source, cause)
            tally.failed[source.file] = cause
            progress.failed(source.file, cause)
        elif result:
            entry = input_type(job.name)(
                **vars(result.facts),
                **asdict(register.names(source, task.earlier)),
                job=job.name,
                path=source.path,
                scene=source.scene,
                channel_files=source.channel_files,
                sha256=task.sha256,
                fingerprint=job.fingerprint,
                run=run,
            )
            job.then(study, _store(study, job, entry, result, task.earlier))
            tally.analysed.append(entry.file)
            progress.finished(entry.file, result.summary)
        elif earlier := task.earlier:
            study.confirm(earlier, source.path)
            study.set_channel_files(earlier, source.channel_files)
            job.then(study, replace(earlier, path=source.path, channel_files=source.channel_files))
            tally.unchanged.append(earlier.file)
            is_renamed = earlier.path.name != source.path.name
            progress.finished(earlier.file, "unchanged" + f"; it is now {source.file}" * is_renamed)


def _tasks(study: Study, job: Job, sources: list[Source], register: InputIndex) -> Iterator[Task]:
    digest, fingerprint = lru_cache(1)(content_hash), job.fingerprint  # a file's scenes follow each other
    for source in sources:
        try:
            with source.open(job.work.white_background) as image:
                job.check(image)
            sha256 = digest(source.path, source.channel_files)
        except Exception as error:  # image decoders raise every kind
            yield Task(source, outcome=InputError(cause_of(error)))
            continue
        earlier = register.earlier(source, sha256)
        is_current = (
            earlier is not None
            and (earlier.sha256, earlier.fingerprint) == (sha256, fingerprint)
            and list(dict(earlier.channel_files)) == list(dict(source.channel_files))
            and all((study.folder / output).exists() for output in earlier.outputs)
        )
        yield Task(source, sha256, earlier, is_due=not is_current)


def _analyse_here(work: ImageAnalyser, tasks: Iterable[Task], at_once: int) -> Iterator[Task]:
    return ordered_map(lambda t: replace(t, outcome=work(t.source)) if t.is_due else t, tasks, at_once)


def _store(study: Study, job: Job, entry: Input, result: Result, earlier: Input | None) -> Input:
    """Old files go first and new ones come last, so after a crash a missing file marks the work to redo."""
    contents = {pattern.format(entry.name): content for pattern, content in result.outputs.items()}
    entry = replace(entry, outputs=list(contents))
    for output in earlier.outputs if earlier else []:
        study.outputs.remove(output)
    study.save(entry, result.calls, result.cells, result.preview)
    for output, content in contents.items():
        with study.writing(output) as scratch:
            scratch.write_bytes(content)
    return entry
