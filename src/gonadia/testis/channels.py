"""Find a channel by its name or number, and the one that shows the nuclei."""

import re

import numpy as np

from gonadia.errors import InputError, Remedy
from gonadia.images.base import COLOURS, ImageInfo
from gonadia.testis.protocol import Protocol

_FOR_DAPI = Remedy("; for DAPI use --protocol mouse-dapi", "; for DAPI choose its own protocol")
_WITH_CHANNEL = Remedy(" with --nuclear-channel", needs="nuclear_channel")


def channel_called(info: ImageInfo, wanted: str) -> int:
    """Return the index of the channel that `wanted` names.

    That is its name in any letter case, its number from 1, or a word of its name that no other has.
    """
    named = [i for i, name in enumerate(_names(info)) if name.strip().casefold() == wanted.strip().casefold()]
    if len(named) == 1:
        return named[0]
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= info.channels:
        return int(wanted) - 1
    word = re.compile(rf"(?<![^\W_])(w\d)?{re.escape(wanted.strip())}(?![^\W_])", re.IGNORECASE)
    named = [i for i, name in enumerate(_names(info)) if word.search(name)]
    if len(named) == 1 and not re.fullmatch(r"\d{0,2}", wanted.strip()):
        return named[0]
    raise InputError(f"no single channel is called {wanted!r}; it has {_choices(info)}")


def channels_to_survey(info: ImageInfo, protocol: Protocol, wanted: str | None) -> list[int]:
    """Return the channels to read. For DAPI in a colour picture that is all three; `only_signal` chooses."""
    if not protocol.fluorescent:
        if info.channels != 3:
            raise InputError(f"it is not an RGB image, as {protocol.stain} is" + _FOR_DAPI)
        return info.colour_order
    if wanted is not None:
        return [channel_called(info, wanted)]
    named = [
        i for i, name in enumerate(_names(info)) if "dapi" in name.casefold() or "hoechst" in name.casefold()
    ]
    if len(named) == 1:
        return named
    if info.channels == 1 or _names(info) == COLOURS:
        return list(range(info.channels))
    raise InputError("say which channel shows the nuclei" + _WITH_CHANNEL + f"; it has {_choices(info)}")


def _names(info: ImageInfo) -> tuple[str, ...]:
    return COLOURS if info.is_rgb and len(set(info.channel_names)) <= 1 else info.channel_names


def _choices(info: ImageInfo) -> str:
    return ", ".join(f"{i} {name}".strip() for i, name in enumerate(_names(info) or [""] * info.channels, 1))


def _is_coloured(sample: np.ndarray) -> bool:
    return bool(np.percentile(np.ptp(sample, axis=1), 99.9) > 0.04 * np.percentile(sample, 99.9))


def check_stain(sample: np.ndarray, protocol: Protocol) -> None:
    """Refuse an image of the wrong kind of light. Bright field is mostly bright, and fluorescence dark."""
    lit = np.median(sample.mean(axis=1)) / max(float(np.percentile(sample.max(axis=1), 99.5)), 1e-9)
    # Glass is bright in all three colours, and a field full of cyan nuclei has no red.
    has_white = np.percentile(sample.min(axis=1), 90) > 0.15 * np.percentile(sample.max(axis=1), 99.5)
    if protocol.fluorescent and lit > 0.4 and has_white and _is_coloured(sample):
        raise InputError(
            f"it looks like a bright-field image, not {protocol.stain}; "
            + Remedy("for H&E use --protocol dog-he, mouse-he or rat-he", "choose a protocol for H&E")
        )
    if not protocol.fluorescent and lit < 0.25:
        raise InputError(f"it looks like fluorescence, not {protocol.stain}" + _FOR_DAPI)


def only_signal(sample: np.ndarray) -> int:
    """Return the column of `sample` (n, 3) that holds a nuclear stain shown in grey or a shade of blue."""
    spread = np.percentile(sample, 99.9, axis=0) - np.percentile(sample, 1, axis=0)
    if not _is_coloured(sample) or spread[-1] > 3 * spread[:-1].max() or _is_one_blue_hue(sample):
        return sample.shape[1] - 1
    raise InputError("say which colour shows the nuclei" + _WITH_CHANNEL + Remedy(" red, green or blue"))


def _is_one_blue_hue(sample: np.ndarray) -> bool:
    """Whether the picture is one signal in blue, azure, cyan or violet, with or without white lettering."""
    light = (sample - np.percentile(sample, 1, axis=0)).clip(0)
    colour = light - light.min(axis=1, keepdims=True)  # white has none
    strength, brightness = colour.max(axis=1), light.max(axis=1)
    is_strong = strength > 0.3 * np.percentile(strength, 99.5)
    # Grey nuclei under a coloured marker are bright without being coloured.
    if is_strong.sum() <= 0.6 * (brightness > 0.3 * np.percentile(strength, 99.5)).sum():
        return False
    hues = colour[is_strong] / strength[is_strong, None]
    hue = np.median(hues, axis=0)
    return bool(hue[2] > 0.75 and (np.abs(hues - hue).max(axis=1) < 0.25).mean() > 0.95)
