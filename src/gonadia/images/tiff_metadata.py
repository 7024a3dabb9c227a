"""Pixel size, channel names and scenes from the tags of plain, OME and ImageJ TIFF files."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from gonadia.errors import InputError
from gonadia.images.base import calibration, projection_note

_UM_PER_UNIT = {
    "nm": 1e-3,
    "um": 1,
    "µm": 1,
    "μm": 1,
    "\\u00b5m": 1,
    "micron": 1,
    "microns": 1,
    "mm": 1e3,
    "cm": 1e4,
    "inch": 25400,
}


def _ome_pixels(tiff: tifffile.TiffFile, series: int) -> ElementTree.Element | None:
    images = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels") if tiff.ome_metadata else []
    return images[series] if series < len(images) else None


def pixel_size_um(tiff: tifffile.TiffFile, series: int) -> float | None:
    pixels = _ome_pixels(tiff, series)
    if pixels is not None and "PhysicalSizeX" in pixels.attrib:
        size, unit = float(pixels.attrib["PhysicalSizeX"]), pixels.get("PhysicalSizeXUnit", "µm")
    else:
        page = tiff.pages.first
        count, length = page.tags.valueof("XResolution", (0, 1))
        size = length / count if count else 0
        unit = (tiff.imagej_metadata or {}).get("unit") or {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(
            page.resolutionunit, ""
        )
    return calibration(size * _UM_PER_UNIT.get(unit.lower(), 0))


def channel_names(tiff: tifffile.TiffFile, series: int, channels: int) -> tuple[str, ...]:
    pixels = _ome_pixels(tiff, series)
    if pixels is not None:
        names = [
            channel.get("Name", "")
            for channel in pixels.findall("{*}Channel")
            for _ in range(min(channels, int(channel.get("SamplesPerPixel", 1))))
        ]
    else:
        names = (tiff.imagej_metadata or {}).get("Labels", [])
    return tuple(names) if isinstance(names, list) and len(names) == channels and any(names) else ()


def scenes(tiff: tifffile.TiffFile) -> list[int]:
    """The series that are scenes. Outside OME files, any further images are previews."""
    previews = ("thumbnail", "label", "macro", "overview")
    further = enumerate(tiff.series[1:] if tiff.is_ome else [], 1)
    return [
        0,
        *(index for index, series in further if not any(word in series.name.lower() for word in previews)),
    ]


def planes_by_channel(
    axes: str, shape: tuple[int, ...], white_background: bool
) -> tuple[list[list[int]], str]:
    """Return the page numbers that make up each channel, and a note on how other axes are reduced."""
    sizes = {axis: size for axis, size in zip(axes, shape, strict=True) if size > 1}
    unnamed = [size for axis, size in zip(axes, shape, strict=True) if size > 1 and axis not in "CZT"]
    if unnamed and (len(unnamed) > 1 or unnamed[0] > 8 or "C" in sizes):
        raise InputError(
            f"it has {math.prod(shape)} planes and does not say what they are; save it as OME-TIFF"
        )
    note = projection_note(sizes.get("Z", 1), sizes.get("T", 1), white_background)
    pages = np.arange(math.prod(shape)).reshape(list(sizes.values()))
    if "T" in sizes:
        pages = pages.take([0], axis=list(sizes).index("T"))
    across = [index for index, axis in enumerate(sizes) if axis not in "ZT"]
    grouped = np.moveaxis(pages, across[0], 0) if across else pages[None]
    return grouped.reshape(len(grouped), -1).tolist(), note


def ome_files(path: Path) -> list[Path]:
    """The files that an OME-TIFF's planes are spread over, if it names itself among several."""
    with tifffile.TiffFile(path) as tiff:
        links = ElementTree.fromstring(tiff.ome_metadata or "<OME/>").findall(".//{*}TiffData/{*}UUID")
    names = list(dict.fromkeys(link.get("FileName", "") for link in links))
    return [path.with_name(name) for name in names] if path.name in names else [path]
