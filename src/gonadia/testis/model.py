"""Pair a protocol with the model that reads it."""

from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import (
    PROTOCOL,
    STAGE,
    Model,
    as_json,
    build_model,
    load_model,
    model_file_errors,
    read_card,
)
from gonadia.testis.protocol import Protocol, load_protocol, protocol_names
from gonadia.testis.protocol_file import read_protocol, shipped_base

UNTAUGHT = "No model has learned these stages yet, so tubules are unstaged until a person stages them."


def load_testis(protocol: str | Path | Protocol, folder: Path | None) -> tuple[Protocol, Model]:
    """Load a protocol and its model. `protocol` is a TOML file, or names a shipped one or `folder`'s."""
    scheme = find_protocol(protocol, folder)
    model = _load(scheme, folder)
    if folder and not fits(model, scheme):
        raise GonadiaError(f"{folder}: this model's stages or cell types are not those of {scheme.name}")
    return scheme, _adapted(model, scheme)


def starting_model(scheme: Protocol, folder: Path | None) -> Model:
    """Load the model that training starts from. If it has other stages, only its networks are kept."""
    return _adapted(_load(scheme, folder), scheme)


def find_protocol(protocol: str | Path | Protocol, folder: Path | None) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    if Path(protocol).suffix.lower() == ".toml":
        return read_protocol(Path(protocol))
    if folder and (card := read_card(folder)).protocol == protocol and PROTOCOL in card.sha256:
        return _own_protocol(load_model(str(protocol), folder), folder)
    return load_protocol(str(protocol))


def fits(model: Model, scheme: Protocol) -> bool:
    return (model.card.cell_types, model.classifier.classes) == (scheme.types, list(scheme.stages))


def is_shipped(scheme: Protocol) -> bool:
    return scheme.name in protocol_names() and scheme == load_protocol(scheme.name)


def _own_protocol(model: Model, folder: Path) -> Protocol:
    if PROTOCOL not in model.files:
        return load_protocol(model.card.protocol or "")
    with model_file_errors(folder / PROTOCOL):
        return Protocol.model_validate_json(model.files[PROTOCOL])


def _load(scheme: Protocol, folder: Path | None) -> Model:
    if not folder:
        return load_model(shipped_base(scheme))
    # A lab's protocol can take any testis model of its kind of light.
    own = read_card(folder).protocol
    model = load_model(own if own and not is_shipped(scheme) else scheme.name, folder)
    if _own_protocol(model, folder).fluorescent != scheme.fluorescent:
        raise GonadiaError(f"{folder}: this model reads {model.card.stain}, not {scheme.stain}")
    return model


def _adapted(model: Model, scheme: Protocol) -> Model:
    if is_shipped(scheme):
        return model
    card, files, stages = model.card, model.files | {PROTOCOL: as_json(scheme)}, list(scheme.stages)
    if card.cell_types != scheme.types:
        from gonadia.models.graph import read_head, with_head  # onnx is slow to import

        head = read_head(files["nuclei.onnx"]).for_kinds(card.cell_types, scheme.types)
        files["nuclei.onnx"] = with_head(files["nuclei.onnx"], head)
    if not fits(model, scheme) or card.species != scheme.species:
        files[STAGE] = as_json(StageClassifier(classes=stages, bias=[0] * len(stages), weights={}))
        name = f"The networks of the {card.species} {card.stain} model"
        card = card.model_copy(update={"name": name, "tests": [], "caution": UNTAUGHT})
    facts = scheme.model_dump(include={"species", "stain"})
    facts |= {"protocol": scheme.name, "classes": stages, "cell_types": scheme.types}
    overrides = scheme.model_dump(include={"min_score", "sure_score"}, exclude_none=True)
    facts["thresholds"] = card.thresholds.model_copy(update=overrides)
    return build_model(card.model_copy(update=facts), files)
