"""Labels outside a study: a folder of stage-named subfolders, or a sheet of file and stage."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import shapely

from gonadia.annotations.class_names import IGNORE, Names
from gonadia.errors import GonadiaError, cause_of
from gonadia.images.sources import Source, content_hash, discover
from gonadia.labels.model import LabelledImage, Labels, Objects
from gonadia.sheets.reading import Sheet, read_sheet
from gonadia.sheets.samples import check_spellings
from gonadia.sheets.sheet import number_in
from gonadia.study.identity.lookup import match_files
from gonadia.study.label import Label, consensus

SECOND_READING = ("stage 2", "stage2", "second stage")
Found = dict[Source, tuple[str | None, list[Label]]]  # each image's animal and labels


def read_folders(read: Labels, names: Names) -> list[LabelledImage]:
    """Read `read.source`, which is laid out as `STAGE/image` or `STAGE/ANIMAL/image`."""
    folder = read.source
    found: Found = {}
    unknown: Counter[str] = Counter()
    for source in _sources(folder, names):
        first, *rest = source.file.split("/")
        if not rest or not (stage := names.stage(first)):
            unknown[first if rest else ""] += 1
        elif stage != IGNORE:
            found[source] = rest[0] if len(rest) > 1 else None, [Label(None, stage)]
    if listed := ", ".join(f"{name} ({n})" for name, n in unknown.items() if name):
        raise GonadiaError(f"{folder}: these folders name no stage: {listed}. {_advice(names)}")
    if not found:
        raise GonadiaError(f"{folder}: it is no study, and has no images in folders named by stage")
    if unknown:
        read.notes.append(f"Images outside the stage folders were left out: {unknown['']}.")
    return list(_hashed(found, read.failed))


def read_stage_sheet(read: Labels, images: Path, names: Names) -> list[LabelledImage]:
    """Read the sheet `read.source`, without rows that have no stage. `x_px` and `y_px` pick out a tubule."""
    sheet = read_sheet(path := read.source, ["file", "stage"])
    check_spellings(sheet)
    texts = [text for column in ("stage", *SECOND_READING) for text in sheet.filled(column).values()]
    if unknown := Counter(text for text in texts if not names.stage(text)):
        listed = ", ".join(f"{text!r} ({n})" for text, n in unknown.most_common(20))
        raise GonadiaError(f"{path}: these are no stages: {listed}. {_advice(names)}")
    matches = match_files(sheet, _sources(images, names))
    animals: dict[Source, str | None] = {}
    labels: dict[Source, dict[shapely.Point | None, Label]] = defaultdict(dict)
    for number, row in sheet.rows.items():
        if not (label := _label(sheet, number, names)):
            continue
        if not (source := matches.get(number)):
            read.failed[row["file"]] = f"row {number} names it, but it is not in or below {images}"
            continue
        if animals.setdefault(source, row.get("animal")) != row.get("animal"):
            raise sheet.error(number, f"{row['file']} has another animal in an earlier row")
        first = labels[source].setdefault(label.shape, label)
        if first.name != label.name and not label.readings.keys() - first.readings.keys():
            raise sheet.error(number, f"{row['file']} has another stage in an earlier row")
        readings = {**first.readings, **label.readings}
        stage = consensus(readings.values()) if row.get("reader") else first.name
        labels[source][label.shape] = replace(first, name=stage, readings=readings)
    if read.failed and not labels:
        raise GonadiaError(f"{path}: none of its files is in or below {images}; say where with --images")
    found = {source: (animals[source], list(by_place.values())) for source, by_place in labels.items()}
    return list(_hashed(found, read.failed))


def _sources(folder: Path, names: Names) -> list[Source]:
    """Under fluorescence, files are joined as channels where their names say so."""
    return discover([folder], "" if names.is_fluorescent else None).sources


def _label(sheet: Sheet, number: int, names: Names) -> Label | None:
    row = sheet.rows[number]
    stage = names.stage(row["stage"]) if row["stage"] else None
    # In one of gonadia's own tables, most stages are only the model's.
    is_ours = "model stage" in row
    is_unreviewed = is_ours and stage == row["model stage"] and row.get("reviewed", "").casefold() != "true"
    if is_unreviewed or stage in (None, IGNORE):
        return None
    readings = {row["reader"]: stage} if row.get("reader") else {}
    if second := next((names.stage(row[column]) for column in SECOND_READING if row.get(column)), None):
        readings = {"first": stage, "second": second} if second != IGNORE else readings
    return Label(None if names.is_smear else _place(sheet, number), stage, False, not is_ours, readings)


def _place(sheet: Sheet, number: int) -> shapely.Point | None:
    texts = [sheet.rows[number].get(column, "") for column in ("x px", "y px")]
    if not any(texts):
        return None
    if all(map(math.isfinite, xy := [number_in(text) for text in texts])):
        return shapely.Point(xy)
    raise sheet.error(number, f"x_px and y_px must be numbers such as 310.5, not {' and '.join(texts)}")


def _advice(names: Names) -> str:
    return f"The stages are {', '.join(names.stages)}; map others with --class NAME=STAGE or NAME={IGNORE}"


def _hashed(found: Found, failed: dict[str, str]) -> Iterator[LabelledImage]:
    """A slide that names no animal counts as an animal of its own."""
    for source, (animal, labels) in found.items():
        animal = animal or (source.file if any(label.shape for label in labels) else None)
        try:
            sha256 = content_hash(source.path, source.channel_files)
        except OSError as error:
            failed[source.file] = cause_of(error)
        else:
            yield LabelledImage(source, source.file, sha256, animal, Objects(labels))
