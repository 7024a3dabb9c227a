"""Run a function on each labelled image. One bad file never stops the others."""

import math
from collections.abc import Callable
from typing import TypeVar

from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.images.sources import has_content
from gonadia.labels.model import LabelledImage, Labels
from gonadia.parallel import ordered_map
from gonadia.study.originals import RELINKING

Result = TypeVar("Result")
Say = Callable[[str], object]  # takes a line of progress


def checked(function: Callable[[LabelledImage], Result]) -> Callable[[LabelledImage], Result]:
    """Wrap `function` so that it refuses an image whose file has changed since it was labelled."""

    def work(image: LabelledImage) -> Result:
        if image.entry and not has_content(image.path, image.sha256, image.channel_files):
            raise InputError(f"it is no longer at {image.path}, or has changed" + RELINKING)
        return function(image)

    return work


def map_images(
    labels: Labels, function: Callable[[LabelledImage], Result], at_once: int, say: Say
) -> tuple[list[tuple[LabelledImage, Result]], dict[str, str]]:
    """Return the result for each image, and the cause for each that failed. Raises if all fail."""

    def work(image: LabelledImage) -> Result | InputError:
        try:
            return function(image)
        except Exception as error:  # image decoders raise every kind
            return InputError(cause_of(error))

    results, failed, total = [], dict(labels.failed), len(labels.images)
    for done, (image, result) in enumerate(
        zip(labels.images, ordered_map(work, labels.images, at_once), strict=True), 1
    ):
        if isinstance(result, InputError):
            failed[image.file] = str(result)
        else:
            results.append((image, result))
        if done % math.ceil(total / 20) == 0 or done == total:
            say(f"[{done}/{total}] {image.file}")
    if not results:
        file, cause = next(iter(failed.items()))
        raise GonadiaError(f"no labelled image could be read. {file}: {cause}")
    return results, failed
