"""Which checkpoints a stopped training goes on from."""

from pathlib import Path
from types import SimpleNamespace

from gonadia.models.folder import SHIPPED, read_card
from gonadia.training.task import Task


def test_a_training_that_another_release_began_starts_anew(monkeypatch):
    labels = SimpleNamespace(images=[], source=Path("labels"), say=print)
    start = SimpleNamespace(card=read_card(SHIPPED / "smear"))

    def checkpoints():
        return Task(labels, start, Path("model"), "gonadia train smear --deep", 0).run.checkpoints

    ours = checkpoints()
    assert checkpoints() == ours
    monkeypatch.setattr("gonadia.training.task.__version__", "0.3.0")
    assert checkpoints() != ours
