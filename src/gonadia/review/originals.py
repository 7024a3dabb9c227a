"""Keep the study's image files open, and show none that is not the one that was analysed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gonadia.errors import GonadiaError, cause_of
from gonadia.images.files import files_of
from gonadia.images.sources import has_content
from gonadia.review.display import Channel
from gonadia.review.pyramid import Pyramid, TileCache
from gonadia.study.store import Input

OPEN_FILES = 6
ALWAYS_CHECKED_BYTES = 100 << 20  # a larger file is hashed only if it was written after its analysis began


class Unreadable(GonadiaError):
    """An image is missing, changed or damaged. The message gives the cause, and no name."""


@dataclass
class _Original:
    pyramid: Pyramid | None = None
    users: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class Originals:
    """`analysed_at` gives the time at which each run began. Safe from several threads."""

    def __init__(self) -> None:
        self.analysed_at: dict[int, float] = {}
        self.channels: dict[tuple[int, int], list[Channel]] = {}  # the usual ones, by input and run
        self._open: dict[tuple, _Original] = {}  # the one used last is at the end
        self._checked: dict[tuple, bool] = {}
        self._lock, self._tiles = threading.Lock(), TileCache()

    @contextmanager
    def reading(self, entry: Input) -> Iterator[Pyramid]:
        try:
            stat = entry.path.stat()
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
            raise Unreadable("it is not where it was" if is_missing else cause_of(error)) from error
        key = entry.path, entry.scene, entry.sha256, entry.job, stat.st_mtime_ns, stat.st_size
        with self._lock:
            original = self._open[key] = self._open.pop(key, _Original())
            original.users += 1
        try:
            with original.lock:
                if key not in self._checked:
                    self._checked[key] = self._is_trusted(entry) or has_content(
                        entry.path, entry.sha256, entry.channel_files
                    )
                if self._checked[key] and not original.pyramid:
                    image = entry.open()
                    original.pyramid = Pyramid(image, key, self._tiles)
            info = original.pyramid.image.info if original.pyramid else None
            size = entry.width, entry.height
            if not original.pyramid or not info or (info.width, info.height) != size:
                raise Unreadable("it has changed since it was analysed")
            yield original.pyramid
        except GonadiaError:
            raise
        except Exception as error:  # image decoders raise every kind
            raise Unreadable(cause_of(error)) from error
        finally:
            with self._lock:
                original.users -= 1
            self.close(keep=OPEN_FILES)

    def _is_trusted(self, entry: Input) -> bool:
        stats = [part.stat() for part in files_of(entry.path, entry.channel_files)]
        is_old = all(stat.st_mtime < self.analysed_at.get(entry.run, 0) for stat in stats)
        return is_old and sum(stat.st_size for stat in stats) > ALWAYS_CHECKED_BYTES

    def close(self, keep: int = 0) -> None:
        with self._lock:
            idle = [key for key, original in self._open.items() if not original.users]
            for key in idle[: max(0, len(self._open) - keep)]:
                if pyramid := self._open.pop(key).pyramid:
                    pyramid.image.close()
