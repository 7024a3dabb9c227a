"""The layout of a study folder, and writing to it so that no file is ever half there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pathvalidate import sanitize_filename

from gonadia.errors import GonadiaError

DATABASE, REPORT = "study.db", "report.html"
TABLES, FIGURES, OVERLAYS, QUPATH = "tables", "figures", "overlays", "qupath"
OUTPUTS = (TABLES, FIGURES, OVERLAYS, QUPATH, REPORT)
SIMULATED = "simulated"  # the images that the demo drew
EDITED = "edited"  # outputs that somebody had changed when they were written anew
NAME_BYTES = 80  # with its folders, this leaves half of Windows' 260 characters to the study's own path


def legal_name(text: str) -> str:
    """Turn users' text into the stem of a file or folder that every system takes, and that none hides."""
    name = text.encode(errors="replace").decode()
    if len(encoded := name.encode()) > NAME_BYTES:  # names differ at either end
        half = NAME_BYTES // 2 - 1
        name = (encoded[:half] + b"--" + encoded[-half:]).decode(errors="ignore")
    # Windows reserves `Con` with any extension, so the part before the first dot is checked by itself.
    first, dot, rest = (sanitize_filename(name, "_").strip(". ") or "_").partition(".")
    return sanitize_filename(first.rstrip(), "_") + dot + rest


def is_output(path: Path) -> bool:
    """Whether `path` is one of a study's `OUTPUTS`, in its place or moved aside to `edited/1/`."""
    folder = path.parent
    is_moved = folder.name.isdecimal() and folder.parent.name == EDITED
    return path.name in OUTPUTS and ((folder.parent.parent if is_moved else folder) / DATABASE).exists()


def check_study_folder(folder: Path) -> None:
    """Refuse a folder in which a new study would overwrite somebody's files."""
    if folder.exists() and not folder.is_dir():
        raise GonadiaError(f"{folder}: this is a file; --out takes a folder")
    if not (folder / DATABASE).exists():
        for above in (folder.resolve(), *folder.resolve().parents):
            if above.suffix.lower() == ".zarr" or Path(f"{above}.mrxs").is_file():
                raise GonadiaError(f"{folder}: it lies within the image {above.name}; choose another --out")
        for name in OUTPUTS:
            if (folder / name).exists():
                raise GonadiaError(
                    f"{folder}: it is not a study, yet already holds {name}; choose another --out"
                )


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden path in the folder of `path`, and remove whatever is left there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.part")
    scratch.unlink(missing_ok=True)
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has finished."""
    with scratch_beside(path) as scratch:
        yield scratch
        scratch.replace(path)
