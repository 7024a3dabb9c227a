"""Choose a folder of this computer. A browser does not tell a page where a file lies."""

import os
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from gonadia.errors import GonadiaError, cause_of
from gonadia.images.files import IMAGE_SUFFIXES
from gonadia.study.animals import natural
from gonadia.web.routes.context import reply
from gonadia.web.workspace import is_study

router = APIRouter(prefix="/api")
LISTED = 500
Folder = Annotated[str, Body(embed=True, pattern=r"^[^\x00]+$")]


def typed_path(text: str) -> Path:
    """A path as a person types or pastes it."""
    return Path(os.path.abspath(os.path.expanduser(text.strip().strip('"'))))  # noqa: PTH100, PTH111


@router.get("/folders")
def folders(folder: Annotated[str, Query(pattern=r"^[^\x00]*$")] = "") -> Response:
    """The names of a folder's subfolders, and how many images lie in it. No file is read."""
    path = typed_path(folder) if folder.strip() else Path.home()
    try:
        entries = [entry for entry in os.scandir(path) if not entry.name.startswith(".")]
    except OSError as error:
        raise GonadiaError(f"{path}: {cause_of(error)}") from error
    images = {entry.name for entry in entries if Path(entry.name).suffix.lower() in IMAGE_SUFFIXES}
    names = sorted((e.name for e in entries if e.name not in images and os.path.isdir(e)), key=natural)  # noqa: PTH112
    return reply(
        {
            "folder": str(path),
            "parent": str(path.parent) if path.parent != path else None,
            "is_study": is_study(path),
            "images": len(images),
            "subfolders": [
                {"name": name, "folder": str(path / name), "is_study": is_study(path / name)}
                for name in names[:LISTED]
            ],
        }
    )
