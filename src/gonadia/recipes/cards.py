"""What the shipped models are, what they learned from, and their limits."""

import tomllib
from importlib.resources import files
from typing import Any

from gonadia.models.card import Card
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import STAGES
from gonadia.testis.protocol import load_protocol
from gonadia.training.network_specs import network_spec


def new_card(model: str, command: str) -> Card:
    """A card without tests: those belong to one set of weights, and the accuracy benchmark adds them."""
    texts = tomllib.loads((files("gonadia.recipes") / "cards.toml").read_text(encoding="utf-8"))
    if model == "smear":
        fields = _with_sources(texts[model], texts, command)
        return Card(task="smear", classes=STAGES, cell_types=CELL_TYPES, **fields)
    protocol = load_protocol(model)
    spec, own = network_spec(protocol), texts.get(model, {})
    common = texts["fluorescent" if protocol.fluorescent else "bright-field"]
    fields = _with_sources(common | own, texts, command)
    fields["limits"] = [*own.get("limits", []), *common["limits"]]
    fields["name"] = f"{protocol.species.capitalize()} {protocol.stain.split()[0]} model"
    return Card(
        task="testis",
        protocol=model,
        species=protocol.species,
        stain=protocol.stain,
        classes=list(protocol.stages),
        cell_types=protocol.types,
        um_per_px={"tubules": spec.tubule_um_per_px, "nuclei": spec.cell_um_per_px},
        views=spec.views,
        **fields,
    )


def _with_sources(fields: dict[str, Any], texts: dict[str, Any], command: str) -> dict[str, Any]:
    return fields | {"command": command, "training": [texts["sources"][key] for key in fields["training"]]}
