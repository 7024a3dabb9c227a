"""A lab's own protocol: a TOML file that says how its species or scheme differs from a shipped one."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gonadia.errors import GonadiaError, cause_of
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED, Protocol, load_protocol, protocol_names

REQUIRED = ("species", "stain", "fluorescent", "scheme", "stages")
# The fields that name stages as well as types.
_NAMING_STAGES = {"only_in", "needs_per_100um", "without_signs", "counts_as", "per_spermatocyte"}
_NAMING_STAGES |= {"hard_to_tell", "after_release", "gallery"}
MAX_KB = 100
DEFAULT_BASES = {True: "mouse-dapi", False: "dog-he"}  # by `fluorescent`


def shipped_base(protocol: Protocol) -> str:
    """The name of the shipped protocol whose model `protocol` is read with, unless another is given."""
    return protocol.base or DEFAULT_BASES[protocol.fluorescent]


def read_protocol(path: Path) -> Protocol:
    """The file's stem is the protocol's name. What the file leaves out is as in the shipped base."""
    try:
        if path.stat().st_size > MAX_KB * 1000:
            raise ValueError(f"a protocol may have {MAX_KB} kB at most")
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if missing := [field for field in REQUIRED if field not in given]:
            raise ValueError(f"it must give {', '.join(missing)}")
        base = _base(given)
        protocol = Protocol.model_validate(
            _inherited(base, given) | given | {"name": path.stem, "base": base.name}
        )
        if fault := next(_faults(protocol), None):
            raise ValueError(fault)
    except ValidationError as error:
        first = error.errors()[0]
        raise GonadiaError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError, TypeError) as error:
        raise GonadiaError(f"{path}: {cause_of(error) if isinstance(error, OSError) else error}") from error
    return protocol


def _base(given: dict[str, Any]) -> Protocol:
    name = given.get("base", DEFAULT_BASES[bool(given["fluorescent"])])
    if name not in protocol_names():
        raise ValueError(f"base: {name!r} is no shipped protocol; choose from {', '.join(protocol_names())}")
    base = load_protocol(name)
    if base.fluorescent != bool(given["fluorescent"]):
        raise ValueError(
            f"base: {name} is for {base.stain}, so fluorescent must be {str(base.fluorescent).lower()}"
        )
    return base


def _inherited(base: Protocol, given: dict[str, Any]) -> dict[str, Any]:
    """The base's fields, less the entries of its tables that name a stage or type which is gone."""
    gone = {*base.stages, *base.types} - {*given["stages"], *given.get("types", base.types)}
    # One name, such as XII, may be another part of the cycle in another scheme.
    gone |= set(base.stages) if list(given["stages"]) != list(base.stages) else set()
    fields = base.model_dump(exclude={"reference"})
    for field, value in fields.items():
        if isinstance(value, dict):
            fields[field] = {key: entry for key, entry in value.items() if not gone & {*_names({key: entry})}}
        elif isinstance(value, list):
            fields[field] = [entry for entry in value if not gone & {*_names(entry)}]
    return fields | ({"gallery": None} if gone & {*_names(base.gallery)} else {})


def _names(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from _names(part)


def _faults(protocol: Protocol) -> Iterator[str]:
    stages, types = list(protocol.stages), protocol.types
    names = [*stages, *types, UNSTAGED]
    if protocol.name == "smear":
        yield "a protocol cannot be called smear; rename the file"
    if len(stages) < 2:
        yield "stages: there must be two or more"
    if not {SERTOLI, OTHER} < set(types):
        yield f"types: there must be {SERTOLI}, {OTHER} and a germ cell"
    for name in names:
        if [other.casefold() for other in names].count(name.casefold()) > 1:
            yield f"the name {name!r} is used twice"
        if not name[:1].isalnum() or set(name) & set(":;"):
            yield f"{name!r}: a name starts with a letter or digit, and has no colon or semicolon"
    for name in protocol.reference.percent if protocol.reference else ():
        if name not in stages:
            yield f"reference: {name!r} is not among the stages"
    unchecked = {"name", "base", "reference", "limits", *REQUIRED[:-1]}
    for field, value in protocol.model_dump(exclude=unchecked).items():
        may_be_stage = field in _NAMING_STAGES
        for name in _names(list(value.values()) if field == "stages" else value):
            if name not in types and not (may_be_stage and name in stages):
                yield f"{field}: {name!r} is not among the {'stages or ' * may_be_stage}types"
