"""Whole-slide scanner formats, through OpenSlide."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import openslide
import tifffile

from gonadia.errors import InputError
from gonadia.images.base import Image, ImageInfo, calibration, pixel_aspect, without_alpha
from gonadia.images.microscope import MicroscopeFile
from gonadia.images.tiff import Tiff


def open_slide(files: ExitStack, path: Path, white_background: bool, scene: int) -> Image:
    """Open a scanner's file. OpenSlide gives only 8-bit colour, so other kinds go to the other readers."""
    if path.suffix.lower() == ".mrxs" and not path.with_suffix("").is_dir():
        raise InputError(f"its data folder {path.stem!r} is missing from beside it")
    names: tuple[str, ...] = ()
    if path.suffix.lower() == ".dcm":
        other = MicroscopeFile(files, path, white_background)
        if not (other.info.is_rgb and other.info.dtype == "uint8"):
            return other
        names = other.info.channel_names
    elif (vendor := openslide.OpenSlide.detect_format(path)) in ("aperio", "leica", "ventana"):
        with tifffile.TiffFile(path) as tiff:
            page = max(tiff.series, key=lambda series: series.keyframe.size).keyframe
        if page.bitspersample != 8 or page.samplesperpixel < 3:
            return (Tiff if vendor == "aperio" else MicroscopeFile)(files, path, white_background, scene)
    try:
        slide = files.enter_context(openslide.OpenSlide(path))
    except openslide.OpenSlideUnsupportedFormatError as error:
        raise InputError("it is damaged or cut short, or not of the format that its name says") from error
    image = ScannerSlide(slide, white_background, names)
    if "FLUORESCENCE" in slide.properties.get("mirax.GENERAL.SLIDE_TYPE", ""):
        dyes = MicroscopeFile(files, path, white_background)
        dyes.info = replace(dyes.info, origin_px=image.info.origin_px)
        return dyes
    return image


class ScannerSlide(Image):
    _samples = 3

    def __init__(self, slide: openslide.OpenSlide, white_background: bool, names: tuple[str, ...]) -> None:
        self._slide, self._white_background = slide, white_background
        self.level_sizes = slide.level_dimensions
        tags = slide.properties
        width_um, height_um = (float(tags.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        self.info = ImageInfo(
            *slide.dimensions,
            channels=3,
            dtype="uint8",
            channel_names=names,
            um_per_px=calibration(width_um),
            downsamples=tuple(slide.level_downsamples),
            is_rgb=True,
            origin_px=(
                int(tags.get(openslide.PROPERTY_NAME_BOUNDS_X, 0)),
                int(tags.get(openslide.PROPERTY_NAME_BOUNDS_Y, 0)),
            ),
            has_gaps=tags[openslide.PROPERTY_NAME_VENDOR] not in ("aperio", "hamamatsu"),
            y_stretch=pixel_aspect(width_um, height_um),
        )

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        (x, y, width, height), step = region, self.info.downsamples[level]
        rgba = self._slide.read_region((round(x * step), round(y * step)), level, (width, height))
        pixels, (least, most) = np.asarray(rgba), rgba.getchannel("A").getextrema()
        if least == 255:
            return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        if most == 0:
            return np.full((height, width, 3), 255 * self._white_background, np.uint8)
        return without_alpha(pixels, self._white_background)
