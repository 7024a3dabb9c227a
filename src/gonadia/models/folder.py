"""Load and write model folders. Loading checks every file and runs no code from the folder."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from gonadia.errors import GonadiaError
from gonadia.models.card import FORMAT, Card
from gonadia.models.classifier import SmearTuning, StageClassifier
from gonadia.models.migrations import migrated_card
from gonadia.models.network import Network

SHIPPED = Path(__file__).parent / "shipped"
CARD, STAGE, TUNING, PROTOCOL = "card.json", "stage.json", "tuning.json", "protocol.json"
NETWORKS = {"smear": ["cells"], "testis": ["tubules", "nuclei"]}
# Shipped models whose networks are stored with another's.
NETWORKS_OF = {"mouse-he": "dog-he", "rat-he": "dog-he"}
QUADRANTS = "quadrants.onnx"  # a network that stages smears in place of the classifier


@dataclass(frozen=True)
class Model:
    card: Card
    networks: dict[str, Network]
    classifier: StageClassifier
    files: dict[str, bytes]  # every file of its folder except the card
    tuning: SmearTuning | None = None


def read_card(folder: Path) -> Card:
    with model_file_errors(folder / CARD):
        fields = json.loads((folder / CARD).read_bytes())
        if fields["format"] > FORMAT:
            raise GonadiaError(f"{folder / CARD}: model format {fields['format']} needs a newer gonadia")
        return Card.model_validate(migrated_card(fields))


def load_model(job: str, folder: Path | None = None, threads: int = 1) -> Model:
    """Load the model for `job` ("smear" or a testis protocol) from `folder`, or else the shipped one."""
    folder = folder or SHIPPED / job
    card = read_card(folder)
    if (card.protocol or card.task) != job:
        raise GonadiaError(f"{folder}: this model is for {card.protocol or card.task}, not {job}")
    is_shipped = folder.resolve() == (SHIPPED / job).resolve()
    networks_in = SHIPPED / NETWORKS_OF.get(job, job) if is_shipped else folder
    paths = [networks_in / f"{name}.onnx" for name in NETWORKS[card.task]]
    paths += [folder / name for name in (STAGE, *filter(card.sha256.get, (QUADRANTS, TUNING, PROTOCOL)))]
    files = {}
    for path in paths:
        with model_file_errors(path):
            files[path.name] = path.read_bytes()
            if hashlib.sha256(files[path.name]).hexdigest() != card.sha256.get(path.name):
                raise ValueError("its checksum differs from the card's")
    return build_model(card, files, threads, folder)


def build_model(card: Card, files: dict[str, bytes], threads: int = 1, folder: Path = Path()) -> Model:
    """Build a model from the contents of its `files`, and put their checksums into its card."""
    networks = {}
    for name in files:
        if name.endswith(".onnx"):
            with model_file_errors(folder / name):
                networks[name.removesuffix(".onnx")] = Network(files[name], threads)
    with model_file_errors(folder / STAGE):
        classifier = StageClassifier.model_validate_json(files[STAGE])
    with model_file_errors(folder / TUNING):
        tuning = SmearTuning.model_validate_json(files[TUNING]) if TUNING in files else None
    return Model(_with_checksums(card, files), networks, classifier, files, tuning)


def as_json(part: BaseModel) -> bytes:
    return part.model_dump_json(indent=1).encode() + b"\n"


def save_model(folder: Path, card: Card, files: dict[str, bytes]) -> None:
    """Write `files` into `folder`, and then the card with their checksums."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / CARD).write_bytes(as_json(_with_checksums(card, files)))


def _with_checksums(card: Card, files: dict[str, bytes]) -> Card:
    checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    return card.model_copy(update={"sha256": checksums})


@contextmanager
def model_file_errors(path: Path) -> Iterator[None]:
    """Turn whatever reading a model's file raises into one line that names the file."""
    try:
        yield
    except GonadiaError:
        raise
    except OSError as error:
        raise GonadiaError(f"{path}: cannot read this model file: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise GonadiaError(f"{path}: damaged model file: {field}: {first['msg']}") from error
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise GonadiaError(f"{path}: damaged model file: {error}") from error
