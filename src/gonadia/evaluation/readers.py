"""Pair each person's stages with the model's, and with the other people's."""

from collections.abc import Iterator
from itertools import combinations

from gonadia.corrections.readings import consensus
from gonadia.evaluation.calls import Calls
from gonadia.evaluation.pairs import ALL, Row, stage_pairs
from gonadia.labels.model import LabelledImage, Objects
from gonadia.study.label import Label

BETWEEN, EACH_READER, BLIND_SAMPLE = "readers", "each reader", "blind sample"


def reader_pairs(labels: Objects, calls: Calls) -> dict[str, list[Row]]:
    """Rows of `who`, `reference` and `model`, by subject. Between readers, `model` is the second reader."""
    rows: dict[str, list[Row]] = {BLIND_SAMPLE: [], EACH_READER: [], BETWEEN: []}
    for label, pair in zip(labels.named, stage_pairs(labels, calls), strict=True):
        if blind := _blind_stages(label):
            rows[BLIND_SAMPLE].append({"who": ALL, "reference": consensus(blind), "model": pair["model"]})
        for who, stage in label.readings.items():
            name = f"{who}, with sight of the model's call" if who in label.sighted_readers else who
            rows[EACH_READER].append({"who": name, "reference": stage, "model": pair["model"]})
        for first, second in combinations(sorted(label.readings), 2):
            stages = {"reference": label.readings[first], "model": label.readings[second]}
            rows[BETWEEN].append({"who": f"{first} and {second}", **stages})
    return rows


def about_the_readers(images: list[LabelledImage]) -> Iterator[str]:
    """Say whose stage is the reference where people differ."""
    labels = [label for image in images for label in image.stages.named]
    if differing := sum(len(set(label.readings.values())) > 1 for label in labels):
        yield (
            f"The readers differ on {differing:,} of the {len(labels):,} stages. The reference is then the"
            " last correction, or else the stage that most readers gave, and in a tie the first reader's."
            " Each reader is also compared with the model alone."
        )


def _blind_stages(label: Label) -> list[str]:
    return [stage for who, stage in label.readings.items() if who not in label.sighted_readers]
