"""What the shipped models are, what they learned from, and their limits."""

import tomllib
from pathlib import Path

from gonadia.images.sources import content_hash
from gonadia.models.card import Card
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.recipes.smear_examples import staged_rows
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import STAGES
from gonadia.testis.protocol import load_protocol
from gonadia.training.network_specs import network_spec


def new_card(model: str, command: str, data: Path) -> Card:
    """Return a card without tests. Those belong to one set of weights, and a benchmark adds them."""
    texts = tomllib.loads((datasets.OWN / "cards.toml").read_text(encoding="utf-8"))
    if model == "smear":
        fields = texts[model] | {"task": model, "classes": STAGES, "cell_types": CELL_TYPES}
    else:
        protocol, own = load_protocol(model), texts.get(model, {})
        spec = network_spec(protocol)
        common = texts["fluorescent" if protocol.fluorescent else "bright-field"]
        fields = common | own | {"task": "testis", "protocol": model, "views": spec.views}
        fields["name"] = f"{protocol.species.capitalize()} {protocol.stain.split()[0]} model"
        fields["limits"] = own.get("limits", []) + common["limits"]
        fields["um_per_px"] = {"tubules": spec.tubule_um_per_px, "nuclei": spec.cell_um_per_px}
        fields |= {"species": protocol.species, "stain": protocol.stain}
        fields |= {"classes": list(protocol.stages), "cell_types": protocol.types}
    fields["training"] = [texts["sources"][key] for key in fields["training"]]
    return with_training_images(Card(command=command, **fields), data)


def with_training_images(card: Card, data: Path) -> Card:
    """List the files that the model learns from in its card, so that none of them passes for a test."""
    files = _training_files(card.protocol or card.task, data)
    return card.model_copy(update={"training_images": []}).adding_images(map(content_hash, files))


def _training_files(model: str, data: Path) -> list[Path]:
    if model == "smear":
        lavages = datasets.lavage_training_rows(data).query("for_network")
        parts = (datasets.smear_training_rows(data), lavages, staged_rows(data))
        return [data / "smear" / file for file in {file for rows in parts for file in rows.file}]
    # What only shows a model other tissue could not test it anyway.
    if load_protocol(model).fluorescent:
        panels = (data / "dapi" / "nakata" / file for file in datasets.nakata_training_panels(data).file)
        return [*data.glob("dapi/staged/*.png"), *data.glob("dapi/strip/0[4-7].png"), *panels]
    # The nucleus network learned from every bear, and from the mink that the tubule network learned from.
    return [
        *datasets.carnivores(data, "", left_out=datasets.TEST_MINK),
        *data.glob("he/mouse_fields/images/*"),
        *(picture.path for use in ("train", "tuning") for picture in lab_pictures(data, use).values()),
        *datasets.nuinsseg_split(data)[0],
    ]
