"""The dog model on simulated slides that it has not seen: python benchmarks/dog_simulation.py

Simulated figures show that the pipeline measures what was planted. They are not accuracy on tissue.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import shapely
import typer
from dog_accuracy import PROTOCOL
from rescans import STAINS, restained

from gonadia.images.array import ArrayImage
from gonadia.models.folder import Model, load_model
from gonadia.parallel import core_count, ordered_map
from gonadia.simulate.section import Section, simulate_section
from gonadia.simulate.stains import render_he
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.slide import Tiling

SEED = 800_000  # training takes its seeds from 10,000,000 up
STAGES = list(PROTOCOL.stages)
SIDE_UM = 1000


def scanned(
    model: Model, index: int, side_um: int = SIDE_UM, removed: float = 0, **options: Any
) -> tuple[Section, Analysis]:
    """Slides are scanned at 20x, and every third at 40x. Four in five are restained as well.

    `removed` is the share of stage V's SG/PL to take away, with all else left in place.
    """
    section = simulate_section("dog", SEED + index, (side_um, side_um), **options)
    in_v = section.nuclei.tubule.isin([i for i, tubule in enumerate(section.tubules) if tubule.stage == "V"])
    gone = section.nuclei[in_v & (section.nuclei.type == "SG/PL")].sample(frac=removed, random_state=index)
    section = replace(section, nuclei=section.nuclei.drop(gone.index).reset_index(drop=True))
    um_per_px, stain = 0.5 if index % 3 else 0.25, [None, *STAINS][index % 5]
    pixels = render_he(section, um_per_px, SEED + index).pixels
    image = ArrayImage(restained(pixels, stain) if stain else pixels, um_per_px)
    return section, analyse_slide(image, model, PROTOCOL, Tiling())


def areas(section: Section, analysis: Analysis) -> pd.DataFrame:
    """A row per stage: the true area, the area called so, their overlap, and the SG/PL counted there."""
    frame, rows = shapely.box(0, 0, SIDE_UM, SIDE_UM), {}
    for stage in STAGES:
        true = shapely.union_all([t.parts[stage] for t in section.tubules if stage in t.parts]) & frame
        numbers = [number for number, call in enumerate(analysis.calls, 1) if call.stage == stage]
        called = shapely.union_all([analysis.tubules[number - 1].outline for number in numbers])
        # A slide has no frame, so the slivers that this one cuts off are set aside on both sides.
        cut = [
            t.outline
            for t, call in zip(analysis.tubules, analysis.calls, strict=True)
            if "cut-off" in call.flags
        ]
        true -= shapely.union_all(cut).buffer(3)
        gonia = (analysis.cells.tubule.isin(numbers) & (analysis.cells["type"] == "SG/PL")).sum()
        planted = section.nuclei.query("type == 'SG/PL'")
        rows[stage] = {
            "true": true.area,
            "called": called.area,
            "both": (true & called).area,
            "gonia": gonia,
            "planted": shapely.contains_xy(true, planted.x_um, planted.y_um).sum(),
        }
    return pd.DataFrame(rows).T


def staging(model: Model, slides: int) -> Iterator[tuple[str, str]]:
    def one(index: int) -> pd.DataFrame:
        return areas(*scanned(model, index, multistage_share=0.5, capsule=index % 4 == 0))

    total = sum(ordered_map(one, range(slides), core_count()))
    yield "Stage Dice by area", f"{2 * total.both.sum() / (total.true + total.called).sum():.3f}"
    dice = 2 * total.both / (total.true + total.called)
    yield "By stage", ", ".join(f"{stage} {value:.2f}" for stage, value in dice.items())


def planted_loss(model: Model, slides: int) -> Iterator[tuple[str, str]]:
    """Dosed slides are the controls with 30% of stage V's SG/PL taken away."""

    def pair(index: int) -> list[pd.DataFrame]:
        return [areas(*scanned(model, 100 + index, removed=loss)) for loss in (0, 0.3)]

    control, dosed = (
        sum(group) for group in zip(*ordered_map(pair, range(slides), core_count()), strict=True)
    )
    for name, cells, area in (("planted", "planted", "true"), ("measured", "gonia", "called")):
        before, after = (group[cells]["V"] / group[area]["V"] for group in (control, dosed))
        yield f"Loss of SG/PL per mm2 in stage V, {name}", f"{1 - after / before:.1%}"
    moved = dosed.called / dosed.called.sum() - control.called / control.called.sum()
    yield "Largest move of a stage's frequency by area", f"{100 * moved.abs().max():.1f} points"


def ducts(model: Model) -> Iterator[tuple[str, str]]:
    for kind in ("vessels", "rete", "epididymis"):
        found = [scanned(model, 300 + index, 700, missing_share=1, ducts=kind)[1] for index in (1, 2, 4, 5)]
        counted = sum(not call.excluded for analysis in found for call in analysis.calls)
        yield f"Tubules counted in 2 mm2 of {kind}", str(counted)


def main(model: Path | None = None, slides: int = 15) -> None:
    loaded = load_model("dog-he", model)
    print("| Measure | Result |\n|---|---|")
    for part in (staging(loaded, slides), planted_loss(loaded, slides), ducts(loaded)):
        for measure, result in part:
            print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
