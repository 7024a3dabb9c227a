"""Fill the report's templates. Every value is escaped, so users' text stays text."""

import re

import jinja2

from gonadia.report import wording

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("gonadia.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_ENVIRONMENT.filters |= {
    "number": wording.number,
    "brief": wording.brief,
    "p_value": wording.p_value,
    "counted": wording.counted,
    "listed": wording.listed,
    "rgb": lambda colour: "rgb({},{},{})".format(*colour),
}


def render(template: str, **values: object) -> str:
    return _NOT_IN_XML.sub("\ufffd", _ENVIRONMENT.get_template(template).render(**values))
