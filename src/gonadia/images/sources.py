"""Turn the files and folders of a call into inputs with names of their own."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, count
from pathlib import Path

from gonadia.images.base import Image
from gonadia.images.channel_sets import find_channel_sets, shared_name
from gonadia.images.files import IMAGE_SUFFIXES, files_of, open_image
from gonadia.images.joined import ChannelFiles, channel_paths
from gonadia.paths import DATABASE, is_output

MAX_HASHED_VALUES = 200_000_000  # a colour photograph of 64 megapixels has fewer
ALWAYS_READ_BYTES = 100 << 20  # a larger image is hashed again only once its files' sizes or times differ
_HASHED_ROWS = 1024


@dataclass(frozen=True)
class Source:
    """An image to analyse. `path` is absolute, and its last `parts` parts name it in the tables."""

    path: Path
    parts: int = 1
    scene: int = 0  # from 1 in a file of several
    channel_files: ChannelFiles = ()  # of an image in a file per channel, of which `path` is the first
    merged_files: tuple[Path, ...] = ()  # that show the same channels once more

    @property
    def file(self) -> str:
        name = os.fsencode("/".join(self.path.parts[1:][-self.parts :])).decode(errors="replace")
        return f"{name}#{self.scene}" if self.scene else name

    @property
    def names(self) -> list[Path]:
        """Return the paths that people may call it by: its channels' files, and what their names share."""
        paths = channel_paths(self.path, self.channel_files)
        shared = shared_name(self.path, self.channel_files) if paths else ""
        return [*paths, self.path.with_stem(shared) if shared else self.path]

    def open(self, white_background: bool = True) -> Image:
        return open_image(self.path, white_background, self.scene, self.channel_files)

    def scenes(self) -> list["Source"]:
        """Return a source for each scene. A file that does not open stays one source, and fails later."""
        with suppress(Exception), self.open() as image:
            if image.info.scenes > 1:
                return [replace(self, scene=number + 1) for number in range(image.info.scenes)]
        return [self]

    def named_apart(self, taken: Container[str]) -> str:
        """Return `file` with as many parent folders as it needs to differ from every name in `taken`."""
        longer = [replace(self, parts=parts).file for parts in range(self.parts, len(self.path.parts))]
        return next(name for name in chain(longer, numbered(self.file)) if name not in taken)


@dataclass(frozen=True)
class Found:
    sources: list[Source] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    joined: list[str] = field(default_factory=list)  # a line for each image that is in a file per channel


def discover(paths: Iterable[Path], join: str | None = None) -> Found:
    """Find the images. A named file is always one. In a folder, hidden files and other files are skipped.

    Under fluorescence, `join` is the text of `--join`, and empty to guess which files are channels.
    """
    found = Found()
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100 - a link keeps the name that the user knows
        if path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
            _walk(path, 1, found, {path.resolve()})
        else:
            found.sources.append(Source(path))
    sources = _each_image_once(found.sources)
    if join is not None:
        sources = _with_channels_joined(sources, join, found.joined)
    while True:
        uses = Counter(source.file for source in sources)
        longer = [replace(s, parts=min(s.parts + (uses[s.file] > 1), len(s.path.parts) - 1)) for s in sources]
        if longer == sources:
            return replace(found, sources=sources)
        sources = longer


def _each_image_once(sources: list[Source]) -> list[Source]:
    """Keep one source for an image in several files, such as a DICOM slide."""
    images: dict[Path, Source] = {}
    for source in sources:
        path = source.path if source.path.is_dir() else files_of(source.path)[0]
        images.setdefault(path, replace(source, path=path))
    return list(images.values())


def _with_channels_joined(sources: list[Source], join: str, lines: list[str]) -> list[Source]:
    by_path = {source.path: source for source in sources}
    for found in find_channel_sets(by_path, join):
        first = by_path[found.path] = replace(
            by_path[found.path], channel_files=found.channel_files, merged_files=found.left_out
        )
        for path in {*found.files, *found.left_out} - {found.path}:
            by_path.pop(path, None)
        copies = ", ".join(path.name for path in found.left_out)
        lines.append(
            f"{first.file}: "
            + (f"joined as channels: {found.describe()}" if found.channel_files else "holds all its channels")
            + f"; skipped as the same picture: {copies}" * bool(copies)
        )
    return list(by_path.values())


def _walk(folder: Path, depth: int, found: Found, above: set[Path]) -> None:
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        found.sources.append(Source(folder, max(1, depth - 1)))  # fails again in the batch, with its cause
        return
    passed_over = {entry.stem for entry in entries if entry.suffix.lower() == ".mrxs"}
    passed_over |= {"__MACOSX", *(entry.name for entry in entries if entry.name.startswith(DATABASE))}
    for entry in entries:
        source = Source(entry, depth)
        if entry.name in passed_over or is_output(entry):
            continue
        if entry.name.startswith("."):
            found.skipped.append(source.file)
        elif entry.suffix.lower() in IMAGE_SUFFIXES and (
            entry.suffix.lower() == ".zarr" or not entry.is_dir()
        ):
            found.sources.append(source)
        elif entry.is_dir() and entry.resolve() not in above:
            _walk(entry, depth + 1, found, above | {entry.resolve()})
        else:
            found.skipped.append(source.file)


def numbered(stem: str) -> Iterator[str]:
    return chain([stem], (f"{stem}-{number}" for number in count(2)))


def content_hash(path: Path, channel_files: ChannelFiles = ()) -> str:
    """Return the SHA-256 of the files that hold an image."""
    digest = hashlib.sha256()
    for part in files_of(path, channel_files):
        if path in part.parents:  # where a Zarr chunk belongs is told by its name alone
            digest.update(os.fsencode(part.relative_to(path).as_posix()))
        elif part.suffix.lower() == ".zarr" and part.is_dir():
            continue
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def pixel_hash(image: Image) -> str | None:
    """Return a SHA-256 of the pixels, which a new caption does not change. A large slide gives None."""
    info = image.info
    if info.width * info.height * info.channels > MAX_HASHED_VALUES:
        return None
    read = info.width, info.height, info.dtype, info.channel_names, info.um_per_px
    digest = hashlib.sha256(json.dumps(read).encode())
    for top in range(0, info.height, _HASHED_ROWS):
        digest.update(image.read(0, 0, top, info.width, min(_HASHED_ROWS, info.height - top)).tobytes())
    return digest.hexdigest()


def current_hash(path: Path, channel_files: ChannelFiles = ()) -> str:
    """Return the `content_hash`, or "" if a file cannot be read. A large slide's hash is remembered."""
    try:
        stats = [part.stat() for part in files_of(path, channel_files)]
        if sum(stat.st_size for stat in stats) <= ALWAYS_READ_BYTES:
            return content_hash(path, channel_files)
        stamps = tuple((stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats)
        return _remembered_hash(path, channel_files, hash(stamps))
    except OSError:
        return ""


@lru_cache(1024)
def _remembered_hash(path: Path, channel_files: ChannelFiles, _stamps: int) -> str:
    return content_hash(path, channel_files)
