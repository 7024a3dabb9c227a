"""The options that a study keeps for each job, and the method that they add up to."""

import hashlib
import json
from dataclasses import asdict, dataclass, field

from gonadia import __version__
from gonadia.study.database import Row
from gonadia.study.store import Study

PREFIX = "job "  # of the name of a job's setting


@dataclass(frozen=True)
class JobSettings:
    pattern: str = ""
    stages: int = 3
    model: str = ""  # the name of the lab's model, whose files the study holds; empty for the shipped one
    join: str = ""
    um_per_px: dict[str, float] = field(default_factory=dict)  # by the size that a file itself states
    nuclear_channel: dict[str, str] = field(default_factory=dict)  # by the channels that a file has
    method: str = ""  # by which the job's latest command analysed


def job_settings(study: Study | None, job: str) -> JobSettings:
    return JobSettings(**(study.setting(PREFIX + job, {}) if study else {}))


def store_job_settings(study: Study, job: str, settings: JobSettings) -> None:
    """Store and log what differs from the study's settings."""
    stored = study.setting(PREFIX + job)
    if stored is not None:
        before = JobSettings(**stored)
        for name in ("pattern", "stages", "join"):
            study.history.changed(job, f"--{name}", getattr(before, name), getattr(settings, name))
        for name in ("um_per_px", "nuclear_channel"):
            for key, was in getattr(before, name).items():
                study.history.changed(
                    job, f"--{name.replace('_', '-')}", was, getattr(settings, name).get(key)
                )
    if stored != asdict(settings):
        study.set_setting(PREFIX + job, asdict(settings))


def jobs_of(study: Study) -> list[str]:
    """Those that have inputs."""
    return sorted({entry.job for entry in study.inputs()})


def method_of(version: str, card: Row, settings: Row) -> str:
    """Results may be compared only if this is the same: the version, the model's files and the scheme."""
    parts = [version, card["sha256"], card["um_per_px"], settings.get("stages")]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def run_method(run: Row) -> str:
    return method_of(run["version"], run["card"], run["settings"])


def is_outdated(run: Row, settings: JobSettings) -> bool:
    """Whether a new image would be analysed by another method than those of `run` were."""
    return run["version"] != __version__ or run_method(run) != settings.method


def model_files(study: Study, job: str) -> dict[str, bytes]:
    return dict(study.db.execute("SELECT name, content FROM model_files WHERE job = ?", (job,)))


def store_model_files(study: Study, job: str, files: dict[str, bytes]) -> None:
    if files != model_files(study, job):
        study.db.execute("DELETE FROM model_files WHERE job = ?", (job,))
        for name, content in files.items():
            study.db.put("model_files", {"job": job, "name": name, "content": content})
