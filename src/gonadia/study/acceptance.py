"""A person's decision that a slide counts in the group results, though its analysis is in doubt."""

from dataclasses import replace

from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.study.identity.lookup import inputs_named
from gonadia.study.store import Study


def set_accepted(study: Study, file: PathLike, accepted: bool) -> None:
    """Store and log the decision for the scenes of `file` that are in doubt. A repeat changes nothing."""
    named = inputs_named(study, file)
    if not (slides := [slide for slide in study.slides() if slide in named]):
        raise GonadiaError(f"{file}: the study has no such slide")
    if not any(slide.doubts for slide in slides):
        raise GonadiaError(f"{file}: its analysis is not in doubt, so it counts already")
    with study.db.transaction():
        for slide in (slide for slide in slides if slide.doubts and accepted == slide.is_held_back):
            study.update(replace(slide, accepted_by=study.history.name if accepted else ""))
            study.history.log(slide.file, "accept" if accepted else "hold back", was=";".join(slide.doubts))
