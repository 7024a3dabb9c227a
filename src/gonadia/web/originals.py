"""Keep the study's image files open, and show a file only if it is the one that was analysed."""

import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from gonadia.errors import cause_of
from gonadia.study.store import Input
from gonadia.web.pyramid import Pyramid, keep_recent

OPEN_FILES = 6


class Originals:
    """The files that were used last. An older one is closed when no request reads it any more."""

    def __init__(self) -> None:
        self._open: dict[tuple, Pyramid] = {}  # the one used last is at the end
        self._intact: set[tuple] = set()
        self._locks: dict[tuple, threading.Lock] = defaultdict(threading.Lock)
        self._tiles: dict = {}

    @contextmanager
    def reading(self, entry: Input) -> Iterator[Pyramid]:
        """If the image cannot be shown, the error gives the cause without the file's name."""
        key: tuple = ()
        try:
            stat = entry.path.stat()
            key = entry.id, entry.run, entry.path, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size
            with self._locks[key]:
                pyramid = self._open.pop(key, None) or self._opened(entry, key)
                keep_recent(self._open, key, pyramid, OPEN_FILES)
            yield pyramid
        except (FileNotFoundError, NotADirectoryError) as error:
            raise HTTPException(404, "it is not where it was") from error
        except HTTPException:
            raise
        except Exception as error:  # image decoders raise every kind
            self._open.pop(key, None)  # some readers stay dead after one error, so the file is opened afresh
            raise HTTPException(404, cause_of(error)) from error

    def close(self) -> None:
        self._open.clear()

    def _opened(self, entry: Input, key: tuple) -> Pyramid:
        if key in self._intact or entry.is_intact():
            self._intact.add(key)
            pyramid = Pyramid(image := entry.open(), key, self._tiles)
            weakref.finalize(pyramid, image.close)
            if (image.info.width, image.info.height) == (entry.width, entry.height):
                return pyramid
        raise HTTPException(404, "it has changed since it was analysed")
