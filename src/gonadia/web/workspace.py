"""The studies that the app knows, and those of them that are open."""

import hashlib
import os
import threading
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException
from pathvalidate import is_valid_filename
from pydantic import BaseModel, ValidationError

from gonadia import api
from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.paths import DATABASE, replacing
from gonadia.web.open_study import OpenStudy

DEFAULT_FOLDER = "gonadia-studies"  # in the user's home folder
PREFERENCES = ".gonadia-app.json"


class Preferences(BaseModel):
    who: str = ""
    elsewhere: list[str] = []  # studies that were opened outside the folder of studies


class Workspace:
    """New studies are made in `folder`. A study goes by a key in addresses."""

    def __init__(self, folder: Path, who: str | None) -> None:
        self.folder = folder
        self.open_studies: dict[str, OpenStudy] = {}
        self._lock = threading.Lock()
        self.preferences = Preferences()
        with suppress(OSError, ValidationError):
            self.preferences = Preferences.model_validate_json((folder / PREFERENCES).read_bytes())
        self.who = who or self.preferences.who

    def studies(self) -> dict[str, Path]:
        """Each study's folder by its key. The study that changed last comes first."""
        folders = {*self.folder.glob("*"), *map(Path, self.preferences.elsewhere)}
        found = sorted((folder for folder in folders if is_study(folder)), key=changed_at, reverse=True)
        return {key_of_study(folder): folder for folder in found}

    def create(self, name: str) -> str:
        if not is_valid_filename(name, platform="universal") or name.startswith("."):
            raise GonadiaError(f'"{name}" cannot be the name of a folder. Leave out / \\ : * ? " < > |')
        if (self.folder / name).exists():
            raise GonadiaError(f"{self.folder / name} exists already. Choose another name.")
        api.create(self.folder / name)
        return key_of_study(self.folder / name)

    def remember(self, folder: Path) -> str:
        """Open a study that may lie anywhere, and list it from now on."""
        if not is_study(folder):
            raise GonadiaError(f"{folder}: it is not a study: there is no {DATABASE} in it")
        if key_of_study(folder) not in self.studies():
            self.preferences.elsewhere.append(str(folder))
            self._store_preferences()
        return key_of_study(folder)

    def set_name(self, who: str) -> None:
        self.who = self.preferences.who = who
        self._store_preferences()

    def open(self, key: str) -> OpenStudy:
        with self._lock:
            if key not in self.open_studies:
                if not (folder := self.studies().get(key)):
                    raise HTTPException(404, "There is no such study. It may have been moved.")
                self.open_studies[key] = OpenStudy(folder, self.who)
            return self.open_studies[key]

    def _store_preferences(self) -> None:
        with replacing(self.folder / PREFERENCES) as scratch:
            scratch.write_text(self.preferences.model_dump_json(indent=1), encoding="utf-8")


def studies_folder(given: PathLike | None) -> Path:
    return Path(given or Path.home() / DEFAULT_FOLDER).resolve()


def is_study(folder: Path) -> bool:
    return os.path.isfile(folder / DATABASE)  # noqa: PTH113 - false for a folder that may not be read


def changed_at(study: Path) -> float:
    return (study / DATABASE).stat().st_mtime


def key_of_study(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
