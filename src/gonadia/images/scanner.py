"""Whole-slide scanner formats, through OpenSlide."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import openslide
import tifffile

from gonadia.errors import InputError
from gonadia.images.base import Image, ImageInfo, calibration, pixel_aspect, without_alpha
from gonadia.images.microscope import MicroscopeFile
from gonadia.images.tiff import Tiff


def open_slide(path: Path, white_background: bool, scene: int) -> Image:
    """Open a scanner's file. OpenSlide gives only 8-bit colour, so other kinds go to the other readers."""
    if path.suffix.lower() == ".mrxs" and not path.with_suffix("").is_dir():
        raise InputError(f"its data folder {path.stem!r} is missing from beside it")
    names: tuple[str, ...] = ()
    if path.suffix.lower() == ".dcm":
        other = MicroscopeFile(path, white_background)
        if not (other.info.is_rgb and other.info.dtype == "uint8"):
            return other
        with other:
            names = other.info.channel_names
    elif (vendor := openslide.OpenSlide.detect_format(path)) in ("aperio", "leica", "ventana"):
        with tifffile.TiffFile(path) as tiff:
            page = max(tiff.series, key=lambda series: series.keyframe.size).keyframe
        if page.bitspersample != 8 or page.samplesperpixel < 3:
            return (Tiff if vendor == "aperio" else MicroscopeFile)(path, white_background, scene)
    slide = ScannerSlide(path, white_background, names)
    if not slide.is_fluorescent:
        return slide
    with slide:
        return MicroscopeFile(path, white_background, origin_px=slide.info.origin_px)


class ScannerSlide(Image):
    _samples = 3

    def __init__(self, path: Path, white_background: bool, channel_names: tuple[str, ...]) -> None:
        try:
            self._slide = openslide.OpenSlide(path)
        except openslide.OpenSlideUnsupportedFormatError as error:
            raise InputError("it is damaged or cut short, or not of the format that its name says") from error
        self._white_background = white_background
        tags = self._slide.properties
        self.is_fluorescent = "FLUORESCENCE" in tags.get("mirax.GENERAL.SLIDE_TYPE", "")
        width_um, height_um = (float(tags.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        self.info = ImageInfo(
            *self._slide.dimensions,
            channels=3,
            dtype="uint8",
            channel_names=channel_names,
            um_per_px=calibration(width_um),
            downsamples=tuple(self._slide.level_downsamples),
            is_rgb=True,
            origin_px=(
                int(tags.get(openslide.PROPERTY_NAME_BOUNDS_X, 0)),
                int(tags.get(openslide.PROPERTY_NAME_BOUNDS_Y, 0)),
            ),
            has_gaps=tags[openslide.PROPERTY_NAME_VENDOR] not in ("aperio", "hamamatsu"),
            y_stretch=pixel_aspect(width_um, height_um),
        )

    def level_size(self, level: int) -> tuple[int, int]:
        return self._slide.level_dimensions[level]

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        (x, y, width, height), step = region, self.info.downsamples[level]
        rgba = self._slide.read_region((round(x * step), round(y * step)), level, (width, height))
        pixels, (least, most) = np.asarray(rgba), rgba.getchannel("A").getextrema()
        if least == 255:
            return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        if most == 0:
            return np.full((height, width, 3), 255 * self._white_background, np.uint8)
        return without_alpha(pixels, self._white_background)

    def close(self) -> None:
        self._slide.close()
