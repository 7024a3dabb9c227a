"""The `gonadia` command. Numerical libraries load inside the commands, so that `--help` is instant."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gonadia import __version__
from gonadia.cli.terminal import clean_errors, say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
train = typer.Typer(no_args_is_help=True, help="Train a model on your own labels.")
app.add_typer(train, name="train")

MARKER = "NAME[=THRESHOLD]"
Out = Annotated[Path, typer.Option(metavar="STUDY", help="Study folder to create or add to.")]
ModelFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Model folder to use in place of the shipped one.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Cores to use.", show_default="all")]


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gonadia {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Stage the estrous and spermatogenic cycles from microscope images."""


@app.command()
def demo(out: Out = Path("gonadia-demo")) -> None:
    """Analyse a small simulated study: smears, a mouse section and a dog section."""
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish
    from gonadia.demo import demo

    with clean_errors(), showing_progress() as progress:
        say("Drawing simulated smears and testis sections...")
        outcome = demo(out, progress)
    finish(outcome, "These images are simulated: the results say nothing about accuracy on tissue.")


@app.command()
def smear(
    images: Annotated[
        list[Path], typer.Argument(help="Photographs of smears, or folders of them.", readable=False)
    ],
    out: Out,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV or xlsx of file, animal and date.")
    ] = None,
    stages: Annotated[int, typer.Option(metavar="3|4", help="4 adds metestrus.")] = 3,
    model: ModelFolder = None,
    workers: Workers = None,
) -> None:
    """Stage the estrous cycle from vaginal smears."""
    from gonadia import api
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish

    with clean_errors(), showing_progress() as progress:
        outcome = api.smear(
            images, out, sheet=sheet, stages=stages, model=model, workers=workers, progress=progress
        )
    finish(outcome)


@app.command()
def testis(
    slides: Annotated[
        list[Path], typer.Argument(help="Slides or fields, or folders of them.", readable=False)
    ],
    protocol: Annotated[str, typer.Option(metavar="mouse-dapi|dog-he", help="Species and stain.")],
    out: Out,
    um_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="Pixel size; overrides the file's.")
    ] = None,
    nuclear_channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="DAPI's name, or number from 1.")
    ] = None,
    marker: Annotated[
        list[str] | None, typer.Option(metavar=MARKER, help="A nuclear antibody's channel.")
    ] = None,
    ring_marker: Annotated[
        list[str] | None, typer.Option(metavar=MARKER, help="An acrosomal or cytoplasmic one's.")
    ] = None,
    model: ModelFolder = None,
    workers: Workers = None,
) -> None:
    """Outline and stage seminiferous tubules, and type and count their nuclei."""
    from gonadia import api
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish

    with clean_errors(), showing_progress() as progress:
        outcome = api.testis(
            slides,
            out,
            protocol=protocol,
            um_per_px=um_per_px,
            nuclear_channel=nuclear_channel,
            markers=marker or (),
            ring_markers=ring_marker or (),
            model=model,
            workers=workers,
            progress=progress,
        )
    finish(outcome)


@app.command()
def report(study: Annotated[Path, typer.Argument(help="A study folder.")]) -> None:
    """Rebuild a study's tables and report.html from its study.db."""
    from gonadia import api
    from gonadia.cli.summary import finish

    with clean_errors():
        outcome = api.report(study)
    finish(outcome)


@app.command()
def info(
    file: Annotated[Path, typer.Argument(help="An image or slide.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show an image's size, channels and pixel size."""
    from gonadia import api

    with clean_errors():
        header = api.info(file)
    facts = {
        key: getattr(header, key)
        for key in ("width", "height", "channels", "channel_names", "dtype", "um_per_px")
    }
    facts |= {"levels": len(header.downsamples), "scenes": header.scenes}
    if as_json:
        print(json.dumps(facts))
        return
    facts |= {
        "channel_names": ", ".join(header.channel_names) or "none",
        "um_per_px": header.um_per_px or "unknown",
    }
    for key, value in facts.items():
        say(f"{key:<14}{value}")


@train.command("smear")
def train_smear(
    labels: Annotated[
        Path, typer.Argument(help="A folder of stage-named folders, or a sheet of file and stage.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL_DIR", help="A new or empty folder for the model.")],
    recipe: Annotated[str, typer.Option(metavar="secreit|cbr-larget", help="The network and its schedule.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
    frozen_epochs: Annotated[
        int | None, typer.Option(min=0, help="For secreit's head alone.", show_default="50")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=0, help="For every layer.", show_default="100")] = None,
) -> None:
    """Train one of SECREIT's networks on staged smears. It takes thousands of images to do well."""
    from gonadia.training.lab import train_smear

    with clean_errors():
        card = train_smear(labels, out, recipe=recipe, seed=seed, frozen_epochs=frozen_epochs, epochs=epochs)
    for test in card.tests:
        say(f"{test.data}: {test.measure} {test.value:.2f}, n = {test.n}. {card.caution}".strip())
    say(f"Model written to {out}. Use it with --model.")
