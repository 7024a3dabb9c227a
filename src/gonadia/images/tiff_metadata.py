"""Pixel size, channel names and scenes from the tags of plain, OME and ImageJ TIFF files."""

from xml.etree import ElementTree

import tifffile

from gonadia.images.base import calibration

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
        names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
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
