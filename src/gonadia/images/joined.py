"""One image from several files that hold a channel each."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from gonadia.errors import InputError, Remedy, cause_of
from gonadia.images.base import Image

# Each channel's name, and its file relative to the folder of the file that stands for the image.
ChannelFiles = tuple[tuple[str, str], ...]


def channel_paths(path: Path, channel_files: ChannelFiles) -> list[Path]:
    return [Path(os.path.normpath(path.parent / file)) for _, file in channel_files]


class JoinedImage(Image):
    """An image with a file for each channel. A file in colour gives the brightest of red, green and blue."""

    def __init__(self, path: Path, channel_files: ChannelFiles, open_file: Callable[[Path], Image]) -> None:
        self._parts: list[Image] = []
        for (name, file), part in zip(channel_files, channel_paths(path, channel_files), strict=True):
            try:
                self._parts.append(open_file(part))
                self._check(self._parts[-1], channel_files[0][1])
            except Exception as error:  # image decoders raise every kind
                raise InputError(f"its channel {name}, {file}: {cause_of(error)}") from error
        infos = [part.info for part in self._parts]
        calibrated = next((info for info in infos if info.um_per_px), infos[0])
        same_levels = len({info.downsamples for info in infos}) == 1
        self.level_sizes = self._parts[0].level_sizes
        self.info = replace(
            calibrated,
            channels=len(infos),
            channel_names=tuple(name for name, _ in channel_files),
            dtype=str(np.result_type(*(info.dtype for info in infos))),
            downsamples=calibrated.downsamples if same_levels else (1.0,),
            is_rgb=False,
            has_gaps=any(info.has_gaps for info in infos),
            warning=next((info.warning for info in infos if info.warning), ""),
        )

    def _check(self, part: Image, first_file: str) -> None:
        info, first = part.info, self._parts[0].info
        if info.channels > 1 and not info.is_rgb:
            raise InputError(
                f"it has {info.channels} channels itself"
                + Remedy("; keep the files apart with --join none", "; add the files one by one")
            )
        if (info.width, info.height) != (first.width, first.height):
            raise InputError(
                f"it has {info.width} x {info.height} px, and {first_file} has {first.width} x {first.height}"
            )
        if info.um_per_px and first.um_per_px and abs(info.um_per_px / first.um_per_px - 1) > 0.01:
            raise InputError(f"it has {info.um_per_px:g} um/px, and {first_file} has {first.um_per_px:g}")

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        pixels = self._parts[group].read(level, *region)
        return reduce(np.maximum, np.dsplit(pixels, pixels.shape[2])).astype(self.info.dtype, copy=False)
