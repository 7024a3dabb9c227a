"""The commands that take in a lab's labels."""

from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gonadia.cli.options import Workers
from gonadia.cli.terminal import SOME_FAILED, clean_errors, say

if TYPE_CHECKING:
    from gonadia.evaluation.validation import Validation
    from gonadia.training.lab import Trained

commands = typer.Typer()
train = typer.Typer(no_args_is_help=True, help="Train a model on your own labels.")
evaluate = typer.Typer(no_args_is_help=True, help="Test a model against your own labels.")
commands.add_typer(train, name="train")
commands.add_typer(evaluate, name="evaluate")


def _option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


Labels = Annotated[
    Path,
    typer.Argument(help="A reviewed study, a folder of stage-named folders, or a sheet of file and stage."),
]
NewModel = Annotated[Path, _option("MODEL_DIR", "A new or empty folder for the model.")]
Start = Annotated[Path | None, _option("DIR", "The model to start from.", show_default="shipped")]
Tested = Annotated[
    Path | None, _option("DIR", "The model to test.", show_default="a study's own calls, or the shipped one")
]
Results = Annotated[Path | None, _option("DIR", "For the tables and the page.", show_default="validation")]
Classes = Annotated[
    list[str] | None, _option("THEIRS=OURS", "What one of your class names means.", "--class")
]
Images = Annotated[Path | None, _option("DIR", "Where a sheet's images lie.", show_default="its folder")]
Sheet = Annotated[Path | None, _option("FILE", "A sheet of file and animal, if the labels name no animals.")]
Pattern = Annotated[str | None, _option("TEXT", "The animal from file names, as in '{animal}_*'.")]
Stages = Annotated[int | None, _option("3|4", "4 adds metestrus.", show_default="as in the labels")]
Protocol = Annotated[
    str | None,
    _option(
        "NAME|FILE",
        "A shipped protocol, such as dog-he, or a TOML file.",
        show_default="the study's or model's",
    ),
]
UmPerPx = Annotated[float | None, _option("X", "Pixel size of images outside a study.")]
Channel = Annotated[str | None, _option("NAME", "DAPI's name or number, in images outside a study.")]
Deep = Annotated[bool, typer.Option("--deep", help="Fine-tune the networks too. Needs the extra `train`.")]
Steps = Annotated[int | None, _option("N", "Of --deep, for each network.", show_default="600")]
Seed = Annotated[int, typer.Option(min=0)]


@commands.command("import")
def import_annotations(
    study: Annotated[Path, typer.Argument(help="A study that holds the annotated images.")],
    annotations: Annotated[list[Path], typer.Argument(help="Files, or folders of them.", readable=False)],
    classes: Classes = None,
    image: Annotated[str | None, _option("FILE", "The study's image that they are for.")] = None,
    who: Annotated[str | None, _option("NAME", "Who made them.", show_default="your login name")] = None,
    why: Annotated[str, _option("TEXT", "A reason, for the audit trail.")] = "",
    complete: Annotated[
        bool, typer.Option("--complete", help="They mark every tubule or cell: delete the others.")
    ] = False,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Unchanged exports, and QuPath's detections, are right.")
    ] = False,
    corrected: Annotated[
        bool, typer.Option("--corrected", help="They were made with the model's calls in sight.")
    ] = False,
) -> None:
    """Log annotations as corrections: QuPath, VIA, Supervisely, COCO, YOLO or label images."""
    from gonadia import api

    with clean_errors():
        done = api.import_annotations(
            study,
            annotations,
            classes=classes,
            image=image,
            who=who,
            why=why,
            complete=complete,
            confirm=confirm,
            corrected=corrected,
        )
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
    _finish(done.failed)


@train.command("smear")
def train_smear(
    labels: Labels,
    out: NewModel,
    model: Start = None,
    stages: Stages = None,
    deep: Deep = False,
    steps: Steps = None,
    recipe: Annotated[
        str | None, _option("secreit|cbr-larget", "Train one of SECREIT's networks instead.")
    ] = None,
    frozen_epochs: Annotated[
        int | None, _option("N", "Of secreit's head alone.", min=0, show_default="50")
    ] = None,
    epochs: Annotated[
        int | None, _option("N", "Of a recipe's every layer.", min=0, show_default="100")
    ] = None,
    classes: Classes = None,
    images: Images = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Refit the stage and cell type classifiers to your smears."""
    from gonadia import api

    with clean_errors():
        trained = api.train_smear(
            labels,
            out,
            model=model,
            stages=stages,
            deep=deep,
            steps=steps,
            recipe=recipe,
            frozen_epochs=frozen_epochs,
            epochs=epochs,
            classes=classes,
            images=images,
            sheet=sheet,
            pattern=pattern,
            seed=seed,
            workers=workers,
            say=say,
        )
    _say_trained(trained)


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
    from gonadia import api

    with clean_errors():
        trained = api.train_testis(
            labels,
            out,
            model=model,
            protocol=protocol,
            deep=deep,
            steps=steps,
            classes=classes,
            images=images,
            sheet=sheet,
            pattern=pattern,
            um_per_px=um_per_px,
            nuclear_channel=nuclear_channel,
            seed=seed,
            workers=workers,
            say=say,
        )
    _say_trained(trained)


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
    from gonadia import api

    with clean_errors():
        validation = api.evaluate(
            "smear",
            labels,
            out,
            model=model,
            stages=stages,
            classes=classes,
            images=images,
            sheet=sheet,
            pattern=pattern,
            workers=workers,
            say=say,
        )
    _say_validation(validation)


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
    from gonadia import api

    with clean_errors():
        validation = api.evaluate(
            "testis",
            labels,
            out,
            model=model,
            protocol=protocol,
            classes=classes,
            images=images,
            sheet=sheet,
            pattern=pattern,
            um_per_px=um_per_px,
            nuclear_channel=nuclear_channel,
            workers=workers,
            say=say,
        )
    _say_validation(validation)


def _say_trained(trained: "Trained") -> None:
    if trained.card.tests:
        say(f"{trained.card.tests[0].data}:")
    for row in trained.comparison.itertuples():
        say(f"  {row.measure}: {row.start:.2f} before, {row.new:.2f} now{_interval(row)}")
    for note in filter(None, [*trained.notes, trained.card.caution]):
        say(note)
    say(f"Model written to {trained.folder}." + ("" if trained.is_worse else " Use it with --model."))
    _finish(trained.failed)


def _say_validation(validation: "Validation") -> None:
    from gonadia.evaluation.page import PAGE, headlines

    for row in headlines(validation.tables["metrics"]).itertuples():
        say(f"{row.measure}: {row.value:.2f}{_interval(row)}")
    for caution in validation.cautions:
        say(caution)
    say(f"Validation page: {Path(validation.folder or '') / PAGE}")
    _finish(validation.failed)


def _interval(row: Any) -> str:
    return (
        "" if isnan(row.ci_low) else f" (95% interval {row.ci_low:.2f} to {row.ci_high:.2f})"
    ) + f", n = {row.n:,}"


def _finish(failed: dict[str, str]) -> None:
    for file, cause in failed.items():
        say(f"error: {file}: {cause}", error=True)
    if failed:
        raise typer.Exit(SOME_FAILED)
