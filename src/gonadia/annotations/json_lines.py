"""Write many JSON objects of one shape at once. Columns are bytes, padded with spaces to one width."""

from collections.abc import Sequence

import numpy as np

Column = np.ndarray | str  # (n, width) bytes, or a text that every line shares


def texts(choices: Sequence[str], picks: np.ndarray) -> np.ndarray:
    encoded = [choice.encode() for choice in choices]
    width = max(map(len, encoded))
    return _bytes(np.array([text.rjust(width) for text in encoded])[picks])


def numbers(values: np.ndarray, decimals: int = 0) -> np.ndarray:
    """`values` of any shape as (..., width). What is not a number becomes 0."""
    whole, fraction = np.divmod(
        np.rint(np.abs(np.nan_to_num(values)) * 10**decimals).astype(int), 10**decimals
    )
    signed = np.where(values < 0, -whole - 1, whole)  # -0.5 has a sign too
    first = int(signed.min())
    span = range(first, int(signed.max()) + 1)
    column = texts([str(n) if n >= 0 else f"-{-n - 1}" for n in span], signed - first)
    if not decimals:
        return column
    return joined([column, texts([f".{n:0{decimals}d}" for n in range(10**decimals)], fraction)])


def hexadecimal(values: np.ndarray, width: int) -> np.ndarray:
    return np.frombuffer(b"0123456789abcdef", np.uint8)[values[:, None] >> 4 * np.arange(width)[::-1] & 15]


def joined(columns: Sequence[Column]) -> np.ndarray:
    shape = next(column.shape[:-1] for column in columns if not isinstance(column, str))
    parts = [np.frombuffer(c.encode(), np.uint8) if isinstance(c, str) else c for c in columns]
    return np.concatenate([np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts], axis=-1)


def _bytes(strings: np.ndarray) -> np.ndarray:
    return strings.view(np.uint8).reshape(*strings.shape, strings.itemsize)
