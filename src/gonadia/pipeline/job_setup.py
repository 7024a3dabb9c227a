"""Complete a command's options by the study's settings, and load the model that they name."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gonadia import __version__
from gonadia.errors import GonadiaError
from gonadia.images.base import ImageInfo
from gonadia.models.folder import CARD, PROTOCOL, Model, as_json, load_model
from gonadia.pipeline.image_analyser import Job
from gonadia.pipeline.jobs import smear_job, testis_job
from gonadia.pipeline.markers import apply_markers
from gonadia.study.database import Row
from gonadia.study.job_settings import (
    JobSettings,
    job_settings,
    jobs_of,
    method_of,
    model_files,
    store_job_settings,
    store_model_files,
)
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study
from gonadia.testis.markers import Marker
from gonadia.testis.model import load_testis
from gonadia.testis.protocol import Protocol, protocol_names
from gonadia.testis.slide import Tiling

RESETTABLE = ("model", "stages", "pattern", "um-per-px", "nuclear-channel", "join")


@dataclass(frozen=True)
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
        for name in self.reset:
            if name not in RESETTABLE:
                raise GonadiaError(f"--reset {name}: choose from {', '.join(RESETTABLE)}")

    def over(self, settings: JobSettings) -> JobSettings:
        """`settings` after this command, but for those that go by the image."""
        cleared = {(name := option.replace("-", "_")): getattr(JobSettings(), name) for option in self.reset}
        given = {name: getattr(self, name) for name in ("stages", "pattern", "join")}
        return replace(settings, **cleared | {name: own for name, own in given.items() if own is not None})


@dataclass
class JobSetup:
    """One job of a command, with all its options settled."""

    name: str
    options: Options
    settings: JobSettings
    model: Model
    make_job: Callable[..., Job]  # from the model, and a slide's own settings
    protocol: Protocol | None = None
    _taken: dict[str, None] = field(default_factory=dict)  # the study's options that a new slide has taken

    @property
    def is_fluorescent(self) -> bool:
        return bool(self.protocol and self.protocol.fluorescent)

    def inherited(self) -> list[str]:
        """The options that were left out, and for which the study has other values than the defaults."""
        names = [
            name for name in ("stages", "pattern", "join", "model") if getattr(self.options, name) is None
        ]
        values = {name: getattr(self.settings, name) for name in names}
        taken = [f"--{name} {own!r}" for name, own in values.items() if own != getattr(JobSettings(), name)]
        return [*taken, *self._taken]

    def job(self, info: ImageInfo, earlier: Row | None, um_per_px: float | None = None) -> Job:
        """The job for one image, which the run `earlier` may have analysed before.

        A slide keeps its own pixel size and nuclear channel. A new one takes those that were last given for
        a file with the same size, or the same channels, in its header. A sheet's `um_per_px` outranks both.
        """
        if not self.protocol:
            return self.make_job(self.model)
        chosen = {}
        for name, key in header_keys(info).items():
            option, remembered = name.replace("_", "-"), getattr(self.settings, name)
            if name == "um_per_px" and um_per_px:
                value = um_per_px
            elif (value := getattr(self.options, name)) is not None:
                remembered[key] = value
            elif earlier and option not in self.options.reset:
                if (value := earlier["settings"].get(name)) is not None:
                    remembered.setdefault(key, value)
            elif (value := remembered.get(key)) is not None:
                self._taken[f"--{option} {value}"] = None
            chosen[name] = value
        return self.make_job(self.model, **chosen)

    def has_other_options(self, job: Job, run: Row) -> bool:
        """Whether the lab has chosen otherwise since `run`. A new release is not its choice."""
        now, then = self.model.card.sha256, run["card"]["sha256"]
        if any(run["settings"].get(name) != value for name, value in job.settings.items()):
            return True
        if self.settings.model or run["is_lab_model"]:
            return now != then
        return run["version"] == __version__ and now.get(PROTOCOL) != then.get(PROTOCOL)

    @property
    def method(self) -> str:
        stages = {} if self.protocol else {"stages": self.settings.stages}
        return method_of(__version__, self.model.card.model_dump(), stages)

    def store(self, study: Study) -> None:
        files = self.model.files | {CARD: as_json(self.model.card)} if self.settings.model else {}
        before, held = job_settings(study, self.name), model_files(study, self.name)
        if self.name in jobs_of(study) and (before.model != self.settings.model or held not in ({}, files)):
            now = self.settings.model + " (trained anew)" * (before.model == self.settings.model)
            study.history.changed(
                self.name, "--model", before.model or "the shipped one", now or "the shipped one"
            )
        store_model_files(study, self.name, files)
        store_job_settings(study, self.name, replace(self.settings, method=self.method))


def header_keys(info: ImageInfo) -> dict[str, str]:
    """For each option that goes by the image, the key under which the study remembers it."""
    return {
        "um_per_px": f"{info.um_per_px:.4g}" if info.um_per_px else "unknown",
        "nuclear_channel": f"{info.channels}: {', '.join(info.channel_names)}",
    }


def smear_setup(study: Study | None, options: Options, cores: int, images: int) -> JobSetup:
    at_once = max(1, min(cores, images))
    settings = options.over(job_settings(study, SMEAR_JOB))
    with _model_folder(study, SMEAR_JOB, options, settings) as folder:
        model = load_model(SMEAR_JOB, folder, threads=cores // at_once)
    settings = replace(settings, model=model.card.name if folder else "")
    return JobSetup(
        SMEAR_JOB, options, settings, model, partial(smear_job, at_once=at_once, stages=settings.stages)
    )


def testis_setup(study: Study | None, protocol: str | None, options: Options, tiling: Tiling) -> JobSetup:
    """`protocol` is a name or a TOML file. It may be left out if the study has slides of one."""
    protocol = protocol or _only_protocol(study)
    is_file = Path(protocol).suffix.lower() == ".toml"
    name = Path(protocol).stem if is_file else protocol
    settings = options.over(job_settings(study, name))
    with _model_folder(study, name, options, settings) as folder:
        stored = None if is_file or folder else _lab_protocol(study, name)
        scheme, model = load_testis(stored or protocol, folder)
    scheme.check_channels(bool(options.markers or options.join) or options.nuclear_channel is not None)

    def make_job(model: Model, um_per_px: float | None, nuclear_channel: str | None) -> Job:
        job = testis_job(model, scheme, tiling, um_per_px, nuclear_channel)
        return replace(job, then=partial(apply_markers, given=options.markers))

    settings = replace(settings, model=model.card.name if folder else "")
    return JobSetup(scheme.name, options, settings, model, make_job, scheme)


def _only_protocol(study: Study | None) -> str:
    names = [job for job in (jobs_of(study) if study else []) if job != SMEAR_JOB]
    if len(names) != 1:
        raise GonadiaError(f"give --protocol: {', '.join(names or [*protocol_names(), 'or a TOML file'])}")
    return names[0]


def _lab_protocol(study: Study | None, name: str) -> Protocol | None:
    """The protocol that a TOML file gave the study's latest slide of this job, if one did."""
    if study and (slides := [slide for slide in study.slides() if slide.job == name]):
        latest = max(slides, key=lambda slide: slide.run)
        (run,) = study.db.get("SELECT card FROM runs WHERE id = ?", latest.run)
        return latest.protocol if PROTOCOL in run["card"]["sha256"] else None
    return None


@contextmanager
def _model_folder(
    study: Study | None, job: str, options: Options, settings: JobSettings
) -> Iterator[Path | None]:
    """The folder that was given, one with the study's copy of a lab's model, or None for the shipped one."""
    if options.model or not (study and settings.model):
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
