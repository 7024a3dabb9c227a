"""Name an input's output files, and keep a study's outputs apart from its inputs."""

import os
from collections.abc import Container, Iterable
from pathlib import Path, PurePosixPath

from gonadia.errors import GonadiaError
from gonadia.images.sources import Source, numbered
from gonadia.paths import is_output, legal_name
from gonadia.study.input_files import SIDE_FILE


def keep_apart(sources: Iterable[Source], out: Path) -> None:
    """Refuse a call that would write into one of its inputs, or analyse what a study has drawn."""
    study = out.resolve()
    for source in sources:
        path = Path(os.path.realpath(source.path))
        folder = path.with_suffix("") if path.suffix.lower() == ".mrxs" else path
        if path.suffix.lower() in (".mrxs", ".zarr") and study.is_relative_to(folder):
            raise GonadiaError(
                f"{out}: this folder lies within the image {source.file}; choose another --out"
            )
        if any(map(is_output, path.parents)):
            raise GonadiaError(f"{source.path}: it lies among the outputs of a study, and is no input")


def output_name(file: str, scene: int, taken: Container[str]) -> str:
    """The stem of an input's overlays and exports. `taken` holds the other stems, case-folded."""
    path = PurePosixPath(file)
    stem = legal_name("__".join([*path.parent.parts, path.stem]))
    stem += f"-scene{scene}" if scene else ""
    if SIDE_FILE.search(stem):
        stem += "_"
    return next(name for name in numbered(stem) if name.casefold() not in taken)
