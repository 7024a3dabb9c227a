"""What becomes of tubules that have lost a layer of cells: python benchmarks/lost_layers.py DATA"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import pandas as pd
import typer
from other_labs import analysed, call_at

from gonadia.images.files import read_pixels, read_rgb
from gonadia.models.folder import SHIPPED, Model, load_model
from gonadia.recipes.real_regions import regions
from gonadia.simulate.section import simulate_section
from gonadia.testis.nuclei import nucleus_outlines
from gonadia.testis.protocol import UNSTAGED, load_protocol, protocol_names
from gonadia.testis.staging import TubuleCall
from gonadia.training.network_specs import network_spec

SEED = 800_000  # training takes its seeds from 10,000,000 up
Calls = Iterator[tuple[str, TubuleCall | None]]  # each with the true stage


def simulated(model: Model, losses: list[list[str]], sections: int) -> Calls:
    protocol = load_protocol(model.card.protocol or "")
    spec = network_spec(protocol)
    for index in range(sections):
        lost = dict.fromkeys(losses[index % len(losses)], 1.0)
        section = simulate_section(spec.anatomy(protocol.species), SEED + index, (560, 560), losses=lost)
        analysis = analysed(spec.render(section, 0.45, SEED + index).pixels, 0.45, model)
        for tubule in section.tubules:
            if (shape := tubule.outline & analysis.slide.field_um).area > 15_000:
                yield tubule.stage, call_at(analysis, shape)


def painted_out(model: Model, fields: list[tuple[np.ndarray, float, str]]) -> Calls:
    """Each layer of the central tubule in turn is filled in from the cytoplasm around it."""
    for pixels, um_per_px, stage in fields:
        whole = analysed(pixels, um_per_px, model)
        protocol, nuclei = whole.slide.protocol, whole.nuclei
        for name in (name for name in protocol.stages[stage] if len(protocol.only_in.get(name, "all")) > 1):
            mask, chosen = np.zeros(pixels.shape[:2], np.uint8), (whole.cells["type"] == name).to_numpy(bool)
            for rows, grown_um, value in ((~chosen, 0, 2), (chosen, 1.5, 1)):
                for ring in nucleus_outlines(nuclei.xy_um[rows], nuclei.rays_um[rows] + grown_um):
                    cv2.fillPoly(mask, [(ring / um_per_px).astype(np.int32)], value)
            between = (mask == 0).astype(np.float32)
            around, weight = (
                cv2.GaussianBlur(own, (0, 0), 4 / um_per_px) for own in (pixels * between[..., None], between)
            )
            filled = np.where(
                mask[..., None] == 1, np.atleast_3d(around) / (weight[..., None] + 1e-6), pixels
            )
            analysis = analysed(filled.astype(np.uint8), um_per_px, model)
            yield stage, call_at(analysis, analysis.slide.field_um.centroid.buffer(50))


def row(name: str, calls: Calls) -> str:
    """Tubules that were not outlined, or were excluded, have no stage."""
    called = [(stage, call or TubuleCall()) for stage, call in calls]
    counts = Counter(
        "none" if call.stage == UNSTAGED else "kept" if call.stage == stage else "wrong"
        for stage, call in called
    )
    flagged = sum(bool(call.flags) for _, call in called)
    return f"| {name} | {len(called)} | {counts['kept']} | {counts['none']} | {counts['wrong']} | {flagged} |"


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("../shared/data"),
    models: Annotated[Path, typer.Option(help="Folder with a model folder per protocol.")] = SHIPPED,
) -> None:
    print("| Tubules | n | Right stage | No stage | Wrong stage | Flagged |\n|---|---|---|---|---|---|")
    loaded = {name: load_model(name, models / name) for name in protocol_names()}
    for name, model in loaded.items():
        protocol = load_protocol(name)
        losses = [[protocol.heads], protocol.spermatids, protocol.spermatids[:1], [protocol.spermatocyte]]
        print(row(f"`{name}`, simulated, sound", simulated(model, [[]], 5)), flush=True)
        print(row(f"`{name}`, simulated, with a loss", simulated(model, losses, 8)), flush=True)
    mice = [
        (read_rgb(data / f"he/mouse_fields/images/{name}.jpg"), 0.302, stage)
        for name, stage in regions().query("kind == 'tubule'")[["picture", "stage"]].to_numpy()
    ]
    print(
        row("`mouse-he`, trained on, a layer painted out", painted_out(loaded["mouse-he"], mice)), flush=True
    )
    staged = pd.read_csv(data / "dapi/staged/labels.csv")
    fields = [
        (read_pixels(data / "dapi/staged" / own.file)[..., :1], own.um_per_px, own.stage)
        for own in staged.itertuples()
    ]
    print(
        row("`mouse-dapi`, trained on, a layer painted out", painted_out(loaded["mouse-dapi"], fields)),
        flush=True,
    )
    # This bear has no spermatids, so any stage is wrong.
    paths = sorted(data.glob("he/carnivore/images/bear_21737*"))
    bears = (call for path in paths for call in analysed(read_rgb(path), 0.4, loaded["dog-he"]).calls)
    print(row("`dog-he`, a depleted polar bear", ((UNSTAGED, call) for call in bears if not call.excluded)))


if __name__ == "__main__":
    typer.run(main)
