"""Pictures of one stage with one cell type picked out."""

from dataclasses import dataclass, field
from pathlib import Path

from gonadia.api.publishing import publish
from gonadia.errors import GonadiaError, InputError
from gonadia.options import PathLike
from gonadia.outputs.galleries import SETTING, draw_gallery, gallery_file, has_subject
from gonadia.study.store import open_study


@dataclass(frozen=True)
class Galleries:
    """By slide: its picture, or None when it has no tubule at that stage; and the cause of a failure."""

    pictures: dict[str, Path | None] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


def gallery(study: PathLike, *, stage: str, cell_type: str) -> Galleries:
    """Picture each slide's tubules of one stage with one cell type picked out, in files and the report.

    Args:
        study: The study's folder.
        stage: A stage of the slides' protocol, or `"unstaged"`.
        cell_type: A cell type of that protocol.

    Returns:
        Each slide's file in `pictures`, and the cause for each slide that `failed`.

    Examples:
        >>> api.gallery("study", stage="V", cell_type="SG/PL").pictures
    """
    with open_study(Path(study)) as opened:
        slides = [entry for entry in opened.slides() if entry.has_nuclei]
        if not slides:
            raise GonadiaError(f"{study}: it holds no slide with typed nuclei")
        subject = (
            _named("--stage", stage, [name for entry in slides for name in [*entry.stages, entry.no_stage]]),
            _named("--type", cell_type, [name for entry in slides for name in entry.protocol.types]),
        )
        if not (slides := [entry for entry in slides if has_subject(entry, subject)]):
            raise GonadiaError("stage {} and type {} belong to different protocols".format(*subject))
        drawn = Galleries()
        for entry in slides:
            try:
                is_drawn = draw_gallery(opened, entry, subject)["preview"]
                drawn.pictures[entry.file] = (
                    opened.folder / gallery_file(entry, subject) if is_drawn else None
                )
            except InputError as error:
                drawn.failed[entry.file] = str(error)
        opened.set_setting(SETTING, subject)
        publish(opened)
        return drawn


def _named(option: str, text: str, names: list[str]) -> str:
    known = {name.casefold(): name for name in names}
    if text.strip().casefold() not in known:
        raise GonadiaError(f"{option} {text!r} is not in this study; choose from {', '.join(known.values())}")
    return known[text.strip().casefold()]
