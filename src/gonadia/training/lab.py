"""`gonadia train`: refit a model's classifiers to a lab's labels, or fine-tune its networks too."""

from collections import Counter
from collections.abc import Callable
from itertools import compress
from pathlib import Path
from typing import Any

from gonadia.annotations.class_names import Classes
from gonadia.errors import GonadiaError, Remedy
from gonadia.labels.model import LabelledImage, animals_of
from gonadia.labels.sources import protocol_of, read_labels
from gonadia.models.folder import Model, load_model
from gonadia.options import PathLike, check_stages, optional_path
from gonadia.smear.stage import STAGES
from gonadia.testis.model import starting_model
from gonadia.training.label_counts import MIN_PER_STAGE
from gonadia.training.learner import Refit
from gonadia.training.run import require_empty, require_train_extra
from gonadia.training.smear_learner import SmearLearner
from gonadia.training.splits import FOLDS, animal_folds
from gonadia.training.task import Task, Trained
from gonadia.training.testis_learner import TestisLearner

RECIPES = ("secreit", "cbr-larget")
STEPS = 600
MIN_ANIMALS = 3  # per stage, for a recipe


def train_smear(
    labels: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    stages: int | None = None,
    deep: bool = False,
    steps: int | None = None,
    recipe: str | None = None,
    frozen_epochs: int | None = None,
    epochs: int | None = None,
    classes: Classes = None,
    images: PathLike | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    say: Callable[[str], object] = lambda _: None,
) -> Trained:
    """Train a smear model on your labels, and compare it with the model that it starts from.

    The arguments that are not listed here mean the same as in `evaluate`.

    Args:
        labels: A reviewed study, a folder of stage-named folders, or a sheet of file and stage.
        out: A new or empty folder for the model.
        model: The folder of the model to start from. By default, the shipped one.
        stages: 3, or 4 with metestrus. By default, as in the labels.
        deep: Fine-tune the networks too. This needs the extra `train`.
        steps: Training steps per network, with `deep`. By default, 600.
        recipe: `"secreit"` or `"cbr-larget"`, to train one of SECREIT's networks instead.
        frozen_epochs: With `"secreit"`, the epochs that train only the last layers.
        epochs: With a recipe, the epochs that train every layer.
        seed: Fixes the splits and every random choice.

    Returns:
        The model's `folder` and `card`, its `comparison` with the starting model on held-out animals, and
        whether it `is_worse`.

    Examples:
        >>> api.train_smear("study", "my-model").comparison
    """
    check_stages(stages)
    steps = _deep_steps(deep, steps)
    if recipe not in (None, *RECIPES):
        raise GonadiaError(f"unknown recipe {recipe!r}; choose {' or '.join(RECIPES)}")
    if recipe and (deep or stages == 4):
        raise GonadiaError("a recipe trains a network of its own on three stages, without --deep")
    if not recipe and (frozen_epochs, epochs) != (None, None):
        raise GonadiaError("epochs are for --recipe; --deep takes --steps")
    require_empty(Path(out))
    start = load_model("smear", optional_path(model))
    if "quadrants" in start.networks and not recipe:
        raise GonadiaError(f"{model}: a recipe's network gives this model's stages, so it cannot be refitted")
    read = read_labels(Path(labels), None, classes, images, sheet, pattern, workers, say)
    read = read.in_stages(3 if recipe else stages, MIN_PER_STAGE)
    given = {"recipe": recipe, "frozen-epochs": frozen_epochs, "epochs": epochs}
    command = _command("smear", model, steps, seed, given if recipe else {"stages": read.smear_stages})
    task = Task(read, start, Path(out), command, seed)
    if recipe:
        return _by_recipe(task, recipe, frozen_epochs, epochs)
    return _fine_tuned(task, steps) if steps else _refitted(task)


def train_testis(
    labels: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    protocol: PathLike | None = None,
    deep: bool = False,
    steps: int | None = None,
    classes: Classes = None,
    images: PathLike | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    say: Callable[[str], object] = lambda _: None,
) -> Trained:
    """Train a testis model on your labels, and compare it with the model that it starts from.

    The arguments that are not listed here mean the same as in `evaluate`.

    Args:
        labels: A reviewed study, a folder of stage-named folders, or a sheet of file and stage.
        out: A new or empty folder for the model.
        model: The folder of the model to start from. By default, the shipped one.
        protocol: A protocol's name or TOML file. By default, the study's or the model's.
        deep: Fine-tune the networks too. This needs the extra `train`.
        steps: Training steps per network, with `deep`. By default, 600.
        seed: Fixes the splits and every random choice.

    Returns:
        The same as `train_smear`.

    Examples:
        >>> api.train_testis("study", "my-model").comparison
    """
    steps = _deep_steps(deep, steps)
    require_empty(Path(out))
    scheme = protocol_of(Path(labels), protocol, optional_path(model))
    read = read_labels(
        Path(labels), scheme, classes, images, sheet, pattern, workers, say, um_per_px, nuclear_channel
    )
    command = _command("testis", model, steps, seed, {"protocol": scheme.name})
    task = Task(read, starting_model(scheme, optional_path(model)), Path(out), command, seed)
    return _fine_tuned(task, steps) if steps else _refitted(task)


def _deep_steps(deep: bool, steps: int | None) -> int | None:
    if steps is not None and (not deep or steps < 2):
        raise GonadiaError("--steps is for --deep, and must be 2 or more")
    return steps or (STEPS if deep else None)


def _command(kind: str, model: PathLike | None, steps: int | None, seed: int, more: dict[str, Any]) -> str:
    options = {"model": model and "START", "deep --steps": steps, **more, "seed": seed}
    given = (f"--{name} {value}" for name, value in options.items() if value is not None)
    return " ".join([f"gonadia train {kind} LABELS --out DIR", *given])


def _refitted(task: Task) -> Trained:
    """Refit the classifiers alone: cross-validate by animal, then fit to every label."""
    labels = task.labels
    counts = task.count_labels(labels.images, deep=False)
    if not task.is_enough(counts) and task.is_enough(task.count_labels(labels.images, deep=True)):
        raise GonadiaError(
            f"{labels.source}: outlines teach only the networks"
            + Remedy(", so add --deep. Without it,", ". To train here,")
            + f" {'; or '.join(counts.missing.values())}"
        )
    task.require(counts)
    refit = _refit(task, task.start, [own for own in labels.images if own.stages.named or own.cells.named])
    labels.say("Fitting, and comparing with the starting model on held-out animals...")
    limits = []
    if known := sum(task.start.card.was_trained_on(image.sha256) for image in refit.images):
        limits.append(f"Its start had been trained on {known} of these images, so its tests are too good.")
    tested_on = "The lab's labels, cross-validated by animal or slide"
    return task.finish(refit.model(), refit.images, refit.counts, refit.cross_validated(), tested_on, limits)


def _fine_tuned(task: Task, steps: int) -> Trained:
    """Fine-tune the networks and refit the stage classifier, holding out about a fifth of the animals."""
    labels, images, held_out = task.labels, task.labels.images, []
    counts = task.require(task.count_labels(images, deep=True))
    require_train_extra()
    from gonadia.training.deep_smear import tuned_smear
    from gonadia.training.deep_testis import tuned_testis

    # Hold out the first fold that leaves enough labels of each kind.
    for rows in animal_folds(animals_of(images), [image.stage for image in images], FOLDS, task.seed):
        left = task.count_labels(rest := list(compress(images, ~rows)), deep=True)
        if left.missing.keys() == counts.missing.keys():
            images, held_out, counts = rest, list(compress(images, rows)), left
            break
    model = (tuned_testis if labels.protocol else tuned_smear)(task, images, counts, steps)
    if counts.stages:
        model = _refit(task, model, [image for image in images if image.stage], with_cells=False).model()
    images, n = [image for image in images if image.file not in labels.failed], len(set(animals_of(held_out)))
    tested_on = f"The lab's labels of {n} held-out animal{'s or slides' if n != 1 else ' or slide'}"
    return task.finish(model, images, counts, task.compared(model, held_out), tested_on)


def _refit(task: Task, model: Model, images: list[LabelledImage], with_cells: bool = True) -> Refit:
    labels = task.labels
    learner = TestisLearner(model, labels) if labels.protocol else SmearLearner(model, labels.smear_stages)
    refit = Refit(learner, labels.map(learner.observe, images), task.seed, with_cells)
    which = "of the labels are in images that can be read, and on objects that the model finds"
    task.require(refit.counts, which)
    return refit


def _by_recipe(task: Task, recipe: str, frozen_epochs: int | None, epochs: int | None) -> Trained:
    """Train one of SECREIT's networks. An image that names no animal counts as an animal of its own."""
    images = [image for image in task.labels.images if image.stage in STAGES]
    animals = Counter(stage for stage, _ in {(image.stage, image.animal or image.file) for image in images})
    if short := [f"{MIN_ANIMALS - animals[s]} more for {s}" for s in STAGES if animals[s] < MIN_ANIMALS]:
        needs = f"each stage needs images of {MIN_ANIMALS} animals: {', '.join(short)}"
        raise GonadiaError(f"{task.labels.source}: {needs}")
    require_train_extra()
    from gonadia.training.quadrant_training import quadrant_model

    return quadrant_model(task, images, recipe, frozen_epochs, epochs)
