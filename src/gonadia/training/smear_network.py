"""Train the network that finds and types the cells of a smear."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from gonadia.images.files import read_rgb
from gonadia.simulate.noise import blur, smooth_noise
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.cells import WORKING_WIDTH_PX
from gonadia.smear.lighting import flatten
from gonadia.training import augment
from gonadia.training.datasets import nuinsseg_training_images, smear_boxes, smear_training_rows
from gonadia.training.loop import Sample, fit
from gonadia.training.networks import Maps, SmearNet, export
from gonadia.training.run import Run
from gonadia.training.targets import centre_targets, map_loss, object_losses, weighted_mean

SIDE = 192


@dataclass(frozen=True)
class _Field:
    """Transmittance times 200 as uint8, at the working zoom, and rows of kind, x, y, width."""

    pixels: np.ndarray
    cells: np.ndarray


def train_smear_network(run: Run, path: Path) -> None:
    rows: pd.DataFrame = smear_training_rows(run.data)
    real = []
    for row in rows.itertuples():
        rgb = read_rgb(run.data / "smear" / row.file)
        cells = smear_boxes(run.data / "smear" / row.boxes, rgb.shape)
        if len(cells):
            real.append(_at_working_zoom(rgb, cells))
    weights = np.sqrt([len(field.cells) for field in real])
    drawn = [
        simulate_smear(stage, run.seed * 1000 + i, 512, 512)
        for i, stage in enumerate(["diestrus", "proestrus", "estrus"] * run.scaled(30))
    ]
    simulated = [_at_working_zoom(smear.pixels, smear.cells) for smear in drawn]
    foreign = _other_tissue(run.data)

    def sample(rng: np.random.Generator) -> Sample:
        choice = rng.random()
        if choice < 0.08:
            return _crop(rng, foreign[rng.integers(len(foreign))], is_smear=False)
        if choice < 0.1:
            return _crop(rng, _static(rng), is_smear=False)
        if choice < 0.24:
            return _crop(rng, simulated[rng.integers(len(simulated))])
        return _crop(rng, real[rng.choice(len(real), p=weights / weights.sum())])

    torch.manual_seed(run.seed)
    network = SmearNet()
    fit(run, "smear-cells", network, sample, _losses, steps=2600, batch=12, rate=2e-3)
    export(network, 3, path)


def _stored(rgb: np.ndarray) -> np.ndarray:
    return (flatten(rgb) * 200).round().astype(np.uint8)


def _at_working_zoom(rgb: np.ndarray, cells: np.ndarray) -> _Field:
    zoom = float(np.median(WORKING_WIDTH_PX[cells[:, 0].astype(int)] / cells[:, 3]))
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return _Field(
        cv2.resize(_stored(rgb), None, fx=zoom, fy=zoom, interpolation=method), cells * [1, zoom, zoom, zoom]
    )


def _other_tissue(data: Path) -> list[_Field]:
    tiles = nuinsseg_training_images(data)[::6]
    sections = sorted(data.glob("he/carnivore/images/*.jpg"))[::3] + sorted(
        data.glob("he/mouse_fields/images/*")
    )
    fluorescent = sorted(data.glob("dapi/dsb2018/images/*"))[::25] + sorted(
        data.glob("dapi/strip/0[4-7].png")
    )
    return [_Field(_stored(read_rgb(path)), np.zeros((0, 4))) for path in tiles + sections + fluorescent]


def _static(rng: np.random.Generator) -> _Field:
    grain, shape = np.exp(rng.uniform(0, 2.5)), (320, 320)
    planes = (
        [smooth_noise(rng, shape, grain) for _ in range(3)]
        if rng.random() < 0.6
        else [smooth_noise(rng, shape, grain)] * 3
    )
    return _Field(
        (rng.uniform(130, 180) + np.dstack(planes) * rng.uniform(15, 70)).clip(0, 240).astype(np.uint8),
        np.zeros((0, 4)),
    )


def _crop(rng: np.random.Generator, field: _Field, is_smear: bool = True) -> Sample:
    # Most crops are near the working zoom and teach the cells; the rest teach the zoom head alone.
    near_working = rng.random() < 0.8
    log_zoom = rng.normal(-0.05, 0.2) if near_working else rng.uniform(-1.2, 1.3)
    zoom = float(np.exp(log_zoom))
    extent = np.array(field.pixels.shape[1::-1])
    centre = rng.uniform(0, extent)
    if len(field.cells) and rng.random() < 0.8:
        centre = field.cells[rng.integers(len(field.cells)), 1:3] + rng.normal(0, 40 / zoom, 2)
    margin = np.minimum(SIDE / 2 / zoom, extent / 2)
    view = augment.random_view(
        rng, centre.clip(margin, extent - margin), zoom, SIDE, any_angle=rng.random() < 0.5
    )
    source = blur(field.pixels, 0.4 / zoom) if zoom < 0.6 else field.pixels
    pixels = augment.warp(source, view, SIDE, fill=200).astype(np.float32) / 200
    pixels = augment.degrade(rng, augment.restain(rng, pixels), coarsest=2.4, noise=0.04)

    xy, width = augment.move(field.cells[:, 1:3], view), field.cells[:, 3] * zoom
    seen = (np.abs(xy - SIDE / 2) < SIDE / 2 + width[:, None] / 2).all(axis=1)
    xy, width, kind = xy[seen], width[seen], field.cells[seen, 0].astype(int)
    cover = np.zeros((3, SIDE // 4, SIDE // 4), np.uint8)
    for (x, y), across, k in zip(xy, width, kind, strict=True):
        cv2.circle(cover[k], (round(x * 4 - 6), round(y * 4 - 6)), round(across * 1.7), 1, -1, shift=4)
    # Large cells cover more of the map; this weight gives every cell a similar say about its kind.
    say = np.array([2.5, 0.8, 1.3])[kind, None]
    values = {"kind": np.eye(3)[kind] * say, "size": np.log(width)[:, None]}
    return centre_targets(SIDE, 2, xy, np.maximum(width / 7, 1.8), values) | {
        "pixels": augment.channels_first(pixels),
        "cover": cover,
        "known": np.full((1, 1, 1), is_smear * (1.0 if abs(log_zoom) < 0.6 else 0.2)),
        "zoom": np.full((1, 1, 1), log_zoom),
        "foreign": np.full((1, 1, 1), not is_smear),
    }


def _losses(output: Maps, truth: Maps) -> Maps:
    occupied = torch.nn.functional.avg_pool2d(truth["cover"].amax(1, keepdim=True), 4)
    foreign = truth["foreign"].expand_as(output["foreign"])
    # Bare glass in a section says nothing about what the slide is.
    stained = torch.nn.functional.avg_pool2d(truth["pixels"].mean(1, keepdim=True), 16) < 0.9
    return object_losses(output, truth) | {
        "cover": 4 * map_loss(output["cover"], truth["cover"], truth["known"]),
        "zoom": weighted_mean((output["zoom"] - truth["zoom"]).abs(), occupied),
        "foreign": 0.5 * map_loss(output["foreign"], foreign, 1 - foreign * ~stained),
    }
