"""Do something with each labelled image. One bad file never stops the others."""

from collections.abc import Callable
from typing import TypeVar

from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.images.sources import has_content
from gonadia.labels.model import LabelledImage, Labels
from gonadia.parallel import ordered_map

Seen = TypeVar("Seen")
Say = Callable[[str], object]  # takes a line of progress


def checked(look: Callable[[LabelledImage], Seen]) -> Callable[[LabelledImage], Seen]:
    """`look`, for work that reads the file: a study's labels hold only for the image that was reviewed."""

    def work(image: LabelledImage) -> Seen:
        if image.entry and not has_content(image.path, image.sha256, image.channel_files):
            raise InputError(
                f"it is no longer at {image.path}, or has changed; find it with `gonadia relink`"
            )
        return look(image)

    return work


def map_images(
    labels: Labels, look: Callable[[LabelledImage], Seen], at_once: int, say: Say
) -> tuple[list[tuple[LabelledImage, Seen]], dict[str, str]]:
    """What `look` makes of each image, and the cause for each that failed. Raises if all do."""

    def work(image: LabelledImage) -> Seen | InputError:
        try:
            return look(image)
        except Exception as error:  # image decoders raise every kind
            return InputError(cause_of(error))

    seen, failed, total = [], dict(labels.failed), len(labels.images)
    for done, (image, own) in enumerate(
        zip(labels.images, ordered_map(work, labels.images, at_once), strict=True), 1
    ):
        if isinstance(own, InputError):
            failed[image.file] = str(own)
        else:
            seen.append((image, own))
        if done % -(-total // 20) == 0 or done == total:
            say(f"[{done}/{total}] {image.file}")
    if not seen:
        file, cause = next(iter(failed.items()))
        raise GonadiaError(f"no labelled image could be read. {file}: {cause}")
    return seen, failed
