"""Fill the report's templates. Every value is escaped, so users' text stays text."""

import jinja2
import pandas as pd

from gonadia.report.findings import counted


def _number(value: float | None, decimals: int = 0) -> str:
    return "" if pd.isna(value) else f"{value:,.{decimals}f}"


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("gonadia.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_ENVIRONMENT.filters |= {
    "number": _number,
    "rgb": lambda colour: "rgb({},{},{})".format(*colour),
    "counted": counted,
}


def render(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(**values)
