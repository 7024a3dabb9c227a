"""The commands that make and change a study."""

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import gonadia
from gonadia.cli.options import Out, Study, Texts, Who, Workers, option
from gonadia.cli.terminal import SOME_FAILED, end_with_errors, say

commands = typer.Typer()

Sheet = Annotated[Path | None, option("FILE", "A CSV or Excel sheet with a row per file, or per animal.")]
Pattern = Annotated[
    str | None, option("TEXT", "Read animals and dates from file names, as in '{date}_{animal}'.")
]
Columns = Annotated[Texts, option("ROLE=HEADING", "Say what a column is, as in animal=ID.", "--column")]
Stages = Annotated[int | None, option("3|4", "4 adds metestrus.", default="the study's, or 3")]
Model = Annotated[Path | None, option("DIR", "Use this model in place of the shipped one.")]
Reset = Annotated[Texts, option("OPTION", "Go back to the default of a kept option, such as model.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Share the images out over this dask cluster.")]
Device = Annotated[str, option("NAME", "Run the networks on cpu, gpu, cuda[:N], directml[:N] or coreml.")]
Control = Annotated[str | None, option("GROUP", "Compare each other group with this one.")]
Rules = Annotated[str | None, option("mouse|rat|FILE", "Count cycles by these rules.", default="mouse")]
Periods = Annotated[Texts, option("NAME=FIRST..LAST", "Count the cycles of these days apart.", "--period")]
Baseline = Annotated[str | None, option("PERIOD", "Compare each animal with itself in this period.")]
Primary = Annotated[
    Texts, option("ENDPOINT", "Let this endpoint give a finding, in place of the defaults of its job.")
]
Why = Annotated[str, option("TEXT", "Your reason, for history.csv.")]


def _api_command(declared: Callable[..., None]) -> None:
    """Make a command that calls the function of the same name in `gonadia.api`, with the same options.

    The body of `declared` runs afterwards.
    """

    @commands.command()
    @wraps(declared)
    def command(**options: Any) -> None:
        from gonadia.cli.running import run

        run(getattr(gonadia.api, declared.__name__), **options)
        declared(**options)


def _paths_or_names(files: Texts) -> list[Path | str]:
    """A text that is no path is a name in the tables."""
    return [Path(file) if Path(file).exists() else file for file in files or ()]


def _files(text: str) -> Any:
    return typer.Argument(help=text, callback=_paths_or_names)


@_api_command
def smear(
    images: Annotated[list[Path], typer.Argument(help="Photographs, or folders of them.", readable=False)],
    out: Out,
    sheet: Sheet = None,
    pattern: Pattern = None,
    columns: Columns = None,
    stages: Stages = None,
    model: Model = None,
    reset: Reset = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Stage the estrous cycle from vaginal smears."""


@_api_command
def testis(
    slides: Annotated[list[Path], typer.Argument(help="Slides, or folders of them.", readable=False)],
    out: Out,
    protocol: Annotated[
        str | None,
        option(
            "NAME",
            "A shipped protocol such as mouse-dapi or dog-he, a TOML file, or the one in --model.",
            default="the study's",
        ),
    ] = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    columns: Columns = None,
    um_per_px: Annotated[float | None, option("X", "Use this pixel size in place of the file's.")] = None,
    nuclear_channel: Annotated[str | None, option("NAME", "DAPI's name, or its number from 1.")] = None,
    join: Annotated[
        str | None,
        option(
            "NAME=TEXT,...",
            "With a file per channel, say what marks each one's files, as in DAPI=_a,SOX9=_b. Or say none.",
            default="guessed from the names",
        ),
    ] = None,
    markers: Annotated[
        Texts, option("NAME[=THRESHOLD]", "Measure a nuclear antibody in this channel.", "--marker")
    ] = None,
    ring_markers: Annotated[
        Texts, option("NAME[=THRESHOLD]", "Measure an acrosomal or cytoplasmic one.", "--ring-marker")
    ] = None,
    model: Model = None,
    reset: Reset = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Outline and stage seminiferous tubules, and type and count their nuclei."""


@_api_command
def cycles(
    scores: Annotated[
        Path, typer.Argument(help="A sheet with a row per animal and day, or a column per day.")
    ],
    out: Out,
    codes: Annotated[str | None, option("1=P,2=E,...", "Say which stage each code in the sheet is.")] = None,
    columns: Columns = None,
    sheet: Annotated[Path | None, option("FILE", "A CSV or Excel sheet of animal and group.")] = None,
    rules: Rules = None,
    periods: Periods = None,
    control: Control = None,
    baseline: Baseline = None,
    primary: Primary = None,
    replace_all: Annotated[bool, typer.Option("--replace", help="Drop all earlier scores.")] = False,
) -> None:
    """Count estrous cycles from stages that were scored by eye."""


@_api_command
def report(
    study: Study,
    control: Control = None,
    rules: Rules = None,
    periods: Periods = None,
    sheet: Sheet = None,
    pattern: Pattern = None,
    columns: Columns = None,
    baseline: Baseline = None,
    primary: Primary = None,
    reference: Annotated[
        str | None, option("FILE", "Draw the stage frequencies of this sheet of stage, percent and source.")
    ] = None,
) -> None:
    """Rebuild a study's tables and report.html, and compare its groups. The study remembers each option."""


@_api_command
def redo(
    study: Study,
    job: Annotated[str | None, option("NAME", "Redo only smear, or one protocol.", default="all")] = None,
    model: Model = None,
    stages: Stages = None,
    reset: Reset = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Analyse again the images that another version, model or scheme analysed. Corrections are kept."""


@_api_command
def remove(
    study: Study,
    files: Annotated[
        Texts, _files("Images, by path or as the tables name them; or sheets of scores.")
    ] = None,
    scores: Annotated[Texts, option("ANIMAL:DAY", "Remove one score by eye.", "--score")] = None,
    animals: Annotated[
        Texts, option("NAME", "Remove an animal, with its later data too.", "--animal")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Put them back.")] = False,
    why: Why = "",
    who: Who = None,
) -> None:
    """Take images or scores out of every result. No rerun brings them back, and no file is deleted."""
    if not undo:
        say("The same command with --undo puts them back.")


@_api_command
def accept(
    study: Study,
    files: Annotated[list[str], _files("Slides, by path or as the tables name them.")],
    undo: Annotated[bool, typer.Option("--undo", help="Hold them back again.")] = False,
    why: Why = "",
    who: Who = None,
) -> None:
    """Let slides count in the group results that were held back for their pixel size or unfamiliar nuclei."""
    if not undo:
        say("The same command with --undo holds them back again.")


@commands.command()
def gallery(
    study: Study,
    stage: Annotated[str, option("NAME", "Show the tubules of this stage, such as V or unstaged.")],
    cell_type: Annotated[str, option("NAME", "Pick out this cell type, such as SG/PL.", "--type")],
) -> None:
    """Picture each slide's tubules of one stage, with one cell type picked out."""
    drawn = gonadia.api.gallery(study, stage=stage, cell_type=cell_type)
    for file, picture in drawn.pictures.items():
        say(f"{file}: {picture or 'no tubule is at that stage'}")
    for cause in drawn.failed.values():
        say(f"error: {cause}; if it has moved, run gonadia relink", error=True)
    if drawn.failed:
        raise typer.Exit(SOME_FAILED)


@commands.command()
def demo(out: Out = Path("gonadia-demo")) -> None:
    """Analyse a small simulated study of a control and a dosed group."""
    from gonadia.cli.running import run
    from gonadia.demo import PLANTED, demo

    say("Drawing simulated smears and testis sections...")
    run(demo, out=out)
    say(f"{PLANTED} The images are simulated: the results say nothing about accuracy on tissue.")


@commands.command()
def info(
    file: Annotated[Path, typer.Argument(help="An image or slide.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show an image's size, channels and pixel size."""
    header = gonadia.api.info(file)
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
def relink(study: Study, folder: Annotated[Path, typer.Argument(help="Where its images are now.")]) -> None:
    """Find a study's images again after they were moved or renamed."""
    outcome = gonadia.api.relink(study, folder)
    counts = f"{len(outcome.relinked)} relinked, {len(outcome.missing)} missing"
    in_place = len(outcome.found) - len(outcome.relinked)
    say(f"{counts}, {in_place} in place." if in_place else f"{counts}.")
    end_with_errors(dict.fromkeys(outcome.missing, f"no image in {folder} has its content"))
