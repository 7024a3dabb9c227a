"""Retrain the dog tubule network without each carnivore: python benchmarks/train_folds.py DATA"""

from pathlib import Path

import typer
from dog_accuracy import FOLDS

from gonadia.recipes.datasets import carnivore_fields
from gonadia.recipes.tubule_network import train_dog_tubules
from gonadia.training.run import Run


def main(data: Path, checkpoints: Path = Path("checkpoints")) -> None:
    FOLDS.mkdir(exist_ok=True)
    paths = {animal: FOLDS / f"without-{animal}.onnx" for animal in carnivore_fields(data)}
    train_dog_tubules(Run(data, checkpoints), paths | {"bear": FOLDS / "without-bears.onnx"})


if __name__ == "__main__":
    typer.run(main)
