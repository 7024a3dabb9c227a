"""The commands that read images."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.options import Columns, Device, ModelFolder, Out, Reset, Scheduler, Stages, Workers
from gonadia.cli.terminal import SOME_FAILED, clean_errors, say

commands = typer.Typer()

MARKER = "NAME[=THRESHOLD]"
Sheet = Annotated[
    Path | None, typer.Option(metavar="FILE", help="CSV or xlsx of file, animal, date and group.")
]
Pattern = Annotated[
    str | None, typer.Option(metavar="TEXT", help="The same from file names, as in '{date}_{animal}'.")
]


@commands.command()
def smear(
    images: Annotated[
        list[Path], typer.Argument(help="Photographs of smears, or folders of them.", readable=False)
    ],
    out: Out,
    sheet: Sheet = None,
    pattern: Pattern = None,
    column: Columns = None,
    stages: Stages = None,
    model: ModelFolder = None,
    reset: Reset = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Stage the estrous cycle from vaginal smears."""
    from gonadia import api
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish, summarising_what_was_written

    with clean_errors(), summarising_what_was_written(), showing_progress() as progress:
        outcome = api.smear(
            images,
            out,
            sheet=sheet,
            pattern=pattern,
            columns=column or (),
            stages=stages,
            model=model,
            reset=reset or (),
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    finish(outcome)


@commands.command()
def testis(
    slides: Annotated[
        list[Path], typer.Argument(help="Slides or fields, or folders of them.", readable=False)
    ],
    out: Out,
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A shipped protocol such as mouse-dapi or dog-he, a TOML file, or the one in --model.",
            show_default="the study's",
        ),
    ] = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    column: Columns = None,
    um_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="Pixel size; overrides the file's.")
    ] = None,
    nuclear_channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="DAPI's name, or number from 1.")
    ] = None,
    join: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=TEXT,...",
            help="With a file per channel: what marks each one's files, as in DAPI=_a,SOX9=_b; or none.",
            show_default="guessed from the names",
        ),
    ] = None,
    marker: Annotated[
        list[str] | None, typer.Option(metavar=MARKER, help="A nuclear antibody's channel.")
    ] = None,
    ring_marker: Annotated[
        list[str] | None, typer.Option(metavar=MARKER, help="An acrosomal or cytoplasmic one's.")
    ] = None,
    model: ModelFolder = None,
    reset: Reset = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Outline and stage seminiferous tubules, and type and count their nuclei."""
    from gonadia import api
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish, summarising_what_was_written

    with clean_errors(), summarising_what_was_written(), showing_progress() as progress:
        outcome = api.testis(
            slides,
            out,
            protocol=protocol,
            sheet=sheet,
            pattern=pattern,
            columns=column or (),
            um_per_px=um_per_px,
            nuclear_channel=nuclear_channel,
            join=join,
            markers=marker or (),
            ring_markers=ring_marker or (),
            model=model,
            reset=reset or (),
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    finish(outcome)


@commands.command()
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
    if header.warning:
        say(f"warning: {file}: {header.warning}", error=True)
    if as_json:
        print(json.dumps(facts))
        return
    facts |= {
        "channel_names": ", ".join(name or "unnamed" for name in header.channel_names) or "none",
        "um_per_px": header.um_per_px or "unknown",
    }
    facts |= {"read_as": header.projection} if header.projection else {}
    for key, value in facts.items():
        say(f"{key:<14}{value}")


@commands.command()
def relink(
    study: Annotated[Path, typer.Argument(help="A study folder.")],
    folder: Annotated[Path, typer.Argument(help="Where its images are now.")],
) -> None:
    """Find a study's images again after they were moved or renamed."""
    from gonadia import api

    with clean_errors():
        outcome = api.relink(study, folder)
    in_place = len(outcome.found) - len(outcome.relinked)
    say(
        f"{len(outcome.relinked)} relinked, {len(outcome.missing)} missing"
        + f", {in_place} in place" * bool(in_place)
        + "."
    )
    for file in outcome.missing:
        say(f"error: {file}: no image in {folder} has its content", error=True)
    if outcome.missing:
        raise typer.Exit(SOME_FAILED)
