"""Open an image with the reader that fits it."""

from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
from openslide import OpenSlide

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.joined import ChannelFiles, JoinedImage, channel_paths
from gonadia.images.microscope import MicroscopeFile, slide_files
from gonadia.images.photo import Photo
from gonadia.images.scanner import open_slide
from gonadia.images.square_pixels import SquarePixels
from gonadia.images.tiff import Tiff
from gonadia.images.tiff_metadata import ome_files

MICROSCOPE_SUFFIXES = (".czi", ".nd2", ".lif", ".zarr")
SCANNER_SUFFIXES = (".mrxs", ".dcm", ".ndpi")
# These files are told by their content, whichever of the extensions they have.
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".lsm", ".svs", ".scn", ".bif")
PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp", ".heic", ".heif", ".hif")
READ_SUFFIXES = MICROSCOPE_SUFFIXES + SCANNER_SUFFIXES + TIFF_SUFFIXES + PHOTO_SUFFIXES
# Images that no reader opens. A batch reports them as failed rather than passing over them.
UNREAD_SUFFIXES = (".vsi", ".jp2", ".isyntax", ".oir", ".oib", ".zvi", ".ims", ".vms")
IMAGE_SUFFIXES = frozenset(READ_SUFFIXES + UNREAD_SUFFIXES)


def open_image(
    path: Path, white_background: bool = True, scene: int = 0, channel_files: ChannelFiles = ()
) -> Image:
    """Open `path` without decoding it. Transparent areas are white with `white_background`, else black.

    `scene` counts from 1, and 0 is the file's first or only one. With `channel_files`, the image is
    those files, as one channel each.
    """
    with ExitStack() as files:  # they are closed here if a reader fails, and otherwise with the image
        open_file = partial(_open_file, files, white_background=white_background, scene=max(0, scene - 1))
        image = JoinedImage(path, channel_files, open_file) if channel_files else open_file(path)
        image = image if image.info.y_stretch == 1 else SquarePixels(image)
        image.files = files.pop_all()
    return image


def _open_file(files: ExitStack, path: Path, white_background: bool, scene: int) -> Image:
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{suffix} files are not supported; export it as TIFF or OME-TIFF")
    if suffix == ".zarr" and path.is_dir():
        return MicroscopeFile(files, path, white_background, scene)
    with path.open("rb") as file:
        start = file.read(64)
    if suffix not in READ_SUFFIXES:  # as in a folder, where it would be skipped
        raise InputError(f"its name does not end as an image's does: {' '.join(sorted(READ_SUFFIXES))}")
    if not start:
        raise InputError("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError("it is a Git LFS pointer, not the image; fetch it with `git lfs pull`")
    if suffix in MICROSCOPE_SUFFIXES:
        return MicroscopeFile(files, path, white_background, scene)
    is_tiff = start.startswith((b"II", b"MM"))
    # A scanner's TIFF keeps its pixel size where only OpenSlide looks.
    is_from_scanner = is_tiff and OpenSlide.detect_format(path) not in (None, "generic-tiff")
    if is_from_scanner or suffix in SCANNER_SUFFIXES:
        return open_slide(files, path, white_background, scene)
    return Tiff(files, path, white_background, scene) if is_tiff else Photo(path, white_background, start)


def files_of(path: Path, channel_files: ChannelFiles = ()) -> list[Path]:
    """Return all the files that hold the image at `path`. An image in several is known by the first."""
    if channel_files:
        return [file for part in channel_paths(path, channel_files) for file in files_of(part)]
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
    """Return a small image whole. A grey one is repeated in three channels."""
    pixels = read_pixels(path)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels
