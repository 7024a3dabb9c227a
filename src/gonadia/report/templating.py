"""Fill the report's templates. Every value is escaped, so users' text stays text."""

import re

import jinja2

from gonadia.errors import Remedy
from gonadia.report import wording

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("gonadia.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    finalize=lambda value: value.on_page if isinstance(value, Remedy) else value,
)
_ENVIRONMENT.filters |= {
    "number": wording.number,
    "brief": wording.brief,
    "p_value": wording.p_value,
    "p_is": wording.p_is,
    "unbroken": lambda text: re.sub(r"\b([pn]) ([=<]) ", "\\1\xa0\\2\xa0", text),
    "counted": wording.counted,
    "listed": wording.listed,
    "rgb": lambda colour: "rgb({},{},{})".format(*colour),
}


def render(template: str, **values: object) -> str:
    return wording.printable(_ENVIRONMENT.get_template(template).render(**values))
