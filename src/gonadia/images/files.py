"""Pick the reader for a file."""

from pathlib import Path

import numpy as np

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.photo import DECODERS, Photo
from gonadia.images.scanner import ScannerSlide
from gonadia.images.tiff import Tiff

SCANNER_SUFFIXES = {".svs", ".ndpi", ".mrxs", ".scn"}
# Recognised, so that a batch reports them as failed rather than passing over them.
UNREAD_SUFFIXES = {".czi", ".nd2", ".lif", ".zarr", ".dcm", ".vsi", ".heic", ".webp", ".jp2"}
IMAGE_SUFFIXES = (
    {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".btf"} | SCANNER_SUFFIXES | UNREAD_SUFFIXES
)


def open_image(path: Path, white_background: bool = True, scene: int = 0) -> Image:
    """Open `path` without decoding it. Transparent areas read as white, or else as black.

    `scene` counts from 1, and 0 is the file's first or only one.
    """
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{suffix} files are not supported; export it as TIFF or OME-TIFF")
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError("it is a Git LFS pointer, not the image; fetch it with `git lfs pull`")
    if suffix in SCANNER_SUFFIXES:
        return ScannerSlide(path, white_background)
    if start.startswith((b"II", b"MM")):
        return Tiff(path, white_background, max(0, scene - 1))
    if start.startswith(tuple(DECODERS)):
        return Photo(path, start, white_background)
    raise InputError("it is not a PNG, JPEG, BMP, TIFF or scanner file")


def read_pixels(path: Path) -> np.ndarray:
    """Return a small image whole, as (height, width, channels)."""
    with open_image(path) as image:
        return image.read(0, 0, 0, image.info.width, image.info.height)


def read_rgb(path: Path) -> np.ndarray:
    """Like `read_pixels`, with grey repeated to three channels."""
    pixels = read_pixels(path)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels
