"""A lab's staged smears: a folder of stage-named subfolders, or a sheet of file and stage."""

from pathlib import Path

import pandas as pd

from gonadia.errors import GonadiaError
from gonadia.study.discovery import discover
from gonadia.study.samples import match_files
from gonadia.study.sheets import read_sheet

# Three-stage scoring counts metestrus as diestrus.
_SPELLINGS = {
    "diestrus": ("d", "di", "die", "diestrus", "m", "met", "metestrus"),
    "proestrus": ("p", "pro", "proestrus"),
    "estrus": ("e", "est", "estrus"),
}


def stage_named(text: str) -> str | None:
    plain = text.strip().casefold().replace("-", "").replace("oestr", "estr").replace("estrous", "estrus")
    return next(
        (stage for stage, names in _SPELLINGS.items() if plain.replace("prestr", "proestr") in names), None
    )


def staged_images(labels: Path) -> pd.DataFrame:
    """Return `path`, `stage` and `group`: the animal where the labels name one, and else the image itself."""
    rows = _from_folders(labels) if labels.is_dir() else _from_sheet(labels)
    return pd.DataFrame(rows, columns=["path", "stage", "group"]).drop_duplicates(ignore_index=True)


def _from_folders(labels: Path) -> list[tuple[Path, str, str]]:
    """`STAGE/ANIMAL/image` or `STAGE/image`."""
    rows = []
    for source in discover([labels]).sources:
        first, *rest = source.file.split("/")
        if not rest or not (stage := stage_named(first)):
            raise GonadiaError(
                f"{source.path}: it is not in a folder named diestrus, proestrus, estrus or metestrus"
            )
        rows.append((source.path, stage, rest[0] if len(rest) > 1 else str(source.path)))
    return rows


def _from_sheet(labels: Path) -> list[tuple[Path, str, str]]:
    """The images lie in the sheet's folder or below it. A row without a stage is no label."""
    sheet = read_sheet(labels, ["file", "stage"])
    matches, rows = match_files(sheet, discover([labels.parent]).sources), []
    stages: dict[Path, str] = {}
    for number, row in sheet.rows.items():
        if not row["stage"]:
            continue
        if not (stage := stage_named(row["stage"])):
            raise sheet.error(number, f"{row['stage']!r} is not an estrous stage")
        if number not in matches:
            raise sheet.error(number, f"there is no image {row['file']} in or below the sheet's folder")
        path = matches[number].path
        if stages.setdefault(path, stage) != stage:
            raise sheet.error(number, f"{row['file']} has another stage in an earlier row")
        rows.append((path, stage, row.get("animal") or str(path)))
    return rows
