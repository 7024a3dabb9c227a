"""Write and remove the files of a study folder without losing anything that a person put there."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.paths import EDITED, scratch_beside
from gonadia.study.database import Database


class WrittenFiles:
    """The one list of the files that gonadia wrote. An `output` is a path within `folder`, with `/`."""

    def __init__(self, folder: Path, db: Database) -> None:
        self._folder, self._db = folder, db
        self.in_use: set[str] = set()  # left as they are, since another program holds them open
        self.moved_aside: list[str] = []  # to `EDITED`, since the study was opened

    @contextmanager
    def writing(self, output: str) -> Iterator[Path]:
        """Yield a scratch path that becomes `output` once the block has finished."""
        path = self._path(output)
        with scratch_beside(path) as scratch:
            yield scratch
            with self._changing(output):
                self._replace(output, scratch)

    def remove(self, output: str) -> None:
        """Remove `output` if gonadia wrote it."""
        path = self._path(output)
        if self._contents(output):
            with self._changing(output):
                if path.is_file():
                    self._keep_if_edited(output, _sha256(path))
                    path.unlink(missing_ok=True)
                with self._db.transaction():
                    self._db.execute("DELETE FROM written WHERE output = ?", (output,))

    def read_unedited(self, output: str) -> bytes:
        """The content of `output`. It is empty unless the file is as gonadia wrote it."""
        path = self._path(output)
        content = path.read_bytes() if path.is_file() else b""
        return content if hashlib.sha256(content).hexdigest() in self._contents(output) else b""

    def written(self, starting: str = "") -> list[str]:
        query = "SELECT DISTINCT output FROM written WHERE output >= ? AND output < ? || char(1114111)"
        return [output for (output,) in self._db.execute(query, (starting, starting))]

    @contextmanager
    def _changing(self, output: str) -> Iterator[None]:
        """Windows lets nobody replace or remove a file that is open in Excel."""
        try:
            yield
            self.in_use.discard(output)
        except PermissionError:
            self.in_use.add(output)

    def _replace(self, output: str, scratch: Path) -> None:
        path = self._path(output)
        new, old = _sha256(scratch), _sha256(path) if path.is_file() else None
        if new != old and os.path.lexists(path):
            self._keep_if_edited(output, old)
        if self._contents(output) != {new}:
            # Both contents are on record while the file changes, so a crash leaves neither unknown.
            with self._db.transaction():
                self._db.execute("DELETE FROM written WHERE output = ? AND sha256 != ?", (output, old or new))
                for content in {new, old if path.is_file() else new}:
                    self._db.put("written", {"output": output, "sha256": content})
        if new != old:
            scratch.replace(path)

    def _contents(self, output: str) -> set[str]:
        return {row["sha256"] for row in self._db.get("SELECT sha256 FROM written WHERE output = ?", output)}

    def _keep_if_edited(self, output: str, content: str | None) -> None:
        """Move a file aside unless gonadia wrote this content. It may be a morning's work in QuPath."""
        if content not in (known := self._contents(output)):
            places = (self._folder / EDITED / str(number) / output for number in count(1))
            kept = next(place for place in places if not os.path.lexists(place))
            kept.parent.mkdir(parents=True, exist_ok=True)
            self._path(output).rename(kept)
            if "" not in known:  # format 1 kept no checksums, so this file may never have been edited
                self.moved_aside.append(output)

    def _path(self, output: str) -> Path:
        if Path(output).anchor or ".." in Path(output).parts:
            raise GonadiaError(f"{self._folder}: the study is damaged: it names {output}, outside its folder")
        return self._folder / output


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
