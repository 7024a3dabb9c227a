"""Arrays behind the readers' interface. A lazy one, such as zarr's or dask's, is read region by region."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import PIL.Image

from gonadia.errors import InputError
from gonadia.images.base import COLOURS, MAX_CHANNELS, Image, ImageInfo, without_alpha

SAMPLE_PX = 32
_OPAQUE = (1, 255, 65535)


class ArrayImage(Image):
    """An array with the axes y and x in that order. It may also have channels, and axes of length 1.

    Three channels without names are RGB, and so are four if the last is opacity. Under fluorescence this
    holds only for (y, x, channel) in 8 bits or floats, because a microscope's third channel is not blue.
    """

    def __init__(
        self,
        pixels: Any,
        um_per_px: float | None = None,
        channel_axis: int | None = None,
        channel_names: Sequence[str] = (),
        white_background: bool = True,
    ) -> None:
        self._pixels, self._white_background = _as_array(pixels), white_background
        shape, dtype = self._pixels.shape, np.dtype(self._pixels.dtype)
        if dtype.kind not in "uif":
            raise InputError(f"its values are of type {dtype}; pass the image's grey levels, as numbers")
        self._dtype = np.dtype(np.float32) if dtype == np.float16 else dtype.newbyteorder("=")
        self._y, self._x, self._channel = _axes(shape, channel_axis)
        width, height = shape[self._x], shape[self._y]
        stored = 1 if self._channel is None else shape[self._channel]
        names = _spelled_out(channel_names)
        if names and len(names) != stored:
            raise InputError(
                f"it has {stored} channel{'s' * (stored > 1)}, and channel_names has {len(names)}"
            )
        is_picture = (self._channel or 0) > self._x and (dtype == np.uint8 or dtype.kind == "f")
        may_be_rgb = not names and (white_background or is_picture)
        has_alpha = may_be_rgb and stored == 4 and self._ends_in_opacity(width, height)
        is_rgb = may_be_rgb and stored - has_alpha == 3
        self._samples = 3 if is_rgb else 1
        self.level_sizes = [(width, height)]
        self.info = ImageInfo(
            *(width, height, stored - has_alpha, self._dtype.name, names, um_per_px),
            is_rgb=is_rgb,
            has_gaps=has_alpha and self._dtype in (np.uint8, np.uint16),
        )

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        if self.info.has_gaps:
            return without_alpha(self._block(region, 0, 4), self._white_background)
        return self._block(region, group, self._samples)

    def _block(self, region: Sequence[int], first: int, count: int) -> np.ndarray:
        """Return (height, width, channels) for `count` channels from the `first`."""
        x, y, width, height = region
        spans = {self._y: slice(y, y + height), self._x: slice(x, x + width)}
        spans |= {} if self._channel is None else {self._channel: slice(first, first + count)}
        index = tuple(spans.get(axis, 0) for axis in range(len(self._pixels.shape)))
        block = np.asarray(self._pixels[index]).astype(self._dtype, copy=False)
        return np.atleast_3d(block.transpose([sorted(spans).index(axis) for axis in spans]))

    def _ends_in_opacity(self, width: int, height: int) -> bool:
        """Whether the fourth channel is flat and full in the middle of the image, as no stain is."""
        alpha = self._block((width // 2, height // 2, SAMPLE_PX, SAMPLE_PX), 3, 1)
        is_flat = alpha.min() == alpha.max()
        return bool(is_flat and (alpha.max() in _OPAQUE or (self._white_background and not alpha.any())))


def _as_array(pixels: Any) -> Any:
    """Return something that can be sliced as NumPy's arrays are. A lazy array stays unread."""
    if isinstance(pixels, PIL.Image.Image) and pixels.mode[0] not in "LIF" and pixels.mode != "RGB":
        pixels = pixels.convert("RGBA" if pixels.has_transparency_data else "RGB")
    if isinstance(getattr(pixels, "dtype", None), np.dtype) and hasattr(pixels, "shape"):
        return pixels
    return np.asarray(pixels)


def _axes(shape: tuple[int, ...], channel_axis: int | None) -> tuple[int, int, int | None]:
    """Return the axes of y, of x and of the channels. By default, the channels are the shortest of three."""
    axes, channel = [axis for axis, length in enumerate(shape) if length != 1], None
    if channel_axis is not None:
        if not (isinstance(channel_axis, Integral) and -len(shape) <= channel_axis < len(shape)):
            raise InputError(f"its shape is {shape}, so it has no channel_axis {channel_axis!r}")
        channel = int(channel_axis) % len(shape)
    elif len(axes) == 3:
        channel = min(reversed(axes), key=shape.__getitem__)
    sides = [axis for axis in axes if axis != channel]
    if len(sides) != 2 or 0 in shape or (channel is not None and shape[channel] > MAX_CHANNELS):
        raise InputError(
            f"its shape is {shape}; pass one plane, as (y, x), (y, x, channel) or (channel, y, x), with "
            f"up to {MAX_CHANNELS} channels. Project a z-stack first, as with pixels.max(axis=0)"
        )
    return sides[0], sides[1], channel


def _spelled_out(names: Sequence[str]) -> tuple[str, ...]:
    """Return the channels' names. A text such as `BGR` gives three colours, and any other text one name."""
    if isinstance(names, str) and sorted(names.lower()) == sorted("rgb"):
        return tuple(COLOURS["rgb".index(letter)] for letter in names.lower())
    return (names,) if isinstance(names, str) else tuple(map(str, names))
