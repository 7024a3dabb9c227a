"""Pick the reader for a file of annotations."""

import gzip
import json
import zipfile
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gonadia.annotations import coco, geojson, supervisely, via
from gonadia.annotations.label_image import NotAnnotations, read_label_image
from gonadia.annotations.layer import Layer
from gonadia.annotations.yolo import NAME_FILES, read_yolo
from gonadia.errors import InputError

MAX_MB = 1000
JSON_SUFFIXES = (".json", ".geojson")
_OTHER_KIND = "it is not QuPath, VGG Image Annotator, Supervisely or COCO JSON, YOLO text or a label image"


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
    """Return a file's bytes. QuPath may have packed them as `.geojson.gz`, or alone in a `.zip`."""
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
