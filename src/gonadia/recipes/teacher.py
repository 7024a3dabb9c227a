"""`python -m gonadia.recipes.teacher`: propose tubule outlines for a picture with Segment Anything.

It also outlines lumens, vessels and gaps, and joins neighbours. Look at the numbered picture, and copy only
the right rows into `lab_outlines.csv`. It is far too slow to ship.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import pandas as pd
import shapely
import torch
import typer
from skimage.morphology import opening

from gonadia.annotations.layer import traced
from gonadia.geometry import largest_part
from gonadia.images.files import read_rgb
from gonadia.testis.field import lit_field
from gonadia.training import networks  # noqa: F401 - it lets transformers load

TEACHER = "facebook/sam2.1-hiera-tiny"
SIDE_PX, MASK_PX = 1024, 512
MAX_FIELD_UM = 2200  # in a wider field, the teacher's masks are too coarse
AREA_UM2 = (1800, 260_000)
Proposal = tuple[float, shapely.Polygon]  # the teacher's own score, and the outline in the picture's pixels


def proposals(teacher: Any, pixels: np.ndarray, um_per_px: float, step_um: float) -> Iterator[Proposal]:
    """The solid masks of a tubule's size that a grid of points brings out."""
    field = lit_field(pixels) or shapely.box(0, 0, *pixels.shape[1::-1])
    x0, y0, x1, y1 = map(int, field.bounds)
    side, step = max(x1 - x0, y1 - y0), step_um / um_per_px
    if side * um_per_px > MAX_FIELD_UM:
        raise typer.BadParameter(f"the field is over {MAX_FIELD_UM} um across; cut it into parts")
    square = np.pad(pixels[y0:y1, x0:x1], ((0, side - y1 + y0), (0, side - x1 + x0), (0, 0)))
    scaled = cv2.resize(square, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA) / 255
    planes = ((scaled - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    embeddings = teacher.get_image_embeddings(torch.tensor(planes[None]).float())
    for point in np.mgrid[step / 2 : side : step, step / 2 : side : step].reshape(2, -1).T:
        if not shapely.contains_xy(field, *(point + np.array([x0, y0]))):
            continue
        prompt = torch.tensor(point * SIDE_PX / side).float().reshape(1, 1, 1, 2)
        output = teacher(
            image_embeddings=embeddings, input_points=prompt, input_labels=torch.ones(1, 1, 1).long()
        )
        for logits, score in zip(
            output.pred_masks[0, 0].numpy(), output.iou_scores[0, 0].tolist(), strict=True
        ):
            mask = opening(cv2.resize(logits, (MASK_PX, MASK_PX)) > 0, np.ones((3, 3)))
            outline = shapely.transform(largest_part(traced(mask)), lambda xy: xy * side / MASK_PX + (x0, y0))
            is_solid = 0.8 * outline.convex_hull.area < outline.area < 0.85 * field.area  # and not everything
            if score >= 0.3 and is_solid and AREA_UM2[0] < outline.area * um_per_px**2 < AREA_UM2[1]:
                yield score, outline


def without_overlaps(found: list[Proposal], um_per_px: float) -> list[shapely.Polygon]:
    """Of overlapping masks, keep the one that is surest, most solid and nearest to a tubule's size."""

    def merit(proposal: Proposal) -> float:
        score, outline = proposal
        solidity = min(outline.area / outline.convex_hull.area, 0.96)
        return score + 4 * solidity + 0.2 * np.log(min(outline.area * um_per_px**2, 60_000))

    kept: list[shapely.Polygon] = []
    for _, outline in sorted(found, key=merit, reverse=True):
        if all((outline & other).area < 0.2 * min(outline.area, other.area) for other in kept):
            kept.append(outline)
    return kept


def main(
    picture: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    um_per_px: Annotated[float, typer.Option(min=0.01)],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets a table of outlines and a numbered picture.")
    ],
    step_um: Annotated[float, typer.Option(min=20, help="The distance between prompts.")] = 100,
) -> None:
    from transformers import Sam2Model

    pixels, rows = read_rgb(picture), []
    with torch.no_grad():
        found = list(proposals(Sam2Model.from_pretrained(TEACHER), pixels, um_per_px, step_um))
    shown, pen = pixels[..., ::-1].copy(), max(1, max(pixels.shape) // 700)
    for number, outline in enumerate(without_overlaps(found, um_per_px)):
        corners = (
            shapely.get_coordinates(outline.simplify(max(1, 1.2 / um_per_px)))[:-1].round().astype(np.int32)
        )
        rows.append((number, picture.name, "tubule", "", " ".join(map(str, corners.ravel()))))
        cv2.polylines(shown, [corners], True, (0, 255, 0), pen)
        cv2.putText(
            shown, str(number), corners.mean(axis=0).astype(int).tolist(), 0, 0.6 * pen, (0, 0, 0), 2 * pen
        )
    out.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(rows, columns=["number", "file", "kind", "stage", "corners_px"])
    table.to_csv(out / f"{picture.stem}.outlines.csv", index=False)
    cv2.imencode(".png", shown)[1].tofile(out / f"{picture.stem}.outlines.png")


if __name__ == "__main__":
    typer.run(main)
