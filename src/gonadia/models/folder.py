"""Load and write model folders. Loading checks every file and runs no code from the folder."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from gonadia.errors import GonadiaError
from gonadia.models.card import FORMAT, Card
from gonadia.models.classifier import StageClassifier
from gonadia.models.network import Network

SHIPPED = Path(__file__).parent / "shipped"
CARD, STAGE = "card.json", "stage.json"
NETWORKS = {"smear": ["cells"], "testis": ["tubules", "nuclei"]}
OPTIONAL_NETWORKS = ["quadrants"]  # stages a smear in place of the classifier


@dataclass(frozen=True)
class Model:
    card: Card
    networks: dict[str, Network]
    classifier: StageClassifier


def load_model(job: str, folder: Path | None = None, threads: int = 1) -> Model:
    """Load the model for `job` ("smear" or a testis protocol) from `folder`, or else the shipped one."""
    folder = folder or SHIPPED / job
    with _blaming(folder / CARD):
        fields = json.loads((folder / CARD).read_bytes())
        if fields["format"] > FORMAT:
            raise GonadiaError(f"{folder / CARD}: model format {fields['format']} needs a newer gonadia")
        card = Card.model_validate(fields)
    if (card.protocol or card.task) != job:
        raise GonadiaError(f"{folder}: this model is for {card.protocol or card.task}, not {job}")

    def verified(name: str) -> bytes:
        content = (folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != card.sha256.get(name):
            raise ValueError("its checksum differs from the card's")
        return content

    networks = {}
    for name in NETWORKS[card.task] + [n for n in OPTIONAL_NETWORKS if f"{n}.onnx" in card.sha256]:
        with _blaming(folder / f"{name}.onnx"):
            networks[name] = Network(verified(f"{name}.onnx"), threads)
    with _blaming(folder / STAGE):
        return Model(card, networks, StageClassifier.model_validate_json(verified(STAGE)))


def write_model(folder: Path, card: Card, classifier: StageClassifier) -> None:
    """Complete a folder that already holds its networks."""
    (folder / STAGE).write_text(classifier.model_dump_json(indent=1) + "\n", encoding="utf-8")
    names = [*sorted(path.name for path in folder.glob("*.onnx")), STAGE]
    checksums = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}
    write_card(folder, card.model_copy(update={"sha256": checksums}))


def write_card(folder: Path, card: Card) -> None:
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except GonadiaError:
        raise
    except OSError as error:
        raise GonadiaError(f"{path}: cannot read this model file: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise GonadiaError(
            f"{path}: damaged model file: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from error
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise GonadiaError(f"{path}: damaged model file: {error}") from error
