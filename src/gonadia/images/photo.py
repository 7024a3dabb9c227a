"""PNG, JPEG, BMP, WebP and HEIC. They cannot be read in part, so they are decoded once, on first use."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    ImageFile,
    ImageOps,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)
from pillow_heif import HeifImageFile

from gonadia.errors import InputError
from gonadia.images.base import Image, ImageInfo, without_alpha

MAX_PHOTO_PX = 150_000_000
# Pillow's `open` warns from 89 megapixels on; the format classes leave the limit to us.
_DECODERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RIFF....WEBP": WebPImagePlugin.WebPImageFile,
    b"....ftyp(hei|hev|mif1|msf1)": HeifImageFile,
}


class Photo(Image):
    """A photograph, turned upright. Its stored resolution is for print, so its pixel size is unknown."""

    def __init__(self, path: Path, white_background: bool, start: bytes) -> None:
        """`start` is the first bytes of the file, which tell its format."""
        decoders = [decoder for magic, decoder in _DECODERS.items() if re.match(magic, start, re.DOTALL)]
        if not decoders:
            raise InputError("it is not a PNG, JPEG, BMP, WebP, HEIC, TIFF or scanner file")
        self._path, self._white_background, self._decoder = path, white_background, decoders[0]
        self._pixels: np.ndarray | None = None
        self._lock = threading.Lock()
        with self._decoder(path) as file:
            width, height = file.size
            if width * height > MAX_PHOTO_PX:
                raise InputError(
                    f"{width} x {height} px is past the limit of {MAX_PHOTO_PX // 10**6} megapixels "
                    f"for {file.format} files; save it as a tiled TIFF"
                )
            stored_mode = str(file.tile[0].args) if file.format == "PNG" else ""
            self._deep = ";16" in stored_mode
            self._grey = file.mode in ("1", "L", "LA", "I", "I;16") or stored_mode == "LA;16B"
            tag = None if self._deep else file.getexif().get(ExifTags.Base.Orientation)
            orientation = tag if isinstance(tag, int) and 1 <= tag <= 8 else 1
            if orientation >= 5:
                width, height = height, width
            has_gaps = file.has_transparency_data
        self._samples, dtype = 1 if self._grey else 3, "uint16" if self._deep else "uint8"
        self.level_sizes = [(width, height)]
        self.info = ImageInfo(
            *(width, height, self._samples, dtype),
            is_rgb=not self._grey,
            has_gaps=has_gaps,
            orientation=orientation,
        )

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        with self._lock:
            if self._pixels is None:
                self._pixels = np.atleast_3d(self._decode())
        x, y, width, height = region
        pixels = self._pixels[y : y + height, x : x + width]
        return without_alpha(pixels, self._white_background) if pixels.shape[2] > self._samples else pixels

    def _decode(self) -> np.ndarray:
        if self._deep:  # Pillow would keep only the upper 8 bits of each colour
            return imagecodecs.png_decode(self._path.read_bytes())
        with self._decoder(self._path) as file:
            ImageOps.exif_transpose(file, in_place=True)
            if file.mode == "I;16":  # a grey HEIC of more than 8 bits
                return (np.asarray(file) >> 8).astype(np.uint8)
            mode = ("L" if self._grey else "RGB") + "A" * file.has_transparency_data
            return np.asarray(file if file.mode == mode else file.convert(mode))
