"""Fill the report's templates. Every value is escaped, so users' text stays text."""

import re

import jinja2

from gonadia.errors import Remedy
from gonadia.report.wording import brief, counted, listed, number, p_is, p_value, printable

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("gonadia.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    finalize=lambda value: value.on_page if isinstance(value, Remedy) else value,
)
_ENVIRONMENT.filters |= {own.__name__: own for own in (number, brief, p_value, p_is, counted, listed)}
_ENVIRONMENT.filters["unbroken"] = lambda text: re.sub(r"\b([pn]) ([=<]) ", "\\1\xa0\\2\xa0", text)
_ENVIRONMENT.filters["rgb"] = lambda colour: "rgb({},{},{})".format(*colour)


def render(template: str, **values: object) -> str:
    return printable(_ENVIRONMENT.get_template(template).render(**values))
