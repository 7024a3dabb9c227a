"""Numbers and lists as a reader wants them."""

from collections.abc import Iterable

import pandas as pd

NAMES_SHOWN = 12


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def number(value: float | None, decimals: int = 0) -> str:
    return "" if pd.isna(value) else f"{value:,.{decimals}f}"


def brief(value: float | None) -> str:
    """About three digits, and no exponent."""
    if value is None or pd.isna(value):
        return ""
    text = number(value, (abs(value) < 100) + (abs(value) < 10))
    text = text.rstrip("0").removesuffix(".") if "." in text else text
    return "0" if text == "-0" else text


def p_value(p: float | None) -> str:
    return "" if p is None or pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def listed(names: Iterable[str], most: int = NAMES_SHOWN) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
