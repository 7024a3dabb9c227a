"""Make endpoints of the numbers in a sample sheet, such as testis weights."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gonadia.analysis.measures import MEASURES, SIDES, Endpoint, sides_of

# The numbers under these headings are labels or settings, and were not measured on the animal.
_LABEL = re.compile(
    r"dose.*|um_per_px|.*_(id|no|nr|code|date)|(id|no|animal|group|side|sex|cage|litter|batch|block|cohort|"
    r"slide|section|scene|field|replicate|experiment|period|date|day|time|year|magnification)(_number)?"
)
# A unit may follow a number, as in `0.11 g`.
_NUMBER = r"^([-+]?[\d.,]*\d(?:e[-+]?\d+)?)\s*(|%|[mµμuknc]?(?:g|m|l)(?:/[md]?l)?)$"


def sheet_endpoints(slides: pd.DataFrame, job: str) -> Iterator[Endpoint]:
    """`slides` has each slide's `animal` and texts. An animal's value is the mean of its testes."""
    for name, (numbers, unreadable) in _columns(slides).items():
        if numbers.count() and not unreadable:
            by_testis = numbers.groupby([slides.animal, sides_of(slides).fillna("")]).mean().dropna()
            label = f"sheet_{name}" if name in MEASURES else name  # such as a diameter measured by hand
            pooled = Endpoint(f"{job} {label}", "sheet", by_testis.groupby("animal").mean(), job, type=label)
            yield pooled
            by_side = by_testis.unstack().reindex(columns=SIDES)
            if by_side.left.sub(by_side.right).any():  # a body weight is the same on both sides
                yield from (replace(pooled, values=by_side[side].dropna(), side=side) for side in SIDES)


def spoilt_columns(slides: pd.DataFrame) -> dict[str, list[str]]:
    """The columns that hold mostly numbers and are no endpoints, each with the texts that are in the way."""
    return {name: odd for name, (numbers, odd) in _columns(slides).items() if numbers.count() >= len(odd) > 0}


def _columns(slides: pd.DataFrame) -> dict[str, tuple[pd.Series, list[str]]]:
    return {name: _numbers(slides[name]) for name in slides if not _LABEL.fullmatch(name)}


def _numbers(texts: pd.Series) -> tuple[pd.Series, list[str]]:
    """The numbers, and the texts that are no number in the column's usual unit.

    A text without a digit, such as `n/a`, is a gap.
    """
    texts = texts.astype("string").str.strip()
    digits, units = (part for _, part in texts.str.lower().str.extract(_NUMBER).items())
    with_comma = digits[digits.str.contains(",", na=False)]
    is_grouped = with_comma.str.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    numbers = pd.to_numeric(digits.str.replace(",", "" if is_grouped else "."), errors="coerce").astype(float)
    numbers = numbers.where((numbers.abs() < 1e100) & units.isin(units.mode()[:1]))
    return numbers, texts[numbers.isna() & texts.str.contains(r"\d", na=False)].tolist()
