"""Whole-slide scanner formats, through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide

from gonadia.errors import InputError
from gonadia.images.base import Image, ImageInfo, calibration, without_alpha


class ScannerSlide(Image):
    def __init__(self, path: Path, white_background: bool) -> None:
        if path.suffix.lower() == ".mrxs" and not path.with_suffix("").is_dir():
            raise InputError(f"its data folder {path.stem!r} is missing from beside it")
        self._slide = openslide.OpenSlide(path)
        self._white_background = white_background
        tags = self._slide.properties
        if "FLUORESCENCE" in tags.get("mirax.GENERAL.SLIDE_TYPE", ""):
            raise InputError("the channels of a fluorescence MRXS cannot be read; export it as OME-TIFF")
        self.info = ImageInfo(
            *self._slide.dimensions,
            channels=3,
            dtype="uint8",
            um_per_px=calibration(float(tags.get(openslide.PROPERTY_NAME_MPP_X, 0))),
            downsamples=tuple(self._slide.level_downsamples),
            is_rgb=True,
            origin_px=(
                int(tags.get(openslide.PROPERTY_NAME_BOUNDS_X, 0)),
                int(tags.get(openslide.PROPERTY_NAME_BOUNDS_Y, 0)),
            ),
        )

    def level_size(self, level: int) -> tuple[int, int]:
        return self._slide.level_dimensions[level]

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        step = self.info.downsamples[level]
        region = self._slide.read_region((round(x * step), round(y * step)), level, (width, height))
        return without_alpha(np.asarray(region), self._white_background)

    def close(self) -> None:
        self._slide.close()
