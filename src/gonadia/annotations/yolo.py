"""YOLO's text files: one per image, with a box or a polygon on each line."""

from pathlib import Path

import yaml

from gonadia.annotations.layer import FRACTIONS, Layer, box, classed, polygon
from gonadia.errors import InputError
from gonadia.study.label import Label

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "data.yaml", "dataset.yaml")


def read_yolo(text: str, path: Path, image: str) -> list[Layer]:
    """Read the `text` of the file at `path`. The names of the classes lie in its folder or above it."""
    listed = (folder / name for folder in path.absolute().parents[:3] for name in NAME_FILES)
    names = next((_class_names(file) for file in listed if file.is_file()), {})
    layer = Layer(image, size=FRACTIONS)
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
        except ValueError:
            values = []
        if len(values) == 5:
            raise InputError(f"line {number} ends in a confidence, so it is a model's call and not a label")
        if len(values) < 4 or len(values) % 2 or not all(-0.5 <= value <= 1.5 for value in values):
            raise InputError(f"line {number} is not a class and then fractions of the image, as in YOLO")
        x, y, width, height = values[:4]
        is_box = len(values) == 4
        shape = box(x - width / 2, y - height / 2, width, height) if is_box else polygon(values)
        layer.annotations.append(
            Label(shape, classes=classed(names.get(int(kind), int(kind))), is_box=is_box)
        )
    return [layer]


def _class_names(path: Path) -> dict[int, str]:
    text = path.read_text("utf-8-sig")
    names = yaml.safe_load(text)["names"] if path.suffix == ".yaml" else text.splitlines()
    return names if isinstance(names, dict) else dict(enumerate(names))
