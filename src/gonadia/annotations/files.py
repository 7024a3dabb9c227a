"""Pick the reader for a file of annotations, and the study's image that they belong to."""

import gzip
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

from gonadia.annotations import coco, geojson, supervisely, via
from gonadia.annotations.label_image import NotAnnotations, read_label_image
from gonadia.annotations.layer import Layer
from gonadia.annotations.qupath import id_start
from gonadia.annotations.yolo import NAME_FILES, read_yolo
from gonadia.errors import InputError
from gonadia.images.files import IMAGE_SUFFIXES
from gonadia.sheets.samples import file_key
from gonadia.study.store import Input

MAX_MB = 1000
JSON_SUFFIXES = (".json", ".geojson")
_OTHER_KIND = "it is not QuPath, VGG Image Annotator, Supervisely or COCO JSON, YOLO text or a label image"
_EXTENSIONS = "|".join(re.escape(suffix) for suffix in IMAGE_SUFFIXES)
_EXTENSION = re.compile(rf"(\.ome)?({_EXTENSIONS})(?=$|#\d+$| - )")
_TOOLS_ENDING = re.compile(r"([._-](cells|labels?|masks?|seg|annotations?|tubules|instances)| - .*)$")


def read_annotations(path: Path) -> list[Layer]:
    is_packed = path.name.lower().endswith((".gz", "json.zip"))
    unpacked = path.with_suffix("") if is_packed else path
    suffix, image = unpacked.suffix.lower(), str(unpacked.absolute().with_suffix(""))
    if suffix in (".png", ".bmp", ".tif", ".tiff"):
        return read_label_image(path, image)
    if suffix == ".txt" and path.name not in NAME_FILES:
        return read_yolo(_content(path).decode("utf-8-sig"), path, image)
    if suffix not in (*JSON_SUFFIXES, ".zip"):
        raise NotAnnotations(_OTHER_KIND)
    try:
        return _layers(json.loads(_content(path), object_hook=geojson.compact), image)
    except KeyError as error:
        raise InputError(f"it is damaged: {error} is missing") from error


def _content(path: Path) -> bytes:
    """QuPath can compress its export, as `.geojson.gz` or as the only file in a `.zip`."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            if len(names := archive.namelist()) != 1 or not names[0].lower().endswith(JSON_SUFFIXES):
                raise NotAnnotations("a zip must hold one JSON file and nothing else; unpack it")
            file: Any = archive.open(names[0])
    else:
        file = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    with file:
        megabytes = list(islice(iter(partial(file.read, 10**6), b""), MAX_MB + 1))
    if len(megabytes) > MAX_MB:
        raise InputError(f"annotations may have {MAX_MB} MB at most; export only what you changed")
    return b"".join(megabytes)


def _layers(content: Any, image: str) -> list[Layer]:
    match content:
        case geojson.Features():
            return [Layer(image, list(content), is_from_qupath=True)]
        case list() if all(isinstance(feature, geojson.Features) for feature in content):
            return [Layer(image, list(chain(*content)), is_from_qupath=True)]
        case {"images": _, "annotations": _}:
            return coco.read_coco(content)
        case {"size": _, "objects": _}:
            return supervisely.read_supervisely(content, image)
        case {"file": _, "metadata": _, "attribute": _}:
            return via.read_via_3(content)
        case {"_via_img_metadata": images}:
            return via.read_via(images)
        case dict() if content and all(isinstance(v, dict) and "regions" in v for v in content.values()):
            return via.read_via(content)
    raise NotAnnotations(_OTHER_KIND)


class Images:
    """A study's images by name, in any letter case and with or without their extension."""

    def __init__(self, entries: Sequence[Input]) -> None:
        self.entries = entries
        self._by_stem: dict[str, list[Input]] = defaultdict(list)
        for entry in entries:
            names = [entry.file, entry.name, *(entry.source.names if entry.channel_files else ())]
            for stem in {_EXTENSION.sub("", file_key(str(name))[-1]) for name in names}:
                self._by_stem[stem].append(entry)

    def named(self, name: str) -> Input | None:
        """Return the image of that name. Of several, take the one that shares most folders with it."""
        parts = file_key(name) or ("",)
        stem = _EXTENSION.sub("", parts[-1])
        found = self._by_stem.get(stem) or self._by_stem.get(_TOOLS_ENDING.sub("", stem), [])

        def likeness(entry: Input) -> tuple[int, bool]:
            stored = file_key(str(entry.path))
            folders = zip(stored[-2::-1], parts[-2::-1], strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], folders))), stored[-1] == parts[-1]

        best = sorted(found, key=likeness, reverse=True)[:2]
        if len(best) == 2 and likeness(best[0]) == likeness(best[1]):
            raise InputError(f"{parts[-1]} could be {best[0].file} or {best[1].file}; say which with --image")
        return best[0] if best else None

    def of(self, layer: Layer) -> Input | None:
        """Objects that gonadia exported know their image, whatever the file is called now."""
        own_id = next((own.exported.id for own in layer.annotations if own.exported and own.exported.id), "")
        known = [entry for entry in self.entries if own_id[:8] == id_start(entry, "tubule")[:8]]
        return known[0] if len(known) == 1 else self.named(layer.image)
