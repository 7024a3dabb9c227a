"""The image of a call: a path, an array, or a file that a study has opened."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gonadia.errors import InputError, input_errors
from gonadia.images.array import ArrayImage
from gonadia.images.base import Image
from gonadia.images.sources import Source
from gonadia.library.arguments import naming_arguments


@dataclass(frozen=True)
class GivenImage:
    image: Any
    white_background: bool
    channel_axis: int | None
    channel_names: Sequence[str] | None
    scene: int | None

    @property
    def file(self) -> str:
        """Its name in the tables."""
        return self._source().file if isinstance(self.image, str | os.PathLike) else "array"

    @contextmanager
    def open(self) -> Iterator[Image]:
        """Whatever goes wrong within the block becomes an `InputError` that names the image."""
        if isinstance(self.image, Image):  # the study closes it, and words its errors
            yield self.image
            return
        is_file = isinstance(self.image, str | os.PathLike)
        name, open_it = (self.image, self._open_file) if is_file else ("the array", self._open_array)
        with naming_arguments(), input_errors(name), open_it() as image:
            yield image

    def _source(self) -> Source:
        return Source(Path(self.image).absolute(), scene=int(self.scene or 0))

    def _open_file(self) -> Image:
        if self.channel_axis is not None or self.channel_names is not None:
            raise InputError("channel_axis and channel_names are for arrays; a file states its own")
        path = Path(self.image).absolute()
        if path.is_dir() and path.suffix.lower() != ".zarr":
            raise InputError("it is a folder; pass one image, or use gonadia.api for many")
        with Source(path).open(self.white_background) as first:
            count = first.info.scenes
        if self.scene not in range(1, count + 1) and (self.scene is not None or count > 1):
            raise InputError(f"it has {count} scene{'s' * (count > 1)}; choose one with scene=1 to {count}")
        return self._source().open(self.white_background)

    def _open_array(self) -> Image:
        image, names = self.image, () if self.channel_names is None else self.channel_names
        is_planes = isinstance(image, list | tuple) and image and not isinstance(image[0], str | os.PathLike)
        if not (is_planes or hasattr(image, "shape") or hasattr(image, "__array_interface__")):
            raise InputError(
                f"pass one image, as an array or a path, and not a {type(image).__name__}. "
                "For many files, use gonadia.api"
            )
        if self.scene is not None:
            raise InputError("scene is for files")
        return ArrayImage(image, None, self.channel_axis, names, self.white_background)
