"""Retrain the dog tubule network once without each bear: python benchmarks/train_bear_folds.py DATA"""

from pathlib import Path

import typer
from dog_accuracy import FOLDS, bears

from gonadia.training.run import Run
from gonadia.training.tubule_network import train_dog_tubules


def main(data: Path, checkpoints: Path = Path("checkpoints")) -> None:
    FOLDS.mkdir(exist_ok=True)
    train_dog_tubules(Run(data, checkpoints), {bear: FOLDS / f"without-{bear}.onnx" for bear in bears(data)})


if __name__ == "__main__":
    typer.run(main)
