"""Numbers and lists as a reader wants them."""

import re
from collections.abc import Iterable

import pandas as pd

NAMES_SHOWN = 12
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Replace the characters that no page or SVG file may hold."""
    return _NOT_IN_XML.sub("\ufffd", str(text))


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def number(value: float | None, decimals: int = 0) -> str:
    return "" if pd.isna(value) else f"{value:,.{decimals}f}"


def brief(value: float | None) -> str:
    """About three digits, and no exponent."""
    if value is None or pd.isna(value):
        return ""
    text = number(value, sum(abs(value) < limit for limit in (100, 10, 0.1, 0.01, 0.001)))
    text = text.rstrip("0").removesuffix(".") if "." in text else text
    return "0" if text == "-0" else text


def p_value(p: float | None) -> str:
    return "" if p is None or pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_is(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def with_unit(value: float, unit: str) -> str:
    """Write a value with its unit, as in `50% of days`, `1 day` and `4.5 days`."""
    text = brief(value)
    if unit.startswith("%"):
        return text + unit
    return f"{text} {unit.removesuffix('s') if text in ('1', '-1') else unit}".strip()


def listed(names: Iterable[str], most: int = NAMES_SHOWN, separator: str = ", ") -> str:
    names = list(names)
    more = f"{separator}and {len(names) - most:,} more".removeprefix(",") if len(names) > most else ""
    return separator.join(names[:most]) + more
