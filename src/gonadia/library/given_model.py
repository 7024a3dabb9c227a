"""The model of a call, which is loaded once and then kept while its files stay as they are."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from gonadia.errors import GonadiaError
from gonadia.models.folder import CARD, Model, load_model, read_card
from gonadia.models.network import on_device
from gonadia.options import PathLike
from gonadia.study.records import SMEAR_JOB
from gonadia.testis.model import load_testis
from gonadia.testis.protocol import Protocol, protocol_names

MODELS_KEPT = 4


def smear_model(model: PathLike | Model | None, device: str) -> Model:
    return model if isinstance(model, Model) else _kept(None, _folder(model), device)[1]


def testis_model(
    protocol: PathLike | Protocol | None, model: PathLike | Model | None, device: str
) -> tuple[Protocol, Model]:
    """`protocol` may be left out beside a model folder, whose card names it."""
    if isinstance(protocol, Protocol) and isinstance(model, Model):  # a study has loaded them
        return protocol, model
    folder = _folder(model)
    protocol = protocol or (folder and read_card(folder).protocol)
    if not isinstance(protocol, str | os.PathLike):
        raise GonadiaError(f"give the protocol: {', '.join(protocol_names())}, or a TOML file")
    return _kept(os.fspath(protocol), folder, device)


def _kept(protocol: str | None, folder: Path | None, device: str) -> tuple[Any, Model]:
    """A model is loaded again once its protocol's file or its card changes. The card holds its checksums."""
    files = (protocol and Path(protocol), folder and folder / CARD)
    return _load(protocol, folder, device, *(path.read_bytes() for path in files if path and path.is_file()))


@lru_cache(MODELS_KEPT)
def _load(protocol: str | None, folder: Path | None, device: str, *_contents: bytes) -> tuple[Any, Model]:
    scheme, model = load_testis(protocol, folder) if protocol else (None, load_model(SMEAR_JOB, folder))
    return scheme, replace(model, networks=on_device(model.networks, device))


def _folder(model: object) -> Path | None:
    if not isinstance(model, str | os.PathLike | None):
        raise GonadiaError(f"pass the path of a model folder as the model, and not a {type(model).__name__}")
    return None if model is None else Path(model)
