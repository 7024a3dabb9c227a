"""Read whichever kind of labels a command was given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gonadia.annotations.class_names import Classes, Names, check_classes, parse_classes
from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.labels.files import read_folders, read_stage_sheet
from gonadia.labels.model import LabelledImage, Labels
from gonadia.labels.reviewed import study_images
from gonadia.models.folder import read_card
from gonadia.options import PathLike, check_um_per_px, optional_path
from gonadia.paths import DATABASE
from gonadia.sheets.samples import read_samples
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import open_study
from gonadia.testis.model import find_protocol
from gonadia.testis.protocol import Protocol


@dataclass(frozen=True)
class LabelOptions:
    """How to read labels. `sheet` and `pattern` name the animals, as they do for a study."""

    classes: Mapping[str, str] = field(default_factory=dict)
    images: Path | None = None  # where a sheet's files lie, if not beside it
    sheet: Path | None = None
    pattern: str | None = None
    um_per_px: float | None = None
    nuclear_channel: str | None = None

    @classmethod
    def given(
        cls,
        classes: Classes,
        images: PathLike | None,
        sheet: PathLike | None,
        pattern: str | None,
        um_per_px: float | None = None,
        nuclear_channel: str | None = None,
    ) -> "LabelOptions":
        check_um_per_px(um_per_px)
        paths = optional_path(images), optional_path(sheet)
        return cls(parse_classes(classes), *paths, pattern, um_per_px, nuclear_channel)


def is_study(path: Path) -> bool:
    if not path.exists():
        raise GonadiaError(f"{path}: no such file or folder")
    return (path / DATABASE).is_file()


def protocol_of(path: Path, named: PathLike | None, model: Path | None) -> Protocol:
    """The protocol that was `named`, or else the study's, or else the model's."""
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
            raise GonadiaError(
                f"{path}: its slides are of {' and '.join(in_study)}; name one with --protocol"
            )
        return protocol
    if not (given := given or (read_card(model).protocol if model else None)):
        raise GonadiaError("name the species and stain with --protocol: a shipped protocol or a TOML file")
    return find_protocol(given, model)


def read_labels(path: Path, protocol: Protocol | None, label_options: LabelOptions) -> Labels:
    """Read the labels of a study, a folder or a sheet. `protocol` is None for smears."""
    names = Names(protocol, label_options.classes)
    check_classes(label_options.classes, [names])
    if is_study(path):
        with open_study(path) as study:
            labels = Labels(path, study_images(study, protocol.name if protocol else SMEAR_JOB))
    elif path.is_dir():
        labels = read_folders(path, names)
    else:
        labels = read_stage_sheet(path, label_options.images or path.parent, names)
    sources = [
        Source(image.path, scene=image.scene, channel_files=image.channel_files) for image in labels.images
    ]
    samples = read_samples(label_options.sheet, label_options.pattern, sources)
    images = []
    for image in labels.images:
        sample = samples.of(image.path, image.scene)
        described = replace(
            image,
            animal=sample.animal if sample else image.animal,
            um_per_px=image.um_per_px or label_options.um_per_px,
            nuclear_channel=image.nuclear_channel or label_options.nuclear_channel,
        )
        images.append(described)
    return _without_copies(replace(labels, images=images))


def in_three_stages(labels: Labels) -> Labels:
    return replace(labels, images=[image.renamed("metestrus", "diestrus") for image in labels.images])


def _without_copies(labels: Labels) -> Labels:
    """Keep one of each set of identical files, which could otherwise be both trained on and held out."""
    firsts: dict[tuple[str, int], LabelledImage] = {}
    failed = dict(labels.failed)
    for image in labels.images:
        first = firsts.setdefault((image.sha256, image.scene), image)
        ours, theirs = (
            [label.name for label in copy.stages.labels if not label.shape] for copy in (first, image)
        )
        if ours and theirs and ours != theirs:
            failed[image.file] = f"it is a copy of {first.file}, which has another stage"
            failed[first.file] = f"it has a copy, {image.file}, with another stage"
    copies = len(labels.images) - len(firsts)
    notes = [f"Copies of other labelled images were left out: {copies}."] if copies else []
    images = [image for image in firsts.values() if image.file not in failed]
    return Labels(labels.source, images, failed, labels.notes + notes)
