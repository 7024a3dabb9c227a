"""Pixel size, channel names and scenes from the tags of TIFF files: plain, OME, ImageJ and scanners'."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from gonadia.errors import InputError
from gonadia.images.base import projection_note

_MICROMETRE = ("um", "µm", "μm", "\\u00b5m", "micron", "microns")
_UM_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "inch": 25400} | dict.fromkeys(_MICROMETRE, 1)
_TIFF_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
MIN_SCENE_SHARE = 0.3  # of the largest area in a plain TIFF; a level of a pyramid has 0.25 at most
_PREVIEW = re.compile("thumbnail|label|macro|overview", re.IGNORECASE)


def _ome_pixels(tiff: tifffile.TiffFile, series: int) -> ElementTree.Element | None:
    images = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels") if tiff.ome_metadata else []
    return images[series] if series < len(images) else None


def pixel_size_um(tiff: tifffile.TiffFile, series: int) -> tuple[float, float]:
    """Return the width and height of a pixel as the file states them, or 0 where it does not."""
    page = tiff.series[series].keyframe
    if stated := re.search(r"^Aperio.*\|\s*MPP = ([\d.]+)", page.description, re.DOTALL):
        return float(stated[1]), float(stated[1])
    pixels, sizes = _ome_pixels(tiff, series), []
    for axis in "XY":
        if pixels is not None and "PhysicalSizeX" in pixels.attrib:
            size = float(pixels.get(f"PhysicalSize{axis}", 0))
            unit = pixels.get(f"PhysicalSize{axis}Unit", "µm")
        elif tiff.is_lsm:
            size, unit = (tiff.lsm_metadata or {}).get(f"VoxelSize{axis}", 0) * 1e6, "um"
        else:
            count, length = page.tags.valueof(f"{axis}Resolution", (0, 1))
            size = length / count if count else 0
            unit = (tiff.imagej_metadata or {}).get("unit") or _TIFF_UNITS.get(page.resolutionunit, "")
        sizes.append(size * _UM_PER_UNIT.get(unit.lower(), 0))
    return sizes[0], sizes[1]


def channel_names(tiff: tifffile.TiffFile, series: int, channels: int) -> tuple[str, ...]:
    """Return a name for each channel, or none at all."""
    pixels = _ome_pixels(tiff, series)
    if pixels is not None:
        names = [
            channel.get("Name", "")
            for channel in pixels.findall("{*}Channel")
            for _ in range(min(channels, int(channel.get("SamplesPerPixel", 1))))
        ]
    elif tiff.is_qpi:
        names = [_qptiff_name(page.aspage().description) for page in tiff.series[series] if page]
    elif tiff.is_svs:
        names = re.findall(r"\|\s*Dye = ([^|]+)", tiff.series[series].keyframe.description)
    else:
        names = (tiff.imagej_metadata or {}).get("Labels", [])
    return tuple(names) if isinstance(names, list) and len(names) == channels and any(names) else ()


def _qptiff_name(description: str) -> str:
    """Return a channel's dye, and its antibody if that is recorded, as in `Opal 520 (SOX9)`."""
    about = ElementTree.fromstring(description)
    dye, antibody = (about.findtext(tag, "").strip() for tag in ("Name", "Biomarker"))
    return f"{dye} ({antibody})" if dye and antibody not in ("", dye) else dye or antibody


def scenes(tiff: tifffile.TiffFile) -> list[int]:
    """Return the series that are scenes. The others are previews, by their names or by being small."""
    areas = [series.keyframe.imagewidth * series.keyframe.imagelength for series in tiff.series]
    least = 0 if tiff.is_ome else MIN_SCENE_SHARE * max(areas)
    is_preview = [bool(_PREVIEW.search(series.name)) for series in tiff.series]
    # The first image often bears the file's own name, which may hold any word.
    is_preview[0] &= tiff.series[0].size < max(series.size for series in tiff.series)
    found = [index for index, area in enumerate(areas) if area >= least and not is_preview[index]]
    return found or [areas.index(max(areas))]


def palette(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> np.ndarray | None:
    """Return the 8-bit colours that the values stand for, or None if the values are intensities.

    ImageJ also stores a colour table with intensities, to show them in. Such a table runs smoothly.
    """
    table = page.colormap
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or table is None or tiff.is_ome:
        return None
    steps = np.abs(np.diff(table.astype(float))).max(axis=0)
    is_for_display = tiff.is_imagej and np.percentile(steps, 95) < 0.06 * table.max()
    if is_for_display or table.shape[1] < 2**page.bitspersample:
        return None
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)  # some writers fill only 8 bits


def white_to_invert(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> int | None:
    """Return the value to subtract a min-is-white page from, or None for a page that keeps its values.

    ImageJ sets the same tag for an inverting colour table, and one-bit pages are masks.
    """
    if page.photometric != tifffile.PHOTOMETRIC.MINISWHITE or tiff.is_imagej or page.bitspersample == 1:
        return None
    if "PhotometricInterpretation" not in page.tags:
        return None
    return {"u": 2**page.bitspersample - 1, "i": -1}.get(np.dtype(page.dtype).kind, 1)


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
    """Return the files that hold an OME-TIFF's planes. A file that was renamed stands alone."""
    with tifffile.TiffFile(path) as tiff:
        links = ElementTree.fromstring(tiff.ome_metadata or "<OME/>").findall(".//{*}TiffData/{*}UUID")
    names = list(dict.fromkeys(link.get("FileName", "") for link in links))
    return [path.with_name(name) for name in names] if path.name in names else [path]
