"""Join a sample sheet, or the values in file names, to the images of a study."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import PurePosixPath

from gonadia.sheets.samples import Samples, Unmatched, file_key
from gonadia.study.animals import animal_groups, check_animals, record_animals
from gonadia.study.store import Study

_UNMATCHED = "unmatched rows"  # the setting that holds them, for each job's latest sheet


@contextmanager
def recording_samples(study: Study, job: str, samples: Samples) -> Iterator[None]:
    """Check `samples` against the study before the block adds their images, and store them after it."""
    check_animals(study, job, samples)
    yield
    record_samples(study, job, samples)


def record_samples(study: Study, job: str | None, samples: Samples) -> None:
    """Describe the inputs of `job`, or of any. An image that `samples` does not name keeps what it had."""
    if samples == Samples():
        return
    with study.db.transaction():
        for entry in study.inputs():
            if (sample := samples.of(entry.path, entry.scene)) and job in (entry.job, None):
                study.db.put("samples", {"input": entry.id, **asdict(sample)})
        record_animals(study, samples.by_animal)
        others = study.setting(_UNMATCHED, {}) if job else {}
        study.set_setting(_UNMATCHED, others | {job or "": samples.unmatched})


def rows_without_file(study: Study, rows: Sequence[Unmatched] | None = None) -> list[str]:
    """Those of `rows`, or of the latest sheets' unmatched rows, whose image no other command has added."""
    if rows is None:
        rows = [row for own in study.setting(_UNMATCHED, {}).values() for row in own]
    samples, animals = study.samples(), animal_groups(study)
    known = {
        (file_key(name), samples[entry.id].animal, samples[entry.id].date)
        for entry in study.inputs()
        if entry.id in samples
        for name in (entry.path.name, entry.path.stem, PurePosixPath(entry.file).name)
    }
    missing = [
        file or f"animal {animal}"
        for file, animal, day in rows
        if ((file_key(file)[-1:], animal, day) not in known if file else animal not in animals)
    ]
    return list(dict.fromkeys(missing))
