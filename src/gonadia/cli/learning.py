"""The commands that take in a lab's labels. Each passes its options on to a function of `gonadia.api`."""

from collections.abc import Callable
from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer

import gonadia
from gonadia.cli.options import Study, Texts, Who, Workers, option
from gonadia.cli.terminal import end_with_errors, say

commands = typer.Typer()
train = typer.Typer(no_args_is_help=True, help="Train a model on your own labels.")
evaluate = typer.Typer(no_args_is_help=True, help="Test a model against your own labels.")
commands.add_typer(train, name="train")
commands.add_typer(evaluate, name="evaluate")

Labels = Annotated[
    Path, typer.Argument(help="A reviewed study, a folder of stage folders, or a sheet of file and stage.")
]
NewModel = Annotated[Path, option("MODEL_DIR", "Write the model into this new or empty folder.")]
Start = Annotated[Path | None, option("DIR", "Start from this model.", default="the shipped one")]
Tested = Annotated[
    Path | None, option("DIR", "Test this model.", default="a study's calls, or the shipped one")
]
Results = Annotated[Path | None, option("DIR", "Write the results into this folder.", default="validation")]
Classes = Annotated[Texts, option("THEIRS=OURS", "Say what one of your class names means.", "--class")]
Images = Annotated[Path | None, option("DIR", "Look here for a sheet's images.", default="its folder")]
Sheet = Annotated[Path | None, option("FILE", "Read the animals from this sheet, if the labels name none.")]
Pattern = Annotated[str | None, option("TEXT", "Read the animals from file names, as in '{animal}_*'.")]
Stages = Annotated[int | None, option("3|4", "4 adds metestrus.", default="as in the labels")]
Protocol = Annotated[
    str | None,
    option("NAME|FILE", "Use this shipped protocol or TOML file.", default="the study's or model's"),
]
UmPerPx = Annotated[float | None, option("X", "Use this pixel size for images outside a study.")]
Channel = Annotated[str | None, option("NAME", "Give DAPI's name or number, for images outside a study.")]
Deep = Annotated[bool, option("", "Fine-tune the networks too. This needs the extra `train`.", "--deep")]
Steps = Annotated[int | None, option("N", "With --deep, train each network for N steps.", default="600")]
Recipe = Annotated[str | None, option("secreit|cbr-larget", "Train one of SECREIT's networks instead.")]
Frozen = Annotated[int | None, option("N", "First train secreit's last layers for N epochs.", default="50")]
Epochs = Annotated[int | None, option("N", "Train every layer of a recipe for N epochs.", default="100")]
Seed = Annotated[int, typer.Option(min=0, help="Fix the splits and every random choice.")]
Complete = Annotated[
    bool, option("", "The files mark every tubule or cell, so delete the others.", "--complete")
]
Confirm = Annotated[bool, option("", "Take unchanged exports and QuPath's detections as right.", "--confirm")]
Corrected = Annotated[bool, option("", "They were made with the model's calls in sight.", "--corrected")]


@commands.command("import")
def import_annotations(
    study: Study,
    annotations: Annotated[list[Path], typer.Argument(help="Files, or folders of them.", readable=False)],
    classes: Classes = None,
    image: Annotated[str | None, option("FILE", "Name the study's image that they are for.")] = None,
    who: Who = None,
    why: Annotated[str, option("TEXT", "Give a reason, for the audit trail.")] = "",
    complete: Complete = False,
    confirm: Confirm = False,
    corrected: Corrected = False,
) -> None:
    """Log annotations as corrections: QuPath, VIA, Supervisely, COCO, YOLO or label images."""
    done = gonadia.api.import_annotations(**locals())
    for source, file, objects, changes, _ in done.rows:
        say(f"{source}: {file}: {objects:,} objects, {changes:,} changes")
    if done.deleted:
        counts = " and ".join(f"{n:,} {kind}{'s' * (n != 1)}" for kind, n in done.deleted.items())
        say(f"Deleted {counts}. The audit trail in `gonadia review` can undo an import.")
    if done.unknown:
        listed = ", ".join(f"{name} ({n})" for name, n in done.unknown.most_common())
        say(f"Unknown classes, left out: {listed}.")
        say(f"Map each with --class THEIRS=OURS. This study has {', '.join(done.known)}.")
    for cause, n in done.left_out.items():
        say(f"Left out, {cause}: {n}.")
    for what, names in (
        ("Names of objects that say no stage or type, and were not read", list(done.unread_names)),
        ("Not in the study", done.without_image),
        ("Skipped as no annotations", done.skipped),
    ):
        if names:
            say(f"{what}: {', '.join(names[:10])}{f' and {len(names) - 10} more' * (len(names) > 10)}.")
    end_with_errors(done.failed)


@train.command("smear")
def train_smear(
    labels: Labels,
    out: NewModel,
    model: Start = None,
    stages: Stages = None,
    deep: Deep = False,
    steps: Steps = None,
    recipe: Recipe = None,
    frozen_epochs: Frozen = None,
    epochs: Epochs = None,
    classes: Classes = None,
    images: Images = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Refit the stage and cell type classifiers to your smears."""
    _train(gonadia.api.train_smear, **locals())


@train.command("testis")
def train_testis(
    labels: Labels,
    out: NewModel,
    model: Start = None,
    protocol: Protocol = None,
    deep: Deep = False,
    steps: Steps = None,
    classes: Classes = None,
    images: Images = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    um_per_px: UmPerPx = None,
    nuclear_channel: Channel = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Refit the stage and cell type classifiers to your tubules and cells."""
    _train(gonadia.api.train_testis, **locals())


@evaluate.command("smear")
def evaluate_smear(
    labels: Labels,
    model: Tested = None,
    out: Results = None,
    stages: Stages = None,
    classes: Classes = None,
    images: Images = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    workers: Workers = None,
) -> None:
    """Write tables and a validation page for smear stages and cells."""
    _evaluate(kind="smear", **locals())


@evaluate.command("testis")
def evaluate_testis(
    labels: Labels,
    model: Tested = None,
    out: Results = None,
    protocol: Protocol = None,
    classes: Classes = None,
    images: Images = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    um_per_px: UmPerPx = None,
    nuclear_channel: Channel = None,
    workers: Workers = None,
) -> None:
    """Write tables and a validation page for tubules, their stages and their cells."""
    _evaluate(kind="testis", **locals())


def _train(function: Callable, **options: Any) -> None:
    trained = function(say=say, **options)
    if trained.card.tests:
        say(f"{trained.card.tests[0].data}:")
    for row in trained.comparison.itertuples():
        say(f"  {row.measure}: {row.start:.2f} before, {row.new:.2f} now{_interval(row)}")
    for note in filter(None, [*trained.notes, trained.card.caution]):
        say(note)
    say(f"Model written to {trained.folder}." + ("" if trained.is_worse else " Use it with --model."))
    end_with_errors(trained.failed)


def _evaluate(**options: Any) -> None:
    from gonadia.evaluation.page import PAGE, headlines

    validation = gonadia.api.evaluate(say=say, **options)
    for row in headlines(validation.tables["metrics"]).itertuples():
        say(f"{row.measure}: {row.value:.2f}{_interval(row)}")
    for line in [*validation.cautions, f"Validation page: {validation.folder / PAGE}"]:
        say(line)
    end_with_errors(validation.failed)


def _interval(row: Any) -> str:
    interval = "" if isnan(row.ci_low) else f" (95% interval {row.ci_low:.2f} to {row.ci_high:.2f})"
    return f"{interval}, n = {row.n:,}"
