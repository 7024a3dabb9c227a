"""The three ways to learn from a lab's labels: refit the classifiers, tune the networks, or run a recipe."""

from collections import Counter
from dataclasses import replace
from importlib.util import find_spec

from gonadia.errors import GonadiaError, Remedy
from gonadia.labels.map_images import checked, map_images
from gonadia.labels.model import LabelledImage, animals_of
from gonadia.models.folder import Model
from gonadia.smear.stage import STAGES
from gonadia.training.lab_card import Learned
from gonadia.training.label_counts import LabelCounts, count_labels
from gonadia.training.learner import FOLDS, Refit
from gonadia.training.run import Run
from gonadia.training.splits import animal_folds
from gonadia.training.task import Task

MIN_ANIMALS = 3  # per stage, for a recipe


def refitted(task: Task) -> Learned:
    """Refit the classifiers alone: cross-validate by animal, then fit to every label. The default."""
    label_counts = task.count_labels(task.labels.images, deep=False)
    if not task.is_enough(label_counts) and task.is_enough(task.count_labels(task.labels.images, deep=True)):
        raise GonadiaError(
            f"{task.labels.source}: outlines teach only the networks"
            + Remedy(", so add --deep. Without it,", ". To train here,")
            + f" {'; or '.join(label_counts.missing.values())}"
        )
    task.require(label_counts)
    refit, images, failed = _refit(task, task.start, task.labels.images, with_cells=True)
    task.say("Fitting, and comparing with the starting model on held-out animals...")
    held_out = "The lab's labels, cross-validated by animal or slide"
    limits = []
    if known := sum(task.start.card.was_trained_on(image.sha256) for image in images):
        limits.append(f"Its start had been trained on {known} of these images, so its tests are too good.")
    return Learned(
        refit.model(), images, refit.label_counts, refit.cross_validated(), held_out, failed, limits
    )


def fine_tuned(task: Task, steps: int) -> Learned:
    """Fine-tune the networks and refit the stage classifier, holding out about a fifth of the animals."""
    everything = task.require(task.count_labels(task.labels.images, deep=True))
    require_train_extra()
    images, held_out = _split(task, everything)
    label_counts = task.count_labels(images, deep=True)
    run = Run(task.labels.source, task.checkpoints(), task.seed, say=task.say)
    if task.protocol:
        from gonadia.training.deep_testis import tuned_testis

        model, failed = tuned_testis(task, images, label_counts, run, steps)
    else:
        from gonadia.training.deep_smear import tuned_smear

        model, failed = tuned_smear(task, images, label_counts, run, steps)
    images = [image for image in images if image.file not in failed]
    if label_counts.stages:
        refit, _, more = _refit(
            task, model, [image for image in images if image.stages.named], with_cells=False
        )
        model, failed = refit.model(), failed | more
    animals = len(set(animals_of(held_out)))
    about = f"The lab's labels of {animals} held-out animal{'s or slides' if animals != 1 else ' or slide'}"
    return Learned(model, images, label_counts, task.compared(model, held_out), about, failed)


def _refit(
    task: Task, model: Model, images: list[LabelledImage], with_cells: bool
) -> tuple[Refit, list[LabelledImage], dict[str, str]]:
    learner = task.learner(model)
    labels = replace(
        task.labels, images=[image for image in images if image.stages.named or image.cells.named]
    )
    examples, failed = map_images(
        labels, checked(learner.observe), 1 if task.protocol else task.workers, task.say
    )
    staged = [
        stage for _, observed in examples for stage, subject in observed.stages if learner.is_usable(subject)
    ]
    cells = sum(len(observed.types) for _, observed in examples) if with_cells else 0
    label_counts = count_labels(staged, learner.stages, cells, None)
    task.require(
        label_counts, "of the labels are in images that can be read, and on objects that the model finds"
    )
    return Refit(learner, examples, label_counts, task.seed), [image for image, _ in examples], failed


def _split(task: Task, everything: LabelCounts) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Return images to train on and to hold out: the first fold that leaves enough labels of each kind."""
    images = task.labels.images
    strata = [image.stages.named[0].name or "" if image.stages.named else "" for image in images]
    for rows in animal_folds(animals_of(images), strata, FOLDS, task.seed):
        rest = [image for image, is_held_out in zip(images, rows, strict=True) if not is_held_out]
        if task.count_labels(rest, deep=True).missing.keys() == everything.missing.keys():
            return rest, [image for image, is_held_out in zip(images, rows, strict=True) if is_held_out]
    return images, []


def require_train_extra() -> None:
    if not all(map(find_spec, ("torch", "timm"))):
        raise GonadiaError("this needs the extra `train`: in the checkout, run pip install '.[train]'")


def by_recipe(task: Task, recipe: str, frozen_epochs: int | None, epochs: int | None) -> Learned:
    """Train one of SECREIT's networks."""
    images = [
        image for image in task.labels.images if image.stages.named and image.stages.named[0].name in STAGES
    ]
    animals = Counter(stage for stage, _ in {(i.stages.named[0].name, i.animal or i.file) for i in images})
    if short := [f"{MIN_ANIMALS - animals[s]} more for {s}" for s in STAGES if animals[s] < MIN_ANIMALS]:
        raise GonadiaError(
            f"{task.labels.source}: each stage needs images of {MIN_ANIMALS} animals: {', '.join(short)}"
        )
    require_train_extra()
    from gonadia.training.quadrant_model import train_quadrant_model

    return train_quadrant_model(
        replace(task, labels=replace(task.labels, images=images)), recipe, frozen_epochs, epochs
    )
