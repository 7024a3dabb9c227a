"""Keep the per-nucleus arrays of a slide in a temporary file, so that memory does not grow with its area."""

import pickle
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

Part = TypeVar("Part")
IN_MEMORY_BYTES = 8_000_000  # a small field never touches the disk


class Spill(Generic[Part]):
    """Lists of parts by group number. Safe from several threads. The file goes when the object does."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: dict[int, list[int]] = defaultdict(list)
        self._lock = threading.Lock()

    def add(self, group: int, part: Part) -> None:
        with self._lock:
            self._offsets[group].append(self._file.seek(0, 2))
            pickle.dump(part, self._file, pickle.HIGHEST_PROTOCOL)

    def parts(self, group: int) -> Iterator[Part]:
        """Read them one at a time, in the order in which they were added."""
        for offset in self._offsets.get(group, []):
            with self._lock:
                self._file.seek(offset)
                part = pickle.load(self._file)
            yield part
