"""Keep the study's image files open, and show none that is not the one that was analysed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.study.originals import is_intact
from gonadia.study.store import Input
from gonadia.web.display import Channel
from gonadia.web.pyramid import Pyramid, TileCache

OPEN_FILES = 6


class Unreadable(GonadiaError):
    """An image is missing, changed or damaged. The message gives the cause, and no name."""


@dataclass
class _Original:
    pyramid: Pyramid | None = None
    users: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class Originals:
    """Safe from several threads."""

    def __init__(self) -> None:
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
        key = (
            entry.path,
            entry.scene,
            entry.sha256,
            entry.job,
            stat.st_mtime_ns,
            stat.st_ctime_ns,
            stat.st_size,
        )
        with self._lock:
            original = self._open[key] = self._open.pop(key, _Original())
            original.users += 1
        try:
            with original.lock:
                if key not in self._checked:
                    self._checked[key] = is_intact(entry)
                if self._checked[key] and not original.pyramid:
                    image = entry.open()
                    original.pyramid = Pyramid(image, key, self._tiles)
            info = original.pyramid.image.info if original.pyramid else None
            size = entry.width, entry.height
            if not original.pyramid or not info or (info.width, info.height) != size:
                raise Unreadable("it has changed since it was analysed")
            yield original.pyramid
        except Exception as error:  # image decoders raise every kind
            if isinstance(error, GonadiaError) and not isinstance(error, InputError):
                raise
            with self._lock:  # some readers stay dead after one error, so the next request opens it afresh
                if self._open.get(key) is original:
                    del self._open[key]
                if not isinstance(error, Unreadable):
                    self._checked.pop(key, None)
            raise Unreadable(cause_of(error)) from error
        finally:
            with self._lock:
                original.users -= 1
                if original.pyramid and not original.users and self._open.get(key) is not original:
                    original.pyramid.image.close()
            self.close(keep=OPEN_FILES)

    def close(self, keep: int = 0) -> None:
        with self._lock:
            idle = [key for key, original in self._open.items() if not original.users]
            for key in idle[: max(0, len(self._open) - keep)]:
                if pyramid := self._open.pop(key).pyramid:
                    pyramid.image.close()
