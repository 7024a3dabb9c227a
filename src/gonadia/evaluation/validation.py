"""`gonadia evaluate`: test a model on the labelled images that it has not learned from."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.evaluation.calls import model_calls, stored_calls
from gonadia.evaluation.compare import compare
from gonadia.evaluation.intervals import MIN_UNITS
from gonadia.evaluation.scores import Tables
from gonadia.labels.model import LabelledImage, Labels, animals_of
from gonadia.labels.sources import is_study
from gonadia.models.card import Card
from gonadia.models.folder import load_model
from gonadia.study.store import open_study
from gonadia.testis.model import load_testis


@dataclass(frozen=True)
class Validation:
    """The result of `gonadia evaluate`."""

    source: Path  # of the labels
    cards: list[Card]  # of the models that were tested
    scheme: str
    images: list[LabelledImage]
    tables: Tables
    cautions: list[str]  # they qualify every figure
    trained_on: list[str]  # images that were left out, because the model had learned from them
    failed: dict[str, str]
    folder: Path


def validate(labels: Labels, model_folder: Path | None, stages: int | None, out: Path) -> Validation:
    """Test a model. Without a `model_folder`, a study is scored by the calls that it holds."""
    source, protocol = labels.source, labels.protocol
    if not labels.images:
        raise GonadiaError(f"{source}: it holds no labels. A call that nobody confirmed is not a label")
    with ExitStack() as opened:
        if is_study(source) and not model_folder:
            study = opened.enter_context(open_study(source))
            ids = {image.entry.run for image in labels.images if image.entry}
            runs = [run for run in study.runs() if run["id"] in ids]
            own = min(run["settings"].get("stages", 3) for run in runs)
            if (stages := stages or own) > own:
                raise GonadiaError(f"{source}: its smears were not all analysed with --stages 4")
            cards = list({str(run["card"]["sha256"]): Card(**run["card"]) for run in runs}.values())
            labels = replace(labels.in_stages(stages), workers=1)
            call = partial(stored_calls, study, labels)
        else:
            model = load_testis(protocol, model_folder)[1] if protocol else load_model("smear", model_folder)
            cards, labels = [model.card], labels.in_stages(stages)
            call = partial(model_calls, model, labels)
        trained_on = [own.file for own in labels.images if any(c.was_trained_on(own.sha256) for c in cards)]
        if not (fresh := [image for image in labels.images if image.file not in trained_on]):
            raise GonadiaError(
                f"{source}: the model was trained on all {len(trained_on)} of these images, so they are no"
                " test of it; label images of other animals"
            )
        called = labels.map(call, fresh)
    images = [image for image, _ in called]
    cautions = [*_about_the_test(images, cards, trained_on), *_about_the_reference(images), *labels.notes]
    tables = compare(called, labels.cycle, labels.cell_types)
    scheme = protocol.scheme if protocol else f"{labels.smear_stages} estrous stages"
    return Validation(source, cards, scheme, images, tables, cautions, trained_on, labels.failed, out)


def _about_the_test(images: list[LabelledImage], cards: list[Card], trained_on: list[str]) -> Iterator[str]:
    if trained_on:
        yield f"The model was trained on {len(trained_on)} of the labelled images, so those were left out."
    if not all(card.training_images for card in cards):
        yield "The model's card does not list its training images, so make sure that these are none of them."
    animals = set(animals_of(images))
    if known := sorted(name for name in animals if any(card.knows_animal(name) for card in cards)):
        yield (
            f"The model was trained on animals that are also called {', '.join(known)}."
            " If they are the same animals, these figures are too good."
        )
    if animals == {""}:
        yield "No intervals: the labels name no animals. Name them by subfolder, --sheet or --pattern."
    elif len(animals) < MIN_UNITS:
        yield f"No intervals: they need {MIN_UNITS} animals or slides, and these labels have {len(animals)}."


def _about_the_reference(images: list[LabelledImage]) -> Iterator[str]:
    labels = [label for image in images for own in (image.stages, image.cells) for label in own.labels]
    if corrected := sum(not label.blind for label in labels):
        yield (
            f"The reference was made by correcting the model: {corrected:,} of its {len(labels):,} labels."
            " A reader who sees a call tends to accept it, and one who picks the calls to look at picks no"
            " fair sample. For a validation, score a random sample blind."
        )
    partly = [own for image in images for own in (image.stages, image.cells) if not own.complete]
    if any(own.drawn for own in partly) or any(own.cells and not own.cells.complete for own in images):
        yield (
            "Some images are partly labelled. What the model found where nobody labelled is not counted as"
            " false, so precision may be too high."
        )
    staged = [label for image in images for label in image.stages.named]
    if differing := sum(len(set(label.readings.values())) > 1 for label in staged):
        yield (
            f"The readers differ on {differing:,} of the {len(staged):,} stages. The reference is then the"
            " last correction, or else the stage that most readers gave, and in a tie the first reader's."
            " Each reader is also compared with the model alone."
        )
