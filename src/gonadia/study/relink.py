"""Find a study's images again after they have been moved, copied or renamed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.images.channel_sets import find_channel_sets
from gonadia.images.joined import ChannelFiles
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
    joined = find_channel_sets(paths) if any(entry.channel_files for entry in entries) else []
    guessed = {found.path: found.channel_files for found in joined}
    # Hashing a slide takes seconds, so files of another name are tried only for what is lost.
    for is_named in (True, False):
        for entry in entries:
            if entry.id not in found and (is_named or not entry.path.exists()):
                taken = {found[other.id] for other in _rivals(entry, entries) if other.id in found}
                free = [p for p in paths if p not in taken and (p.name == entry.path.name) == is_named]
                if match := _match(entry, free, guessed, digest):
                    found[entry.id] = match[0]
                    study.set_channel_files(entry, match[1])
    moves = {e.id: found[e.id] for e in entries if found.get(e.id, e.path) != e.path}
    moved = study.move_inputs(moves)
    return Relinked(
        [entry.file for entry in entries if entry.id in moved],
        [entry.file for entry in study.inputs() if not entry.path.exists()],
    )


def _rivals(entry: Input, entries: Sequence[Input]) -> list[Input]:
    """The inputs that one file could stand for as well."""
    return [e for e in entries if (e.job, e.scene, e.sha256) == (entry.job, entry.scene, entry.sha256)]


def _match(
    entry: Input,
    paths: Sequence[Path],
    guessed: Mapping[Path, ChannelFiles],
    digest: Callable[[Path, ChannelFiles], str | None],
) -> tuple[Path, ChannelFiles] | None:
    """Of several copies, the one in the most like-named folders. Renamed channels keep their names."""

    def unlikeness(path: Path) -> list[bool]:
        return [a != b for a, b in zip(path.parts[::-1], entry.path.parts[::-1], strict=False)]

    for path in sorted(paths, key=unlikeness):
        pairs = zip(entry.channel_files, guessed.get(path, ()), strict=False)
        renamed = tuple((name, file) for (name, _), (_, file) in pairs)
        as_stored = [entry.channel_files] * (not entry.channel_files or path.name == entry.path.name)
        for files in (*as_stored, *([renamed] if renamed else [])):
            if digest(path, files) == entry.sha256:
                return path, files
    return None


def _hash_if_readable(path: Path, channel_files: ChannelFiles) -> str | None:
    try:
        return content_hash(path, channel_files)
    except OSError:
        return None
