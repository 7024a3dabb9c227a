"""Read whichever kind of labels a command was given."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gonadia.annotations.class_names import Classes, Names, check_classes, parse_classes
from gonadia.errors import GonadiaError
from gonadia.labels.files import read_folders, read_stage_sheet
from gonadia.labels.model import LabelledImage, Labels
from gonadia.labels.reviewed import study_images
from gonadia.models.folder import read_card
from gonadia.options import PathLike, check_um_per_px, cores_for, optional_path
from gonadia.paths import DATABASE
from gonadia.study.identity.told import read_samples
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import open_study
from gonadia.testis.model import find_protocol
from gonadia.testis.protocol import Protocol


def is_study(path: Path) -> bool:
    if not path.exists():
        raise GonadiaError(f"{path}: no such file or folder")
    return (path / DATABASE).is_file()


def protocol_of(path: Path, named: PathLike | None, model: Path | None) -> Protocol:
    """Return the protocol that was `named`, or else the study's, or else the model's."""
    given = str(named) if named else None
    if is_study(path):
        with open_study(path) as study:
            entries = sorted(study.slides(), key=lambda entry: entry.run)
        in_study = {entry.job: entry.protocol for entry in entries}
        if not in_study:
            raise GonadiaError(f"{path}: this study holds no testis slide")
        if given in in_study or (given is None and len(in_study) == 1):
            return in_study[given] if given else next(iter(in_study.values()))
        if given is None or (protocol := find_protocol(given, model)).name not in in_study:
            names = " and ".join(in_study)
            raise GonadiaError(f"{path}: its slides are of {names}; name one with --protocol")
        return protocol
    if not (given := given or (read_card(model).protocol if model else None)):
        raise GonadiaError("name the species and stain with --protocol: a shipped protocol or a TOML file")
    return find_protocol(given, model)


def read_labels(
    path: Path,
    protocol: Protocol | None,
    classes: Classes = None,
    images: PathLike | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    workers: int | None = None,
    say: Callable[[str], object] = lambda _: None,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
) -> Labels:
    """Read the labels of a study, a folder or a sheet. `api.evaluate` describes the options."""
    check_um_per_px(um_per_px)
    names = Names(protocol, given := parse_classes(classes))
    check_classes(given, [names])
    labels = Labels(path, [], {}, [], protocol, cores_for(workers), say)
    if is_study(path):
        with open_study(path) as study:
            found = study_images(study, protocol.name if protocol else SMEAR_JOB)
    elif path.is_dir():
        found = read_folders(labels, names)
    else:
        found = read_stage_sheet(labels, Path(images or path.parent), names)
    samples = read_samples(optional_path(sheet), pattern, [image.source for image in found])
    for image in _without_copies(found, labels):
        described = replace(
            image,
            animal=samples.get(image.source, image).animal,
            um_per_px=image.um_per_px or um_per_px,
            nuclear_channel=image.nuclear_channel or nuclear_channel,
        )
        labels.images.append(described)
    return labels


def _without_copies(images: list[LabelledImage], labels: Labels) -> list[LabelledImage]:
    """Keep one of each set of identical files, which could otherwise be both trained on and held out."""
    firsts: dict[tuple[str, int], LabelledImage] = {}
    for image in images:
        first = firsts.setdefault((image.sha256, image.source.scene), image)
        ours, theirs = ([one.name for one in own.stages.labels if not one.shape] for own in (first, image))
        if ours and theirs and ours != theirs:
            labels.failed[image.file] = f"it is a copy of {first.file}, which has another stage"
            labels.failed[first.file] = f"it has a copy, {image.file}, with another stage"
    if copies := len(images) - len(firsts):
        labels.notes.append(f"Copies of other labelled images were left out: {copies}.")
    return [image for image in firsts.values() if image.file not in labels.failed]
