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


def sheet_endpoints(slides: pd.DataFrame, job: str) -> Iterator[Endpoint]:
    """`slides` has each slide's `animal` and texts. An animal's value is the mean of its testes."""
    for name in (name for name in slides if not _LABEL.fullmatch(name)):
        by_testis = (
            _numbers(slides[name]).groupby([slides.animal, sides_of(slides).fillna("")]).mean().dropna()
        )
        if len(by_testis):
            label = f"sheet_{name}" if name in MEASURES else name  # such as a diameter measured by hand
            pooled = Endpoint(f"{job} {label}", "sheet", by_testis.groupby("animal").mean(), job, type=label)
            yield pooled
            by_side = by_testis.unstack().reindex(columns=SIDES)
            if by_side.left.sub(by_side.right).any():  # a body weight is the same on both sides
                yield from (replace(pooled, values=by_side[side].dropna(), side=side) for side in SIDES)


def _numbers(texts: pd.Series) -> pd.Series:
    """A text without a digit, such as `n/a`, is a gap. Any other that is no number rules out the column."""
    texts = texts.astype("string").str.strip()
    is_grouped = (
        texts[texts.str.contains(",", na=False)].str.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    )
    written = texts.where(texts.str.contains(r"\d", na=False)).str.replace(",", "" if is_grouped else ".")
    numbers = pd.to_numeric(written, errors="coerce").astype(float)
    return (
        numbers.where(numbers.abs() < 1e100) if numbers.count() == written.count() else numbers * float("nan")
    )
