"""`gonadia train`: check the call and the labels before anything slow is loaded."""

from importlib.util import find_spec
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.models.card import Card
from gonadia.smear.stage import STAGES
from gonadia.training.labels import staged_images

RECIPES = ("secreit", "cbr-larget")
MIN_GROUPS = 3
CHECKPOINTS = "checkpoints"


def train_smear(
    labels: Path | str,
    out: Path | str,
    *,
    recipe: str,
    seed: int = 0,
    frozen_epochs: int | None = None,
    epochs: int | None = None,
) -> Card:
    """Train a smear model on `labels` into the folder `out`, and return its card."""
    if recipe not in RECIPES:
        raise GonadiaError(f"unknown recipe {recipe!r}; choose {' or '.join(RECIPES)}")
    require_empty(Path(out))
    images = staged_images(Path(labels))
    groups = images.groupby("stage").group.nunique().reindex(STAGES, fill_value=0)
    if short := [f"{MIN_GROUPS - n} more for {stage}" for stage, n in groups.items() if n < MIN_GROUPS]:
        raise GonadiaError(f"{labels}: each stage needs images of {MIN_GROUPS} animals: {', '.join(short)}")
    require_train_extra()
    from gonadia.training.quadrant_model import train_quadrant_model

    return train_quadrant_model(images, Path(out), recipe, seed, frozen_epochs, epochs)


def require_empty(out: Path) -> None:
    """A model goes into a new folder, or one that holds only the checkpoints of a stopped run."""
    if out.exists() and not (out.is_dir() and all(entry.name == CHECKPOINTS for entry in out.iterdir())):
        raise GonadiaError(f"{out}: it is not an empty folder; choose another --out")


def require_train_extra() -> None:
    if not all(map(find_spec, ("torch", "timm", "onnx", "sklearn"))):
        raise GonadiaError("training needs the extra `train`: in the checkout, run pip install '.[train]'")
