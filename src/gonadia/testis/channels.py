"""Find a channel by its name or number, and the one that shows the nuclei."""

import numpy as np

from gonadia.errors import InputError
from gonadia.images.base import ImageInfo
from gonadia.testis.protocol import Protocol

COLOURS = ("red", "green", "blue")


def channel_called(info: ImageInfo, wanted: str) -> int:
    """`wanted` is a channel's name in any letter case, or its number from 1."""
    named = [i for i, name in enumerate(_names(info)) if name.strip().casefold() == wanted.strip().casefold()]
    if len(named) == 1:
        return named[0]
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= info.channels:
        return int(wanted) - 1
    raise InputError(f"no single channel is called {wanted!r}; it has {_choices(info)}")


def channels_to_survey(info: ImageInfo, protocol: Protocol, wanted: str | None) -> list[int]:
    """All three of a colour picture, whose nuclear one shows only in its pixels."""
    if not protocol.fluorescent:
        if info.channels != 3:
            raise InputError(
                f"it is not an RGB image, as {protocol.stain} is; for DAPI use --protocol mouse-dapi"
            )
        return [0, 1, 2]
    if wanted is not None:
        return [channel_called(info, wanted)]
    named = [
        i for i, name in enumerate(_names(info)) if "dapi" in name.casefold() or "hoechst" in name.casefold()
    ]
    if len(named) == 1:
        return named
    if info.channels == 1 or _names(info) == COLOURS:
        return list(range(info.channels))
    raise InputError(f"say which channel shows the nuclei with --nuclear-channel; it has {_choices(info)}")


def _names(info: ImageInfo) -> tuple[str, ...]:
    return COLOURS if info.is_rgb and len(set(info.channel_names)) <= 1 else info.channel_names


def _choices(info: ImageInfo) -> str:
    return ", ".join(f"{i} {name}".strip() for i, name in enumerate(_names(info) or [""] * info.channels, 1))


def _is_coloured(sample: np.ndarray) -> bool:
    return bool(np.percentile(np.ptp(sample, axis=1), 99.9) > 0.04 * np.percentile(sample, 99.9))


def check_stain(sample: np.ndarray, protocol: Protocol) -> None:
    """In transmitted light most of a slide is bright; under fluorescence most of it is dark."""
    lit = np.median(sample.mean(axis=1)) / max(float(np.percentile(sample.max(axis=1), 99.5)), 1e-9)
    if protocol.fluorescent and lit > 0.4 and _is_coloured(sample):
        raise InputError(
            f"it looks like a bright-field image, not {protocol.stain}; for H&E use --protocol dog-he"
        )
    if not protocol.fluorescent and lit < 0.25:
        raise InputError(
            f"it looks like fluorescence, not {protocol.stain}; for DAPI use --protocol mouse-dapi"
        )


def only_signal(sample: np.ndarray) -> int:
    """The column that holds a nuclear stain saved as a grey or a blue picture."""
    spread = np.percentile(sample, 99.9, axis=0) - np.percentile(sample, 1, axis=0)
    if not _is_coloured(sample) or spread[-1] > 3 * spread[:-1].max():
        return sample.shape[1] - 1
    raise InputError("say which colour shows the nuclei with --nuclear-channel red, green or blue")
