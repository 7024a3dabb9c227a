"""Pick the reader for a file of annotations, and the study's image that they belong to."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from gonadia.annotations import coco, geojson, supervisely, via
from gonadia.annotations.label_image import NotAnnotations, read_label_image
from gonadia.annotations.layer import Layer
from gonadia.annotations.qupath import ExportId
from gonadia.annotations.yolo import NAME_FILES, read_yolo
from gonadia.errors import InputError
from gonadia.images.channel_sets import shared_name
from gonadia.images.files import IMAGE_SUFFIXES
from gonadia.study.store import Input

MAX_MB = 1000
JSON_SUFFIXES = (".json", ".geojson")
_EXTENSIONS = "|".join(re.escape(suffix) for suffix in IMAGE_SUFFIXES)
_EXTENSION = re.compile(rf"(\.ome)?({_EXTENSIONS})(?=$|#\d+$| - )")
_TOOLS_ENDING = re.compile(r"([._-](cells|labels?|masks?|seg|annotations?|tubules|instances)| - .*)$")


def read_annotations(path: Path) -> list[Layer]:
    suffix, image = path.suffix.lower(), str(path.absolute().with_suffix(""))
    if path.stat().st_size > MAX_MB * 10**6:
        raise InputError(
            f"annotations may have {MAX_MB} MB at most; export only the objects that you changed"
        )
    if suffix in (".png", ".bmp", ".tif", ".tiff"):
        return read_label_image(path, image)
    if suffix == ".txt" and path.name not in NAME_FILES:
        return read_yolo(path, image)
    try:
        layers = _read_json(path, image) if suffix in JSON_SUFFIXES else None
    except KeyError as error:
        raise InputError(f"it is damaged: {error} is missing") from error
    if layers is None:
        raise NotAnnotations(
            "it is not QuPath, VGG Image Annotator, Supervisely or COCO JSON, YOLO text or a label image"
        )
    return layers


def _read_json(path: Path, image: str) -> list[Layer] | None:
    content = json.loads(path.read_bytes(), object_hook=geojson.compact)
    if geojson.is_geojson(content):
        return geojson.read_geojson(content, image)
    if not isinstance(content, dict):
        return None
    if coco.is_coco(content):
        return coco.read_coco(content)
    if supervisely.is_supervisely(content):
        return supervisely.read_supervisely(content, image)
    return via.read_via(content) if via.is_via(content) else None


class Images:
    """A study's images by name, in any letter case and with or without their extension."""

    def __init__(self, entries: Sequence[Input]) -> None:
        self.entries = entries
        self._by_stem: dict[str, list[Input]] = defaultdict(list)
        for entry in entries:
            for stem in {_EXTENSION.sub("", _parts(name)[-1]) for name in _names_of(entry)}:
                self._by_stem[stem].append(entry)

    def named(self, name: str) -> Input | None:
        """Of several with that name, the one that shares its extension and most of its folders."""
        parts = _parts(name)
        stem = _EXTENSION.sub("", parts[-1])
        found = self._by_stem.get(stem) or self._by_stem.get(_TOOLS_ENDING.sub("", stem), [])

        def likeness(entry: Input) -> tuple[int, bool]:
            stored = _parts(str(entry.path))
            folders = zip(stored[-2::-1], parts[-2::-1], strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], folders))), stored[-1] == parts[-1]

        best = sorted(found, key=likeness, reverse=True)[:2]
        if len(best) == 2 and likeness(best[0]) == likeness(best[1]):
            raise InputError(f"{parts[-1]} could be {best[0].file} or {best[1].file}; say which with --image")
        return best[0] if best else None

    def of(self, layer: Layer) -> Input | None:
        """Objects that gonadia exported know their image, whatever the file is called now."""
        export_id = next(filter(None, map(ExportId.of, layer.annotations)), None)
        known = [entry for entry in self.entries if export_id and export_id.is_of_image(entry)]
        return known[0] if len(known) == 1 else self.named(layer.image)


def _names_of(entry: Input) -> list[str]:
    """An image in a file per channel goes by any of its files, and by what their names have in common."""
    shared = [shared_name(entry.path, entry.channel_files)] if entry.channel_files else []
    return [entry.file, entry.name, *(file for _, file in entry.channel_files), *filter(None, shared)]


def _parts(name: str) -> tuple[str, ...]:
    return PureWindowsPath(unicodedata.normalize("NFKC", name).casefold()).parts or ("",)
