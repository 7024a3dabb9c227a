"""`python -m gonadia.training`: retrain a shipped model."""

from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.terminal import clean_errors, say
from gonadia.errors import GonadiaError
from gonadia.testis.protocol import protocol_names
from gonadia.training.lab import require_empty
from gonadia.training.methods import require_train_extra
from gonadia.training.run import Run

MODELS = ("smear", *protocol_names())


def main(
    model: Annotated[str, typer.Argument(help=", ".join(MODELS))],
    data: Annotated[Path, typer.Argument(help="The data folder; docs/models.md gives its layout.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the model.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
    effort: Annotated[float, typer.Option(min=0.001, help="Share of the full number of steps.")] = 1.0,
    checkpoints: Annotated[Path, typer.Option(metavar="DIR", help="A stopped run resumes from here.")] = Path(
        "checkpoints"
    ),
    start: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Go on from this model's networks, and skip the first phase."),
    ] = None,
) -> None:
    """Retrain one of gonadia's shipped models from the data folder."""
    with clean_errors():
        if model not in MODELS:
            raise GonadiaError(f"unknown model {model!r}; choose from {', '.join(MODELS)}")
        for part in ("smear", "dapi", "he"):
            if not (data / part).is_dir():
                raise GonadiaError(f"{data}: it is not the data folder: there is no {part}/ in it")
        require_empty(out)
        require_train_extra()
    from gonadia.recipes.retrain import retrain

    retrain(model, Run(data, checkpoints, seed, effort, start), out)
    say(f"Model written to {out}. Use it with --model.")
