"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(metavar="STUDY", help="Study folder to create or add to.")]
ModelFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Model folder to use in place of the shipped one.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Cores to use.", show_default="all")]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=HEADING", help="What a column of the sheet is, as in animal=ID."),
]
Stages = Annotated[
    int | None, typer.Option(metavar="3|4", help="4 adds metestrus.", show_default="the study's, or 3")
]
Reset = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OPTION", help="Go back to the default of an option that the study keeps, such as model."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share the inputs out over this dask cluster.")
]
Device = Annotated[str, typer.Option(metavar="NAME", help="cpu, gpu, cuda[:N], directml[:N] or coreml.")]
