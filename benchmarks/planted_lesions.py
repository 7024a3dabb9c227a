"""How often a planted lesion is ranked among the top tenth: python benchmarks/planted_lesions.py DATA

Each picture is analysed as it is, and again with a lesion painted into each of its tubules. A lesion is found
if its tubule then scores higher than nine in ten of the untouched tubules. A tubule is never its own control.
One that is no longer outlined or counted is missed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import shapely
import typer
from planting import Planter

import gonadia
from gonadia.analysis.candidates import KINDS, LEAST_SCORE, candidate_tubules
from gonadia.images.files import read_rgb
from gonadia.recipes.datasets import TEST_MINK
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.simulate.section import simulate_section
from gonadia.testis.protocol import UNSTAGED, Protocol, load_protocol
from gonadia.training.network_specs import network_spec

SEED = 810_000  # training takes its seeds from 10,000,000 up
FOLDS = 5
LEAST_LUMEN_UM2 = 1500  # that has room for cells
Pictures = list[tuple[np.ndarray, float]]  # each with its pixel size


@dataclass(frozen=True)
class Lesion:
    kind: str  # the ranking that should find it
    plant: Callable[[Planter, int, int], None]
    grades: tuple[int, int, int]


LESIONS = {
    "Percent of one layer lost": Lesion("germ-cell-loss", Planter.remove_layer, (30, 60, 90)),
    "Heads at the base": Lesion("retained-heads", Planter.add_basal_heads, (5, 10, 20)),
    "Heads at the lumen": Lesion("retained-heads", Planter.add_heads_at_lumen, (5, 10, 20)),
    "Vacuoles": Lesion("vacuoles", Planter.add_vacuoles, (1, 2, 4)),
    "Cells in the lumen": Lesion("cells-in-lumen", Planter.add_cells_to_lumen, (3, 8, 20)),
}
RESIZED = {"Percent narrower": ("narrow", -1), "Percent wider": ("wide", 1)}
RESIZED_BY = 10, 20, 30


def simulated(
    protocol: Protocol, seed: int, percent: float = 0, side_um: int = 700
) -> tuple[np.ndarray, float]:
    """Each seed is another animal and another stain. Its tubules are `percent` wider than the usual ones."""
    spec = network_spec(protocol)
    anatomy = spec.anatomy(protocol.species)
    diameter_um = np.mean(anatomy.diameter_um) * (1 + percent / 100) * np.array([0.95, 1.05])
    anatomy = anatomy.model_copy(update={"diameter_um": tuple(diameter_um)})
    return spec.render(simulate_section(anatomy, seed, (side_um, side_um)), 0.45, seed).pixels, 0.45


def possible(row: pd.Series, protocol: Protocol, has_heads: bool) -> list[str]:
    """The lesions that this tubule can be given."""
    has_lumen = row.lumen_um2 >= LEAST_LUMEN_UM2 and row.epithelium_height_um > 0
    has_released = has_heads and row.stage in protocol.after_release
    can = [
        row.stage != UNSTAGED,
        has_released,
        has_released and has_lumen,
        not protocol.fluorescent,
        has_lumen,
    ]
    return [name for name, is_possible in zip(LESIONS, can, strict=True) if is_possible]


def analysed(picture: tuple[np.ndarray, float], protocol: Protocol):
    return gonadia.analyse_testis(picture[0], protocol.name, um_per_px=picture[1], workers=1)


def counted(result) -> pd.DataFrame:
    return result.tubules[~result.tubules.excluded & result.tubules.condition.notna()]


def tubule_rows(pictures: Pictures, protocol: Protocol, copies: int) -> Iterator[dict]:
    """Each counted tubule as it is, and with a lesion in each of the `copies` of its picture."""
    rng, first = np.random.default_rng(SEED), 0
    for picture in pictures:
        sound = analysed(picture, protocol)
        tubules = counted(sound).assign(fold=lambda own, first=first: (first + np.arange(len(own))) % FOLDS)
        first += len(tubules)
        yield from tubules.assign(lesion="", grade=0).to_dict("records")
        has_heads = tubules[f"n_{protocol.heads}"].sum() >= 10
        for _ in range(copies if len(tubules) else 0):
            planter, planted = Planter(picture[0], sound.analysis, rng.integers(2**32)), {}
            for _, row in tubules.iterrows():
                if names := possible(row, protocol, has_heads):
                    name, grade = rng.choice(names), rng.integers(3)
                    LESIONS[name].plant(planter, row.tubule - 1, LESIONS[name].grades[grade])
                    planted[row.tubule - 1] = {"lesion": name, "grade": grade, "fold": row.fold}
            after = analysed((planter.picture, picture[1]), protocol)
            outlines = [tubule.outline for tubule in after.analysis.tubules] or [shapely.Polygon()]
            for index, facts in planted.items():
                outline = sound.analysis.tubules[index].outline
                shares = shapely.area(shapely.intersection(outlines, outline)) / outline.area
                found = after.tubules.iloc[shares.argmax()].to_dict() if shares.max() > 1 / 3 else {}
                yield {"excluded": True, "touches_edge": True} | found | facts


def resized_rows(protocol: Protocol) -> Iterator[dict]:
    """The whole tubules of sections that are simulated with another diameter."""
    for name, (_, direction) in RESIZED.items():
        for grade, percent in enumerate(RESIZED_BY):
            picture = simulated(protocol, SEED + 100 + direction * percent, direction * percent, 800)
            whole = counted(analysed(picture, protocol)).query("not touches_edge")
            yield from whole.assign(lesion=name, grade=grade, fold=0).to_dict("records")


def scored(tubules: pd.DataFrame, protocol: Protocol) -> pd.DataFrame:
    """`tubules` with the score of each kind, against the untouched tubules of the other folds."""
    tubules = tubules.drop(columns="held_back", errors="ignore")  # as if a person had accepted the pictures
    tubules = tubules.assign(file="", tubule=np.arange(len(tubules)), protocol=protocol.name)
    scores = []
    for fold in range(FOLDS):
        is_own = tubules.fold == fold
        study = tubules.assign(group=np.where(is_own, "dosed", "control"))[is_own | (tubules.lesion == "")]
        found = candidate_tubules(study, {protocol.name: protocol}, "control", least_score=-np.inf)
        scores.append(
            found[is_own[found.tubule].to_numpy()].pivot(index="tubule", columns="kind", values="score")
        )
    return tubules.join(pd.concat(scores).reindex(tubules.index, columns=list(KINDS)).fillna(-np.inf))


def rows(name: str, tubules: pd.DataFrame) -> Iterator[list[str]]:
    def share(is_true: pd.Series) -> str:
        return f"{is_true.sum()}/{len(is_true)}"

    lesions = {title: (lesion.kind, lesion.grades) for title, lesion in LESIONS.items()}
    for title, (kind, grades) in (
        lesions | {t: (kind, RESIZED_BY) for t, (kind, _) in RESIZED.items()}
    ).items():
        planted, sound = tubules[tubules.lesion == title], tubules[tubules.lesion == ""][kind]
        if len(planted):
            sound = sound[np.isfinite(sound)]
            least = sound.quantile(0.9, "higher")
            found = [share(planted[kind][planted.grade == grade] > least) for grade in range(3)]
            listed = [share(planted[kind] >= LEAST_SCORE), share(sound >= LEAST_SCORE)]
            yield [name, f"{title}: {', '.join(map(str, grades))}", *found, share(sound > least), *listed]


def studies(data: Path) -> Iterator[tuple[str, str, Callable[[], Pictures], int]]:
    """Each with its protocol, its pictures, and how many copies of each get lesions."""
    for name in ("mouse-dapi", "rat-he", "dog-he"):
        protocol = load_protocol(name)
        yield (
            f"`{name}`, simulated",
            name,
            lambda own=protocol: [simulated(own, SEED + n) for n in range(6)],
            3,
        )

    def fields(pattern: str, um_per_px: float) -> Pictures:
        return [(read_rgb(path), um_per_px) for path in sorted(data.glob(pattern))[:9]]

    def rats() -> Pictures:
        test = lab_pictures(data, "test")
        return [(read_rgb(test[f].path), test[f].um_per_px) for f in ("kartik_low.jpg", "unlv_field.png")]

    yield "Mouse H&E, trained on", "mouse-he", lambda: fields("he/mouse_fields/images/*.jpg", 0.302), 7
    yield "Rats of two other sites", "rat-he", rats, 6
    yield "A mink, as `dog-he`", "dog-he", lambda: fields(f"he/carnivore/images/{TEST_MINK}*", 0.4), 3


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path("../shared/data"),
    only: Annotated[str, typer.Option(help="Only the pictures whose name holds this text.")] = "",
) -> None:
    print("| Pictures | Lesion | Slight | Middle | Strong | Chance | Listed | Listed when untouched |")
    print("|---" * 8 + "|")
    for name, job, pictures, copies in (study for study in studies(data) if only in study[0]):
        protocol = load_protocol(job)
        tubules = list(tubule_rows(pictures(), protocol, copies))
        tubules += resized_rows(protocol) if "simulated" in name else ()
        for row in rows(name, scored(pd.DataFrame(tubules), protocol)):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
