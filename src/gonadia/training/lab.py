"""`gonadia train`: check the labels, learn from them, compare with the start, and write the model."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from gonadia.annotations.class_names import Classes
from gonadia.errors import GonadiaError
from gonadia.evaluation.validation import stages_in
from gonadia.labels.map_images import Say
from gonadia.labels.sources import LabelOptions, in_three_stages, protocol_of, read_labels
from gonadia.models.card import Card
from gonadia.models.folder import load_model, read_card, save_model
from gonadia.options import PathLike, check_stages, cores_for, optional_path
from gonadia.testis.model import starting_model
from gonadia.training.lab_card import Learned, lab_card
from gonadia.training.label_counts import MIN_PER_STAGE
from gonadia.training.methods import by_recipe, fine_tuned, refitted
from gonadia.training.task import CHECKPOINTS, Task

RECIPES = ("secreit", "cbr-larget")
STEPS = 600
Method = Callable[[Task], Learned]


@dataclass(frozen=True)
class Trained:
    """A new model. `comparison` has it and its starting model on held-out animals, if there were any."""

    folder: Path
    card: Card
    comparison: pd.DataFrame
    is_worse: bool
    notes: list[str]
    failed: dict[str, str]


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
    say: Say = lambda _: None,
) -> Trained:
    """Train a smear model on your labels, and compare it with the model that it starts from.

    Args:
        labels: A reviewed study, a folder of stage-named folders, or a sheet of file and stage.
        out: A new or empty folder for the model.
        model: The folder of the model to start from. By default, the shipped one.
        stages: 3, or 4 with metestrus. By default, as in the labels.
        deep: Fine-tune the networks too. This needs the extra `train`.
        steps: Training steps per network, with `deep`. By default, 600.
        recipe: `"secreit"` or `"cbr-larget"`, to train one of SECREIT's networks instead.
        frozen_epochs: With `"secreit"`, epochs that train only the head.
        epochs: With a recipe, epochs that train every layer.
        classes: What your class names mean, as a mapping or as texts of `"THEIRS=OURS"`.
        images: The folder of a sheet's images, if they are not in or below the sheet's own.
        sheet: A sheet of file and animal, where the labels name no animals.
        pattern: Reads the animal from file names instead, as in `"{animal}_*"`.
        seed: Fixes the splits and every random choice.
        workers: The most cores to use. By default, all.
        say: Called with each line of progress.

    Returns:
        The model's `folder` and `card`, its `comparison` with the starting model on held-out animals, and
        whether it `is_worse`.

    Example:
        >>> api.train_smear("study", "my-model").comparison
    """
    check_stages(stages)
    method, options = _method(deep, steps)
    if recipe is not None:
        if recipe not in RECIPES:
            raise GonadiaError(f"unknown recipe {recipe!r}; choose {' or '.join(RECIPES)}")
        if deep or stages == 4:
            raise GonadiaError("a recipe trains a network of its own on three stages, without --deep")
        method = partial(by_recipe, recipe=recipe, frozen_epochs=frozen_epochs, epochs=epochs)
        options = {"recipe": recipe, "frozen-epochs": frozen_epochs, "epochs": epochs}
    elif (frozen_epochs, epochs) != (None, None):
        raise GonadiaError("epochs are for --recipe; --deep takes --steps")
    require_empty(Path(out))
    start = load_model("smear", optional_path(model))
    if "quadrants" in start.networks and not recipe:
        raise GonadiaError(f"{model}: a recipe's network gives this model's stages, so it cannot be refitted")
    read = read_labels(Path(labels), None, LabelOptions.given(classes, images, sheet, pattern))
    stages = 3 if recipe else stages or stages_in(read.images, MIN_PER_STAGE)
    command = _command("smear", model, options | {"stages": None if recipe else stages, "seed": seed})
    read = in_three_stages(read) if stages == 3 else read
    return _train(Task(read, start, None, stages, Path(out), command, seed, cores_for(workers), say), method)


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
    say: Say = lambda _: None,
) -> Trained:
    """Train a testis model on your labels, and compare it with the model that it starts from.

    Args:
        labels: A reviewed study, a folder of stage-named folders, or a sheet of file and stage.
        out: A new or empty folder for the model.
        model: The folder of the model to start from. By default, the shipped one.
        protocol: A protocol's name or TOML file. By default, the study's or the model's.
        deep: Fine-tune the networks too. This needs the extra `train`.
        steps: Training steps per network, with `deep`. By default, 600.
        classes: What your class names mean, as a mapping or as texts of `"THEIRS=OURS"`.
        images: The folder of a sheet's images, if they are not in or below the sheet's own.
        sheet: A sheet of file and animal, where the labels name no animals.
        pattern: Reads the animal from file names instead, as in `"{animal}_*"`.
        um_per_px: The pixel size of images outside a study.
        nuclear_channel: DAPI's name or number, in images outside a study.
        seed: Fixes the splits and every random choice.
        workers: The most cores to use. By default, all.
        say: Called with each line of progress.

    Returns:
        The model's `folder` and `card`, its `comparison` with the starting model on held-out animals, and
        whether it `is_worse`.

    Example:
        >>> api.train_testis("study", "my-model").comparison
    """
    method, options = _method(deep, steps)
    require_empty(Path(out))
    label_options = LabelOptions.given(classes, images, sheet, pattern, um_per_px, nuclear_channel)
    scheme = protocol_of(Path(labels), protocol, optional_path(model))
    read, start = (
        read_labels(Path(labels), scheme, label_options),
        starting_model(scheme, optional_path(model)),
    )
    command = _command("testis", model, options | {"protocol": scheme.name, "seed": seed})
    return _train(Task(read, start, scheme, 3, Path(out), command, seed, cores_for(workers), say), method)


def require_empty(out: Path) -> None:
    """Refuse an `out` that holds anything but the checkpoints of a stopped run."""
    if out.exists() and not (out.is_dir() and all(entry.name == CHECKPOINTS for entry in out.iterdir())):
        raise GonadiaError(f"{out}: it is not an empty folder; choose another --out")


def _method(deep: bool, steps: int | None) -> tuple[Method, dict[str, object]]:
    """Return the way of training, and the options that the card records for it."""
    if steps is not None and (not deep or steps < 2):
        raise GonadiaError("--steps is for --deep, and must be 2 or more")
    steps = steps or STEPS
    return (partial(fine_tuned, steps=steps), {"deep --steps": steps}) if deep else (refitted, {})


def _command(kind: str, model: PathLike | None, options: dict[str, object]) -> str:
    """Return the command for the model's card, without any of the lab's paths."""
    given = (f"--{name} {value}" for name, value in options.items() if value is not None)
    return " ".join([f"gonadia train {kind} LABELS --out DIR", *(["--model START"] if model else []), *given])


def _train(task: Task, learn: Method) -> Trained:
    learned = learn(task)
    save_model(task.out, lab_card(learned, task.command), learned.model.files)
    shutil.rmtree(task.checkpoints(), ignore_errors=True)
    if (task.out / CHECKPOINTS).is_dir() and not any((task.out / CHECKPOINTS).iterdir()):
        (task.out / CHECKPOINTS).rmdir()
    label_counts = learned.label_counts
    notes = [f"The {name} were not learned, as {label_counts.missing[name]}." for name in label_counts.begun]
    card = read_card(task.out)
    return Trained(
        task.out, card, learned.comparison, bool(learned.worse), task.labels.notes + notes, learned.failed
    )
