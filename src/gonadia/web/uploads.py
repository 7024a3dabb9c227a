"""Keep the files that the browser sends in the study's folder."""

import shutil
from datetime import date
from pathlib import Path, PurePosixPath

from pathvalidate import sanitize_filename
from starlette.requests import ClientDisconnect, Request

from gonadia.errors import GonadiaError
from gonadia.images.sources import numbered
from gonadia.paths import replacing

UPLOADS = "uploads"
MAX_UPLOAD_BYTES = 4_000_000_000  # of one file
SPARE_BYTES = 200_000_000  # of the disk, for the results
MAX_DEPTH = 12


def new_batch(study: Path) -> Path:
    """Make a new folder for one drop of files, since a camera uses the same names again."""
    folder = next(
        path for name in numbered(str(date.today())) if not (path := study / UPLOADS / name).exists()
    )
    folder.mkdir(parents=True)
    return folder


def batch_folder(study: Path, batch: str) -> Path:
    if batch != sanitize_filename(batch) or batch.startswith(".") or not (study / UPLOADS / batch).is_dir():
        raise GonadiaError("These files belong to no upload. Drop them again.")
    return study / UPLOADS / batch


async def store(folder: Path, name: str, request: Request) -> Path:
    """Write a request's body under `folder`, whole or not at all, and never over another file."""
    parts = [sanitize_filename(part, "_", platform="universal") for part in PurePosixPath(name).parts]
    if not 0 < len(parts) <= MAX_DEPTH or not all(part.strip("._") for part in parts):
        raise GonadiaError(f"{name}: this is no name for a file")
    if int(request.headers.get("content-length", 0)) + SPARE_BYTES > shutil.disk_usage(folder).free:
        raise GonadiaError(f"{name}: there is no room for it on the disk that holds the study")
    path = folder.joinpath(*parts)
    path = next(free for stem in numbered(path.stem) if not (free := path.with_stem(stem)).exists())
    with replacing(path) as scratch, scratch.open("wb") as file:
        try:
            async for chunk in request.stream():
                file.write(chunk)
        except ClientDisconnect as error:
            raise GonadiaError(f"{name}: the page was closed while it was copied") from error
    return path
