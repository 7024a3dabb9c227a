"""`python -m gonadia.training`: retrain a shipped model."""

import typer

from gonadia.recipes.command import main

typer.run(main)
