"""Complete a command's options by the study's settings, and load the model that they name."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from gonadia import __version__
from gonadia.errors import GonadiaError
from gonadia.images.base import ImageInfo
from gonadia.models.folder import CARD, PROTOCOL, Model, as_json, load_model
from gonadia.options import check_stages, check_um_per_px
from gonadia.study.job_settings import (
    JobSettings,
    header_keys,
    job_settings,
    jobs_of,
    model_files,
    store_job_settings,
)
from gonadia.study.method import Method, methods
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Row, Study
from gonadia.testis.markers import Marker
from gonadia.testis.model import load_testis
from gonadia.testis.protocol import Protocol, protocol_names

RESETTABLE = ("model", "stages", "pattern", "um-per-px", "nuclear-channel", "join")


@dataclass(frozen=True, kw_only=True)
class Options:
    """A command's options. One that is None takes the study's value, unless it is in `reset`."""

    model: Path | None = None
    stages: int | None = None
    pattern: str | None = None
    um_per_px: float | None = None
    nuclear_channel: str | None = None
    join: str | None = None
    markers: list[Marker] = field(default_factory=list)
    reset: Collection[str] = ()

    def __post_init__(self) -> None:
        check_stages(self.stages)
        check_um_per_px(self.um_per_px)
        for name in self.reset:
            if name not in RESETTABLE:
                raise GonadiaError(f"--reset {name}: choose from {', '.join(RESETTABLE)}")

    def over(self, settings: JobSettings) -> JobSettings:
        """The settings after this command. `Job.method_for` adds those that go by the image."""
        cleared = {(name := option.replace("-", "_")): getattr(JobSettings(), name) for option in self.reset}
        given = {name: getattr(self, name) for name in ("stages", "pattern", "join")}
        return replace(settings, **cleared | {name: own for name, own in given.items() if own is not None})


@dataclass
class Job:
    """What one command does to smears, or to the slides of one `protocol`."""

    name: str
    options: Options
    settings: JobSettings
    model: Model
    protocol: Protocol | None = None
    _taken: dict[str, None] = field(default_factory=dict)  # the study's options that a new slide has taken

    @property
    def is_fluorescent(self) -> bool:
        return bool(self.protocol and self.protocol.fluorescent)

    @cached_property
    def method(self) -> Method:
        """The part of the method that all its images share."""
        stages = None if self.protocol else self.settings.stages
        return Method.of(__version__, self.model.card.model_dump(), {"stages": stages})

    def method_for(self, info: ImageInfo, before: Method | None, um_per_px: float | None) -> Method:
        """The method for a slide that was analysed `before`, or is new. `um_per_px` is from a sheet.

        A slide keeps its own pixel size and nuclear channel. A new one takes those that were last given for
        a file with the same size, or the same channels, in its header. The sheet outranks both.
        """
        chosen: Row = {}
        for name, key in header_keys(info).items():
            option, remembered = name.replace("_", "-"), getattr(self.settings, name)
            if name == "um_per_px" and um_per_px:
                value = um_per_px
            elif (value := getattr(self.options, name)) is not None:
                remembered[key] = value
            elif before and option not in self.options.reset:
                if (value := getattr(before, name)) is not None:
                    remembered.setdefault(key, value)
            elif (value := remembered.get(key)) is not None:
                self._taken[f"--{option} {value}"] = None
            chosen[name] = value
        return replace(self.method, **chosen)

    def inherited(self) -> list[str]:
        """The options that were left out, and for which the study has other values than the defaults."""
        left_out = (
            own for own in ("stages", "pattern", "join", "model") if getattr(self.options, own) is None
        )
        values = {name: getattr(self.settings, name) for name in left_out}
        taken = [f"--{name} {own!r}" for name, own in values.items() if own != getattr(JobSettings(), name)]
        return [*taken, *self._taken]

    def store(self, study: Study) -> None:
        """Store its settings, and a copy of a lab's model."""
        files = self.model.files | {CARD: as_json(self.model.card)} if self.settings.model else {}
        was, now = (own.model or "the shipped one" for own in (job_settings(study, self.name), self.settings))
        if (held := model_files(study, self.name)) != files:
            if now == was and any(held[name] != files.get(name) for name in held.keys() - {CARD, PROTOCOL}):
                now += " (trained anew)"
            study.db.execute("DELETE FROM model_files WHERE job = ?", (self.name,))
            for name, content in files.items():
                study.db.put("model_files", {"job": self.name, "name": name, "content": content})
        if self.name in jobs_of(study):
            study.history.changed(self.name, "--model", was, now)
        store_job_settings(study, self.name, self.settings)


def smear_job(study: Study, options: Options, threads: int = 1) -> Job:
    settings = options.over(job_settings(study, SMEAR_JOB))
    with _model_folder(study, SMEAR_JOB, options, settings) as folder:
        model = load_model(SMEAR_JOB, folder, threads)
    return Job(SMEAR_JOB, options, replace(settings, model=model.card.name if folder else ""), model)


def testis_job(study: Study, protocol: str | None, options: Options) -> Job:
    """`protocol` is a name or a TOML file. It may be left out if the study has slides of only one."""
    known = [job for job in jobs_of(study) if job != SMEAR_JOB]
    if not protocol and len(known) != 1:
        raise GonadiaError(f"give --protocol: {', '.join(known or [*protocol_names(), 'or a TOML file'])}")
    protocol = protocol or known[0]
    is_file = Path(protocol).suffix.lower() == ".toml"
    name = Path(protocol).stem if is_file else protocol
    settings = options.over(job_settings(study, name))
    with _model_folder(study, name, options, settings) as folder:
        stored = None if is_file or folder else _lab_protocol(study, name)
        scheme, model = load_testis(stored or protocol, folder)
    scheme.check_channels(bool(options.markers or options.join) or options.nuclear_channel is not None)
    return Job(
        scheme.name, options, replace(settings, model=model.card.name if folder else ""), model, scheme
    )


def _lab_protocol(study: Study, name: str) -> Protocol | None:
    """The protocol that a TOML file gave the study's latest slide of this job, if one did."""
    latest = max((own for own in study.slides() if own.job == name), key=lambda own: own.run, default=None)
    return latest.protocol if latest and PROTOCOL in dict(methods(study)[latest.run].model) else None


@contextmanager
def _model_folder(study: Study, job: str, options: Options, settings: JobSettings) -> Iterator[Path | None]:
    """The folder that was given, one with the study's copy of a lab's model, or None for the shipped one."""
    if options.model or not settings.model:
        yield options.model
        return
    if not (files := model_files(study, job)):
        raise GonadiaError(
            f"{study.folder}: it was analysed with {settings.model!r}, of which it has no copy yet; "
            "give --model DIR once more, or --reset model for the shipped one"
        )
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, Path(name).name).write_bytes(content)
        try:
            yield Path(folder)
        except GonadiaError as error:
            cause = str(error).replace(os.fspath(folder), f"the study's model {settings.model!r}")
            raise GonadiaError(f"{cause}; give --model DIR, or --reset model for the shipped one") from error
