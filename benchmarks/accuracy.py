"""Score the models on real images: python benchmarks/accuracy.py DATA. Exits with 1 if a floor is missed."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import dog_accuracy
import mouse_accuracy
import other_labs
import smear_accuracy
import typer
from scoring import HEADER

from gonadia.models.folder import CARD, SHIPPED, as_json, load_model
from gonadia.recipes.cards import with_training_images

BENCHMARKS = {
    "smear": smear_accuracy.figures,
    "mouse-dapi": mouse_accuracy.figures,
    "dog-he": dog_accuracy.figures,
    "mouse-he": other_labs.mouse_figures,
    "rat-he": other_labs.rat_figures,
}


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("../shared/data"),
    only: Annotated[str | None, typer.Option(help=", ".join(BENCHMARKS))] = None,
    models: Annotated[Path, typer.Option(help="Folder with a model folder per job.")] = SHIPPED,
    write_cards: Annotated[bool, typer.Option(help="Record the results in each model's card.")] = False,
) -> None:
    if only not in (None, *BENCHMARKS):
        raise typer.BadParameter(f"choose from {', '.join(BENCHMARKS)}", param_hint="--only")
    print(HEADER)
    missed = False
    for job in [only] if only else BENCHMARKS:
        with TemporaryDirectory() as scratch:
            figures = list(BENCHMARKS[job](data, models / job, Path(scratch)))
        for figure in figures:
            print(figure.row(), flush=True)
        missed |= not all(figure.is_met for figure in figures)
        if write_cards:
            card = with_training_images(load_model(job, models / job).card, data)
            tests = [figure.test for figure in figures if figure.is_for_card]
            (models / job / CARD).write_bytes(as_json(card.model_copy(update={"tests": tests})))
    raise typer.Exit(int(missed))


if __name__ == "__main__":
    typer.run(main)
