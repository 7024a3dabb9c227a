"""Find a study's images again after they have been moved, copied or renamed."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.images.channel_sets import find_channel_sets
from gonadia.images.joined import ChannelFiles
from gonadia.images.sources import current_hash, discover, pixel_hash
from gonadia.study.identity.recognition import unlikeness
from gonadia.study.input_files import forget_drawings
from gonadia.study.store import Input, Study


@dataclass(frozen=True)
class Relinked:
    """What became of the study's images, by their names in the tables."""

    relinked: list[str]  # found in a new place
    missing: list[str]  # neither in the folder nor in their old place
    found: list[str]  # in the folder, whether or not that is a new place


def relink_images(study: Study, folder: Path) -> Relinked:
    """Point each input at the image under `folder` that has its content, whatever that is called."""
    if not folder.exists():
        raise GonadiaError(f"{folder}: no such file or folder")
    paths, entries = [source.path for source in discover([folder]).sources], study.inputs()
    digest, found = cache(current_hash), dict[int, Input]()
    joined = find_channel_sets(paths) if any(entry.channel_files for entry in entries) else []
    guessed = {found.path: found.channel_files for found in joined}
    taken: dict[tuple, set[Path]] = defaultdict(set)  # one file may hold several scenes, or serve two jobs

    def is_lost(entry: Input) -> bool:
        return entry.id not in found and digest(entry.path, entry.channel_files) != entry.sha256

    # Hashing a slide takes seconds, so files of another name are tried only for what is lost.
    for is_named in (True, False):
        for entry in entries:
            if is_named or is_lost(entry):
                used = taken[entry.job, entry.scene, entry.sha256]
                free = [p for p in paths if p not in used and (p.name == entry.path.name) == is_named]
                if match := _match(entry, free, guessed, digest):
                    found[entry.id] = match
                    used.add(match.path)
    moved = [entry for entry in entries if found.get(entry.id, entry) != entry]
    with study.db.transaction():
        study.update(*found.values())
        for entry in (entry for entry in entries if entry.id in found):
            study.history.changed(entry.file, "checksum", entry.sha256[:8], found[entry.id].sha256[:8])
            forget_drawings(study, entry)
    # A photograph is not missing if the camera wrote a later input of the study over it.
    latest = {(entry.job, entry.path): entry for entry in sorted(entries, key=lambda entry: entry.id)}
    return Relinked(
        [entry.file for entry in moved],
        [e.file for e in entries if latest[e.job, e.path].sha256 == e.sha256 and is_lost(e)],
        [entry.file for entry in entries if entry.id in found],
    )


def _match(
    entry: Input,
    paths: Sequence[Path],
    guessed: Mapping[Path, ChannelFiles],
    digest: Callable[[Path, ChannelFiles], str],
) -> Input | None:
    """The input at the most similar path that has its content. With its name, the same pixels are enough."""
    for path in sorted(paths, key=lambda path: unlikeness(path, entry.path)):
        pairs = zip(entry.channel_files, guessed.get(path, ()), strict=False)
        renamed = tuple((name, file) for (name, _), (_, file) in pairs)
        as_stored = [entry.channel_files] * (not entry.channel_files or path.name == entry.path.name)
        for files in (*as_stored, *([renamed] if renamed else [])):
            there, sha256 = replace(entry, path=path, channel_files=files), digest(path, files)
            if sha256 == entry.sha256 or (path.name == entry.path.name and _has_pixels(there)):
                return there.found_at(path, sha256)
    return None


def _has_pixels(entry: Input) -> bool:
    with suppress(Exception), entry.open() as image:  # image decoders raise every kind
        return pixel_hash(image) == entry.pixels
    return False
