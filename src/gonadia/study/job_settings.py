"""The options that a study keeps for each job, and its copy of a lab's model."""

from dataclasses import asdict, dataclass, field

from gonadia.images.base import ImageInfo
from gonadia.study.store import Study


@dataclass(frozen=True)
class JobSettings:
    pattern: str = ""
    stages: int = 3
    model: str = ""  # the name of the lab's model, whose files the study holds; empty for the shipped one
    join: str = ""
    um_per_px: dict[str, float] = field(default_factory=dict)  # by the size that a file itself states
    nuclear_channel: dict[str, str] = field(default_factory=dict)  # by the channels that a file has


def header_keys(info: ImageInfo) -> dict[str, str]:
    """For each option that goes by the image, the key under which the study remembers it."""
    return {
        "um_per_px": f"{info.um_per_px:.4g}" if info.um_per_px else "unknown",
        "nuclear_channel": f"{info.channels}: {', '.join(info.channel_names)}",
    }


def job_settings(study: Study, job: str) -> JobSettings:
    return JobSettings(**study.setting(f"job {job}", {}))


def store_job_settings(study: Study, job: str, settings: JobSettings) -> None:
    """Store a job's settings, and log those that have changed."""
    before, now = study.setting(f"job {job}", {}), asdict(settings)
    for name in ("pattern", "stages", "join"):
        study.history.changed(job, f"--{name}", before.get(name), now[name])
    for name in ("um_per_px", "nuclear_channel"):
        for key, was in before.get(name, {}).items():
            study.history.changed(job, f"--{name.replace('_', '-')}", was, now[name].get(key))
    study.set_setting(f"job {job}", now)


def jobs_of(study: Study) -> list[str]:
    """The jobs that have inputs."""
    return sorted({entry.job for entry in study.inputs()})


def model_files(study: Study, job: str) -> dict[str, bytes]:
    return dict(study.db.execute("SELECT name, content FROM model_files WHERE job = ?", (job,)))
