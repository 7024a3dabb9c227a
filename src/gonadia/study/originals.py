"""Tell whether an input's file is still the picture that was analysed."""

from functools import lru_cache
from pathlib import Path

from gonadia.errors import InputError, Remedy
from gonadia.images.base import Image
from gonadia.images.files import files_of
from gonadia.images.joined import ChannelFiles
from gonadia.images.sources import content_hash
from gonadia.study.records import Input

ALWAYS_READ_BYTES = 100 << 20  # a larger image is hashed again only once its files' sizes or times differ
RELINKING = Remedy("; find it with `gonadia relink`", "; relink it under Review")


def current_hash(path: Path, channel_files: ChannelFiles = ()) -> str:
    """The image's `content_hash`. That of a large slide takes seconds, so this program remembers it."""
    stats = [part.stat() for part in files_of(path, channel_files)]
    if sum(stat.st_size for stat in stats) <= ALWAYS_READ_BYTES:
        return content_hash(path, channel_files)
    stamps = tuple((stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats)
    return _remembered_hash(path, channel_files, hash(stamps))


def is_intact(entry: Input) -> bool:
    try:
        return current_hash(entry.path, entry.channel_files) == entry.sha256
    except OSError:
        return False


def open_original(entry: Input) -> Image:
    """Open an input's image to draw its calls on it. Raises `InputError` if it is not the analysed one."""
    if current_hash(entry.path, entry.channel_files) != entry.sha256:
        raise InputError("it has changed since it was analysed")
    return entry.open()


@lru_cache(1024)
def _remembered_hash(path: Path, channel_files: ChannelFiles, _stamps: int) -> str:
    return content_hash(path, channel_files)
