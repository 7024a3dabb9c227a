"""The model of a call, which is loaded once and then kept while its files stay as they are."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.models.folder import CARD, Model, load_model, read_card
from gonadia.models.network import on_device
from gonadia.options import PathLike
from gonadia.study.records import SMEAR_JOB
from gonadia.testis.model import find_protocol, load_testis
from gonadia.testis.protocol import Protocol, protocol_names

MODELS_KEPT = 4


def smear_model(model: PathLike | Model | None, device: str) -> Model:
    if isinstance(model, Model):
        return model
    folder = _folder(model)
    return _smear_model(folder, device, _stamp(folder and folder / CARD))


def testis_model(
    protocol: PathLike | Protocol | None, model: PathLike | Model | None, device: str
) -> tuple[Protocol, Model]:
    """`protocol` may be left out beside a model folder, whose card names it."""
    folder = None if isinstance(model, Model) else _folder(model)
    if protocol is None and folder:
        protocol = read_card(folder).protocol
    if isinstance(protocol, os.PathLike):
        protocol = os.fspath(protocol)
    if isinstance(model, Model) and isinstance(protocol, str | Protocol):
        return find_protocol(protocol, None), model
    if not isinstance(protocol, str):
        raise GonadiaError(f"give the protocol: {', '.join(protocol_names())}, or a TOML file")
    return _testis_model(protocol, folder, device, _stamp(Path(protocol), folder and folder / CARD))


@lru_cache(MODELS_KEPT)
def _smear_model(folder: Path | None, device: str, _stamp: tuple) -> Model:
    return _on(load_model(SMEAR_JOB, folder), device)


@lru_cache(MODELS_KEPT)
def _testis_model(protocol: str, folder: Path | None, device: str, _stamp: tuple) -> tuple[Protocol, Model]:
    scheme, model = load_testis(protocol, folder)
    return scheme, _on(model, device)


def _on(model: Model, device: str) -> Model:
    return replace(model, networks=on_device(model.networks, device))


def _folder(model: PathLike | None) -> Path | None:
    if not isinstance(model, str | os.PathLike | None):
        raise GonadiaError(f"pass the path of a model folder as the model, and not a {type(model).__name__}")
    return None if model is None else Path(model)


def _stamp(*paths: Path | None) -> tuple[bytes, ...]:
    """The content of a protocol's file, and of a card, which holds the checksums of its model."""
    return tuple(path.read_bytes() for path in paths if path and path.is_file())
