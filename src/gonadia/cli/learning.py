"""The commands that take in a lab's labels."""

from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.terminal import clean_errors, say

commands = typer.Typer()
train = typer.Typer(no_args_is_help=True, help="Train a model on your own labels.")
commands.add_typer(train, name="train")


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
