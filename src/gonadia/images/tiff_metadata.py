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


def _ome_pixels(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    return ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.ome_metadata else None


def pixel_size_um(tiff: tifffile.TiffFile) -> float | None:
    pixels = _ome_pixels(tiff)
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


def channel_names(tiff: tifffile.TiffFile, channels: int) -> tuple[str, ...]:
    pixels = _ome_pixels(tiff)
    if pixels is not None:
        names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    else:
        names = (tiff.imagej_metadata or {}).get("Labels", [])
    return tuple(names) if isinstance(names, list) and len(names) == channels and any(names) else ()


def scene_count(tiff: tifffile.TiffFile) -> int:
    """Only OME marks its further images as scenes; in other files they are previews."""
    if not tiff.is_ome:
        return 1
    previews = ("thumbnail", "label", "macro", "overview")
    return 1 + sum(not any(word in series.name.lower() for word in previews) for series in tiff.series[1:])
