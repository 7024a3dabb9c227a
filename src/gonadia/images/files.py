"""Pick the reader for a file."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.microscope import MicroscopeFile, slide_files
from gonadia.images.photo import DECODERS, Photo
from gonadia.images.scanner import is_scanner_tiff, open_slide
from gonadia.images.tiff import Tiff
from gonadia.images.tiff_metadata import ome_files

SCANNER_SUFFIXES = {".svs", ".ndpi", ".mrxs", ".scn", ".dcm"}
MICROSCOPE_SUFFIXES = {".czi", ".nd2", ".lif", ".zarr"}
# Recognised, so that a batch reports them as failed rather than passing over them.
UNREAD_SUFFIXES = {".vsi", ".heic", ".webp", ".jp2"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".btf"}
IMAGE_SUFFIXES |= SCANNER_SUFFIXES | MICROSCOPE_SUFFIXES | UNREAD_SUFFIXES


def open_image(path: Path, white_background: bool = True, scene: int = 0) -> Image:
    """Open `path` without decoding it. Transparent areas read as white, or else as black.

    `scene` counts from 1, and 0 is the file's first or only one.
    """
    suffix, index = path.suffix.lower(), max(0, scene - 1)
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{suffix} files are not supported; export it as TIFF or OME-TIFF")
    if suffix == ".zarr" and path.is_dir():
        return MicroscopeFile(path, white_background, index)
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError("it is a Git LFS pointer, not the image; fetch it with `git lfs pull`")
    if suffix in MICROSCOPE_SUFFIXES:
        return MicroscopeFile(path, white_background, index)
    is_tiff = start.startswith((b"II", b"MM"))
    if suffix in SCANNER_SUFFIXES or (is_tiff and is_scanner_tiff(path)):
        return open_slide(path, white_background)
    if is_tiff:
        return Tiff(path, white_background, index)
    if start.startswith(tuple(DECODERS)):
        return Photo(path, start, white_background)
    raise InputError("it is not a PNG, JPEG, BMP, TIFF or scanner file")


def files_of(path: Path) -> list[Path]:
    """All the files that hold the image at `path`. The first stands for it, whichever of them was given."""
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return [path, *sorted(path.with_suffix("").glob("[!.]*.*"))]
    if suffix == ".zarr" and path.is_dir():
        inside = (part for part in path.rglob("*") if not part.name.startswith(("._", ".DS_Store")))
        return [path, *sorted(filter(Path.is_file, inside), key=Path.as_posix)]
    with suppress(Exception):  # a file that does not open stands alone, and its cause is given later
        if suffix == ".dcm" or ".ome.tif" in path.name.lower():
            parts = slide_files(path) if suffix == ".dcm" else ome_files(path)
            return list(filter(Path.is_file, parts)) or [path]
    return [path]


def read_pixels(path: Path) -> np.ndarray:
    """Return a small image whole, as (height, width, channels)."""
    with open_image(path) as image:
        return image.read(0, 0, 0, image.info.width, image.info.height)


def read_rgb(path: Path) -> np.ndarray:
    """Like `read_pixels`, with grey repeated to three channels."""
    pixels = read_pixels(path)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels
