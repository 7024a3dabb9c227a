"""A person's decision that a slide counts in the group results, though its analysis is in doubt."""

from collections.abc import Sequence
from dataclasses import replace

from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.study.identity.lookup import inputs_named
from gonadia.study.records import SlideInput
from gonadia.study.store import Study


def doubted_slides(study: Study, files: Sequence[PathLike]) -> list[SlideInput]:
    """The slides in doubt that `files` name. A file that has none is refused."""
    if not files:
        raise GonadiaError("name the slide")
    found: dict[int, SlideInput] = {}
    for file in files:
        named = inputs_named(study, file)
        slides = [slide for slide in study.slides() if slide in named]
        if not slides:
            raise GonadiaError(f"{file}: the study has no such slide")
        if not any(slide.doubts for slide in slides):
            raise GonadiaError(f"{file}: its analysis is not in doubt, so it counts already")
        found |= {slide.id: slide for slide in slides if slide.doubts}
    return list(found.values())


def set_accepted(study: Study, slide: SlideInput, accepted: bool) -> None:
    """Store and log the decision. Repeating it changes nothing."""
    if slide.doubts and accepted == slide.is_held_back:
        with study.db.transaction():
            study.update(replace(slide, accepted_by=study.history.name if accepted else ""))
            study.history.log(slide.file, "accept" if accepted else "hold back", was=";".join(slide.doubts))
