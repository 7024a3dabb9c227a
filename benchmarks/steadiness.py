"""Whether real tubules keep their stage and counts in another scan: python benchmarks/steadiness.py DATA"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import rescans
import typer
from other_labs import analysed

from gonadia.images.files import read_pixels, read_rgb
from gonadia.models.folder import SHIPPED, load_model
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.testis.analysis import Analysis
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED, load_protocol

COMMON = 0.04  # share of the cells, from which a type is common. Sertoli cells always are.
Fields = list[tuple[np.ndarray, float]]


@dataclass(frozen=True)
class Group:
    name: str
    protocol: str
    fields: Fields


def groups(data: Path) -> Iterator[Group]:
    test = lab_pictures(data, "test")

    def sites(*names: str) -> Fields:
        pictures = (own for file, own in test.items() if file.startswith(names) and own.is_testis)
        return [(read_rgb(own.path), own.um_per_px) for own in pictures]

    yield Group("Rats of two other sites", "rat-he", sites("kartik", "unlv"))
    yield Group("Other species of two other sites", "dog-he", sites("cetec", "columbia"))
    mice = [(read_rgb(path), 0.302) for path in sorted(data.glob("he/mouse_fields/images/*.jpg"))]
    yield Group("Mouse H&E, trained on", "mouse-he", mice)
    strip = np.hstack([read_pixels(path) for path in sorted(data.glob("dapi/strip/0[1-3].png"))])
    yield Group("DAPI tiles 01-03", "mouse-dapi", [(strip, 0.161)])
    staged = pd.read_csv(data / "dapi/staged/labels.csv")
    fields = [
        (read_pixels(data / "dapi/staged" / row.file)[..., :1], row.um_per_px) for row in staged.itertuples()
    ]
    yield Group("DAPI example tubules, trained on", "mouse-dapi", fields)


def compared(first: Analysis, second: Analysis) -> tuple[list[bool], pd.DataFrame]:
    """Whether each staged tubule of `first` keeps its stage, and the cells of the tubules counted in both."""
    kept, numbers = [], []
    for number, (tubule, call) in enumerate(zip(first.tubules, first.calls, strict=True), 1):
        areas = [(tubule.outline & other.outline).area for other in second.tubules]
        match = int(np.argmax(areas)) if max(areas, default=0) > tubule.outline.area / 2 else None
        if call.stage != UNSTAGED:
            kept.append(match is not None and second.calls[match].stage == call.stage)
        if match is not None and not (call.excluded or second.calls[match].excluded):
            numbers.append((number, match + 1))
    counts = {
        name: analysis.cells["type"][
            analysis.cells.tubule.isin([pair[side] for pair in numbers])
        ].value_counts()
        for side, (name, analysis) in enumerate({"before": first, "after": second}.items())
    }
    return kept, pd.DataFrame(counts).fillna(0)


def rows(group: Group, models: Path) -> Iterator[list[str]]:
    model, protocol = load_model(group.protocol, models / group.protocol), load_protocol(group.protocol)

    originals = [analysed(*field, model) for field in group.fields]
    calls = [
        call for own in originals if own.slide.um_per_px <= 0.5 for call in own.calls if not call.excluded
    ]
    yield [group.name, "as it is", f"{sum(bool(call.flags) for call in calls)}/{len(calls)} flagged", ""]
    for name, rescan in (rescans.DAPI if protocol.fluorescent else rescans.BRIGHT_FIELD).items():
        pairs = [
            compared(first, analysed(*rescan(*field), model))
            for first, field in zip(originals, group.fields, strict=True)
        ]
        kept, counts = (
            [own for part, _ in pairs for own in part],
            pd.concat(part for _, part in pairs).groupby(level=0).sum(),
        )
        is_common = (counts.before >= COMMON * counts.before.sum()) | (counts.index == SERTOLI)
        changes = (counts.after / counts.before - 1)[is_common].drop(OTHER, errors="ignore")
        yield [
            group.name,
            name,
            f"{sum(kept)}/{len(kept)}",
            ", ".join(f"{kind} {change:+.0%}" for kind, change in changes.items()),
        ]


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("../shared/data"),
    models: Annotated[Path, typer.Option(help="Folder with a model folder per protocol.")] = SHIPPED,
    only: Annotated[str, typer.Option(help="Only the fields whose name holds this text.")] = "",
) -> None:
    print("| Fields | Scan | Stage kept | Change in counts |\n|---|---|---|---|")
    for group in groups(data):
        for row in rows(group, models) if only in group.name else ():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
