"""Find a study's images again after they have been moved, copied or renamed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.images.sources import content_hash, discover
from gonadia.study.store import Input, Study


@dataclass(frozen=True)
class Relinked:
    """Inputs by their names in the tables. A `missing` one is neither in the folder nor where it was."""

    relinked: list[str]
    missing: list[str]


def relink_images(study: Study, folder: Path) -> Relinked:
    """Point each input at the image under `folder` that has its content, whatever that is called."""
    if not folder.exists():
        raise GonadiaError(f"{folder}: no such file or folder")
    paths, entries = [source.path for source in discover([folder]).sources], study.inputs()
    digest, found = cache(_hash_if_readable), dict[int, Path]()
    # Hashing a slide takes seconds, so files of another name are tried only for what is lost.
    for is_named in (True, False):
        for entry in entries:
            if entry.id not in found and (is_named or not entry.path.exists()):
                taken = {found[other.id] for other in _rivals(entry, entries) if other.id in found}
                free = [p for p in paths if p not in taken and (p.name == entry.path.name) == is_named]
                if match := _match(entry, free, digest):
                    found[entry.id] = match
    moves = {e.id: found[e.id] for e in entries if found.get(e.id, e.path) != e.path}
    moved = study.move_inputs(moves)
    return Relinked(
        [entry.file for entry in entries if entry.id in moved],
        [entry.file for entry in study.inputs() if not entry.path.exists()],
    )


def _rivals(entry: Input, entries: Sequence[Input]) -> list[Input]:
    """The inputs that one file could stand for as well."""
    return [e for e in entries if (e.job, e.scene, e.sha256) == (entry.job, entry.scene, entry.sha256)]


def _match(entry: Input, paths: Sequence[Path], digest: Callable[[Path], str | None]) -> Path | None:
    """Of several copies, the one in the most like-named folders."""

    def unlikeness(path: Path) -> list[bool]:
        return [a != b for a, b in zip(path.parts[::-1], entry.path.parts[::-1], strict=False)]

    return next((path for path in sorted(paths, key=unlikeness) if digest(path) == entry.sha256), None)


def _hash_if_readable(path: Path) -> str | None:
    try:
        return content_hash(path)
    except OSError:
        return None
