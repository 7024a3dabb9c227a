"""`gonadia evaluate`: test a model on the labelled images that it has not learned from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.evaluation.calls import Calls, call_slide, call_smear_image, stored_calls
from gonadia.evaluation.compare import Tables, compare, smear_cycle
from gonadia.evaluation.intervals import MIN_UNITS
from gonadia.evaluation.readers import about_the_readers
from gonadia.labels.map_images import Say, checked, map_images
from gonadia.labels.model import LabelledImage, Labels, animals_of
from gonadia.labels.sources import in_three_stages, is_study
from gonadia.models.card import Card
from gonadia.models.folder import Model, load_model
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.store import open_study
from gonadia.testis.model import load_testis
from gonadia.testis.protocol import Protocol
from gonadia.testis.slide import Tiling


@dataclass(frozen=True)
class Validation:
    """`tables` go by name. `cautions` qualify every figure. `trained_on` were left out."""

    source: Path
    cards: list[Card]
    scheme: str
    images: list[LabelledImage]
    tables: Tables
    cautions: list[str]
    trained_on: list[str]
    failed: dict[str, str]
    folder: Path | None = None


def validate(
    labels: Labels, protocol: Protocol | None, folder: Path | None, stages: int | None, workers: int, say: Say
) -> Validation:
    """Without a model `folder`, a study is scored by the calls that it holds, and needs no images."""
    if not labels.images:
        raise GonadiaError(
            f"{labels.source}: it holds no labels. A call that nobody confirmed is not a label"
        )
    if is_study(labels.source) and not folder:
        with open_study(labels.source) as study:
            runs = {run["id"]: run for run in study.runs()}
            used = [runs[image.entry.run] for image in labels.images if image.entry]
            own = min(run["settings"].get("stages", 3) for run in used)
            if (stages := stages or own) > own:
                raise GonadiaError(f"{labels.source}: its smears were not all analysed with --stages 4")
            cards = list({str(run["card"]["sha256"]): Card(**run["card"]) for run in used}.values())
            return _validated(
                labels, protocol, cards, stages, partial(stored_calls, study, stages=stages), 1, say
            )
    model = load_testis(protocol, folder)[1] if protocol else load_model("smear", folder)
    stages = stages or stages_in(labels.images)
    call, at_once = caller(model, protocol, stages, workers)
    return _validated(labels, protocol, [model.card], stages, call, at_once, say)


def stages_in(images: Sequence[LabelledImage], least: int = 1) -> int:
    """A smear's stages are four where `least` labels say metestrus."""
    return 3 + (sum(label.name == "metestrus" for image in images for label in image.stages.labels) >= least)


def caller(
    model: Model, protocol: Protocol | None, stages: int, workers: int
) -> tuple[Callable[[LabelledImage], Calls], int]:
    """What calls an image, and how many images it should be given at once."""
    if protocol:
        return checked(partial(call_slide, model=model, protocol=protocol, tiling=Tiling(workers))), 1
    return checked(partial(call_smear_image, model=model, stages=stages)), workers


def classes_of(protocol: Protocol | None, stages: int) -> tuple[list[str], list[str]]:
    """The stages in cycle order, and the cell types."""
    return (list(protocol.stages), protocol.types) if protocol else (smear_cycle(stages), CELL_TYPES)


def _validated(
    labels: Labels,
    protocol: Protocol | None,
    cards: list[Card],
    stages: int,
    call: Callable[[LabelledImage], Calls],
    at_once: int,
    say: Say,
) -> Validation:
    trained_on = [image.file for image in labels.images if any(c.was_trained_on(image.sha256) for c in cards)]
    if len(trained_on) == len(labels.images):
        raise GonadiaError(
            f"{labels.source}: the model was trained on all {len(trained_on)} of these images, so they are no"
            " test of it; label images of other animals"
        )
    labels = in_three_stages(labels) if stages == 3 else labels
    left_out = set(trained_on)
    labels = replace(labels, images=[image for image in labels.images if image.file not in left_out])
    called, failed = map_images(labels, call, at_once, say)
    images = [image for image, _ in called]
    cautions = [*_about_the_test(images, cards, trained_on), *_about_the_reference(images)]
    cautions += [*about_the_readers(images), *labels.notes]
    tables = compare(called, *classes_of(protocol, stages))
    scheme = protocol.scheme if protocol else f"{stages} estrous stages"
    return Validation(labels.source, cards, scheme, images, tables, cautions, trained_on, failed)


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
    if any(own.drawn and not own.complete for image in images for own in (image.stages, image.cells)) or any(
        image.cells and not image.cells.complete for image in images
    ):
        yield (
            "Some images are partly labelled. What the model found where nobody labelled is not counted as"
            " false, so precision may be too high."
        )
