"""Keep the study's image files open, and show a file only if it is the one that was analysed."""

import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.study.store import Input
from gonadia.web.errors import Unreadable
from gonadia.web.pyramid import Pyramid, TileCache

OPEN_FILES = 6


class Originals:
    """Several threads may use this. A file is closed when it has left `_open` and no request reads it."""

    def __init__(self) -> None:
        self._open: dict[tuple, Pyramid] = {}  # the one used last is at the end
        self._intact: set[tuple] = set()
        self._locks: dict[tuple, threading.Lock] = defaultdict(threading.Lock)
        self._tiles = TileCache()

    @contextmanager
    def reading(self, entry: Input) -> Iterator[Pyramid]:
        key: tuple = ()
        try:
            stat = entry.path.stat()
            key = entry.id, entry.run, entry.path, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size
            with self._locks[key]:
                still_open = self._open.pop(key, None)
                pyramid = self._open[key] = still_open or self._opened(entry, key)
            for oldest in list(self._open)[:-OPEN_FILES]:
                self._open.pop(oldest, None)
            yield pyramid
        except (FileNotFoundError, NotADirectoryError) as error:
            raise Unreadable("it is not where it was") from error
        except Exception as error:  # image decoders raise every kind
            if isinstance(error, GonadiaError) and not isinstance(error, InputError):
                raise
            self._open.pop(key, None)  # some readers stay dead after one error, so the file is opened afresh
            raise Unreadable(cause_of(error)) from error

    def close(self) -> None:
        self._open.clear()

    def _opened(self, entry: Input, key: tuple) -> Pyramid:
        if key in self._intact or entry.is_intact():
            self._intact.add(key)
            pyramid = Pyramid(image := entry.open(), key, self._tiles)
            weakref.finalize(pyramid, image.close)
            if (image.info.width, image.info.height) == (entry.width, entry.height):
                return pyramid
        raise Unreadable("it has changed since it was analysed")
