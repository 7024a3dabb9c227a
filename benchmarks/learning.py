"""What `gonadia train` makes of labels: python benchmarks/learning.py DATA. Exits with 1 on a miss."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from scoring import HEADER

PARTS = ["smears", "stages", "acrosomes", "twelve"]


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("../shared/data"),
    only: Annotated[str | None, typer.Option(help=", ".join(PARTS))] = None,
) -> None:
    if only not in (None, *PARTS):
        raise typer.BadParameter(f"choose from {', '.join(PARTS)}", param_hint="--only")
    print(HEADER)
    missed = False
    for part in [only] if only else PARTS:
        with TemporaryDirectory() as scratch:
            for figure in import_module(f"learning_{part}").figures(data, Path(scratch)):
                print(figure.row(), flush=True)
                missed |= not figure.is_met
    raise typer.Exit(int(missed))


if __name__ == "__main__":
    typer.run(main)
