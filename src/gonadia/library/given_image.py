"""The image of a call: a path, an array, or a file that a study has opened."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from gonadia.errors import GonadiaError, InputError, input_errors
from gonadia.images.array import ArrayImage
from gonadia.images.base import Image
from gonadia.images.files import open_image
from gonadia.images.sources import Source
from gonadia.library.arguments import naming_arguments

ARRAY = "array"  # its `file` in the tables


@dataclass(frozen=True)
class GivenImage:
    """Within `with open()`, whatever goes wrong is an `InputError` that names the `file`."""

    file: str
    open: Callable[[], AbstractContextManager[Image]]


def given_image(
    image: Any,
    white_background: bool,
    channel_axis: int | None,
    channel_names: Sequence[str] | None,
    scene: int | None,
) -> GivenImage:
    if isinstance(image, Image):  # its owner closes it, and words its errors
        return GivenImage(ARRAY, lambda: nullcontext(image))
    if isinstance(image, str | os.PathLike):
        if channel_axis is not None or channel_names is not None:
            raise GonadiaError("channel_axis and channel_names are for arrays; a file states its own")
        if scene is not None and not (isinstance(scene, Integral) and scene >= 1):
            raise GonadiaError(f"scene {scene!r}: a file's scenes are numbered from 1")
        source = Source(Path(image).absolute(), scene=scene or 0)
        return GivenImage(source.file, partial(_opened, image, partial(_file, source, white_background)))
    is_planes = isinstance(image, list | tuple) and image and not isinstance(image[0], str | os.PathLike)
    if not (is_planes or hasattr(image, "shape") or hasattr(image, "__array_interface__")):
        raise GonadiaError(
            f"pass one image, as an array or a path, and not a {type(image).__name__}. "
            "For many files, use gonadia.api"
        )
    if scene is not None:
        raise GonadiaError("scene is for files")
    names = () if channel_names is None else channel_names
    return GivenImage(
        ARRAY,
        partial(
            _opened, "the array", partial(ArrayImage, image, None, channel_axis, names, white_background)
        ),
    )


@contextmanager
def _opened(name: object, open_it: Callable[[], Image]) -> Iterator[Image]:
    with naming_arguments(), input_errors(name), open_it() as image:
        yield image


def _file(source: Source, white_background: bool) -> Image:
    if source.path.is_dir() and source.path.suffix.lower() != ".zarr":
        raise InputError("it is a folder; pass one image, or use gonadia.api for many")
    with open_image(source.path, white_background) as first:
        scenes = first.info.scenes
    if source.scene > scenes or (scenes > 1 and not source.scene):
        raise InputError(f"it has {scenes} scene{'s' * (scenes > 1)}; choose one with scene=1 to {scenes}")
    return source.open(white_background)
