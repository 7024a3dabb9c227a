"""`python -m gonadia.training`: retrain a shipped model."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.options import Texts, option
from gonadia.cli.terminal import clean_errors, say
from gonadia.errors import GonadiaError
from gonadia.models.folder import NETWORKS
from gonadia.parallel import core_count
from gonadia.testis.protocol import protocol_names
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI
from gonadia.training.run import Run, require_empty, require_train_extra

MODELS = ("smear", *protocol_names())
SPARE_CORES = max(0, core_count() - 2)


def main(
    model: Annotated[str, typer.Argument(help=", ".join(MODELS))],
    data: Annotated[Path, typer.Argument(help="The data folder, laid out as in the manual.")],
    out: Annotated[Path, option("DIR", "A new or empty folder for the model.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
    effort: Annotated[float, typer.Option(min=0.001, help="Share of the full number of steps.")] = 1.0,
    checkpoints: Annotated[Path, option("DIR", "A stopped run resumes from here.")] = Path("checkpoints"),
    start: Annotated[
        Path | None, option("DIR", "Fine-tune this model. Without it, testis needs a GPU.")
    ] = None,
    keep: Annotated[Texts, option("NETWORK", "Leave this network of --start as it is.")] = None,
    workers: Annotated[int, typer.Option(min=0, help="Processes that make crops.")] = SPARE_CORES,
) -> None:
    """Retrain one of gonadia's shipped models from the data folder."""
    with clean_errors():
        if model not in MODELS:
            raise GonadiaError(f"unknown model {model!r}; choose from {', '.join(MODELS)}")
        for part in ("smear", "dapi", "he"):
            if not (data / part).is_dir():
                raise GonadiaError(f"{data}: it is not the data folder: there is no {part}/ in it")
        names = NETWORKS["smear" if model == "smear" else "testis"]
        if keep and not (start and set(keep) <= set(names)):
            raise GonadiaError(f"--keep names {' or '.join(names)}, and needs --start")
        require_empty(out)
        require_train_extra()
        if model in (DAPI.protocol, BRIGHT_FIELD.protocol) and not (start or find_spec("transformers")):
            raise GonadiaError("without --start this needs the extra `teacher`: run pip install '.[teacher]'")
    from gonadia.recipes.retrain import retrain

    retrain(model, Run(data, checkpoints, seed, effort, start, keep or (), workers), out)
    say(f"Model written to {out}. Use it with --model.")
