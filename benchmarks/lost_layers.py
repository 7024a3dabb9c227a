"""What becomes of tubules that have lost a layer of cells: python benchmarks/lost_layers.py DATA"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from other_labs import analysed, call_at
from planting import Planter
from published_dapi import CLASSES

from gonadia.images.files import read_pixels, read_rgb
from gonadia.models.folder import SHIPPED, Model, load_model
from gonadia.recipes.real_regions import regions
from gonadia.simulate.section import simulate_section
from gonadia.testis.protocol import UNSTAGED, load_protocol, protocol_names
from gonadia.testis.staging import TubuleCall
from gonadia.training.network_specs import network_spec

SEED = 800_000  # training takes its seeds from 10,000,000 up
Calls = Iterator[tuple[list[str], TubuleCall | None]]  # each with the stages that are right
Fields = list[tuple[np.ndarray, float, list[str]]]  # pixels, their size, and the central tubule's stages


def simulated(model: Model, losses: list[list[str]], sections: int, stages: list[str] | None = None) -> Calls:
    protocol = load_protocol(model.card.protocol or "")
    spec = network_spec(protocol)
    anatomy = spec.anatomy(protocol.species)
    for index in range(sections):
        lost = dict.fromkeys(losses[index % len(losses)], 1.0)
        section = simulate_section(anatomy, SEED + index, (560, 560), losses=lost, stages=stages)
        analysis = analysed(spec.render(section, 0.45, SEED + index).pixels, 0.45, model)
        for tubule in section.tubules:
            if (shape := tubule.outline & analysis.slide.field_um).area > 15_000:
                yield [tubule.stage], call_at(analysis, shape)


def painted_out(model: Model, fields: Fields, lost: list[str] | None = None) -> Calls:
    """The `lost` types are filled in from the cytoplasm around them. By default, each layer is in turn."""
    for pixels, um_per_px, stages in fields:
        whole = analysed(pixels, um_per_px, model)
        protocol = whole.slide.protocol
        layers = [[name] for name in protocol.stages[stages[0]] if len(protocol.only_in.get(name, "all")) > 1]
        for names in [lost] if lost else layers:
            planter = Planter(pixels, whole, SEED)
            planter.paint_out(np.isin(planter.types, names))
            analysis = analysed(planter.picture, um_per_px, model)
            yield stages, call_at(analysis, analysis.slide.field_um.centroid.buffer(50))


def row(name: str, calls: Calls) -> str:
    """Tubules that were not outlined, or were excluded, have no stage."""
    called = [(stages, call or TubuleCall()) for stages, call in calls]
    counts = Counter(
        "none" if call.stage == UNSTAGED else "kept" if call.stage in stages else "wrong"
        for stages, call in called
    )
    flagged = sum(bool(call.flags) for _, call in called)
    return f"| {name} | {len(called)} | {counts['kept']} | {counts['none']} | {counts['wrong']} | {flagged} |"


def real_fields(data: Path, name: str) -> Iterator[tuple[str, Fields]]:
    if name == "mouse-he":
        staged = regions().query("kind == 'tubule'")[["picture", "stage"]].to_numpy()
        folder = data / "he/mouse_fields/images"
        yield "trained on", [(read_rgb(folder / f"{own}.jpg"), 0.302, [stage]) for own, stage in staged]
    if name == "mouse-dapi":
        folder = data / "dapi/staged"
        rows = pd.read_csv(folder / "labels.csv").itertuples()
        yield "trained on", [(read_pixels(folder / r.file)[..., :1], r.um_per_px, [r.stage]) for r in rows]
        folder = data / "dapi/meikar"
        rows = pd.read_csv(folder / "fields.csv").query("figure == 'S2'").itertuples()
        yield "Meikar's fields", [(read_rgb(folder / r.dapi), r.um_per_px, CLASSES[r.stage]) for r in rows]


def cases(data: Path, name: str, model: Model) -> Iterator[tuple[str, Calls]]:
    protocol = load_protocol(name)
    losses = [[protocol.heads], protocol.spermatids, protocol.spermatids[:1], [protocol.spermatocyte]]
    yield "simulated, sound", simulated(model, [[]], 5)
    yield "simulated, with a loss", simulated(model, losses, 8)
    for stage in ("IX", "X-XI", "XII") if protocol.species == "mouse" else ():
        yield f"simulated {stage}, no spermatids", simulated(model, [protocol.spermatids], 2, [stage])
    for title, fields in real_fields(data, name):
        yield f"{title}, a layer painted out", painted_out(model, fields)
        yield f"{title}, all spermatids painted out", painted_out(model, fields, protocol.spermatids)
    if name == "dog-he":  # this bear has no spermatids, so any stage is wrong
        paths = sorted(data.glob("he/carnivore/images/bear_21737*"))
        bears = (call for path in paths for call in analysed(read_rgb(path), 0.4, model).calls)
        yield "a depleted polar bear", (([], call) for call in bears if not call.excluded)


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("../shared/data"),
    models: Annotated[Path, typer.Option(help="Folder with a model folder per protocol.")] = SHIPPED,
    only: Annotated[str | None, typer.Option(help="One protocol.")] = None,
) -> None:
    print("| Tubules | n | Right stage | No stage | Wrong stage | Flagged |\n|---|---|---|---|---|---|")
    for name in [only] if only else protocol_names():
        for title, calls in cases(data, name, load_model(name, models / name)):
            print(row(f"`{name}`, {title}", calls), flush=True)


if __name__ == "__main__":
    typer.run(main)
