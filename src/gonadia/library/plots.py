"""Draw a result with Matplotlib, on axes that count the image's pixels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from gonadia.drawing.colours import GREY, YELLOW, Colour, as_hex, colours_for
from gonadia.images.view import View
from gonadia.smear.analysis import SmearAnalysis
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.records import TubuleRecord
from gonadia.testis.analysis import Analysis
from gonadia.testis.contrast import Fluorescence
from gonadia.testis.markers import Marker
from gonadia.testis.nuclei import nucleus_outlines
from gonadia.testis.protocol import UNSTAGED

SIDE_PX, SIDE_INCHES = 1600, 8
MOST_OUTLINED = 5000  # more nuclei than this are too small to show a shape, and are drawn as dots
MOST_NUMBERED = 80  # tubules
_EDGED = [withStroke(linewidth=2, foreground="black")]
_NUMBER_STYLE = {"color": "white", "size": 9, "ha": "center", "va": "center", "path_effects": _EDGED}


def plot_slide(
    analysis: Analysis,
    records: Sequence[TubuleRecord],
    show: str | Marker,
    tubule: int | None,
    ax: Axes | None,
) -> Axes:
    slide, info = analysis.slide, analysis.slide.image.info
    box = np.array([0.0, 0.0, info.width, info.height])
    title = show.name if isinstance(show, Marker) else show.capitalize()
    if tubule is not None:
        record = records[int(tubule) - 1]
        box = np.clip(record.outline.buffer(10 / slide.um_per_px).bounds, 0, box[[2, 3, 2, 3]])
        title += f" of tubule {tubule} ({record.stage})"
    if tubule is None and not isinstance(show, Marker):
        pixels = slide.contrast.display(slide.overview)
    else:
        channels = [show.channel] if isinstance(show, Marker) else slide.channels
        view = View(slide.image, max(1, max(box[2:] - box[:2]) / SIDE_PX), channels)
        left, top, right, bottom = corners = (box / view.downsample).round().astype(int).tolist()
        raw, box = view.read(left, top, right - left, bottom - top), np.multiply(corners, view.downsample)
        contrast = (
            Fluorescence.fit(raw[::2, ::2].reshape(-1, 1)) if isinstance(show, Marker) else slide.contrast
        )
        pixels = contrast.display(raw)
    ax = _showing(pixels, box, title, ax)
    seen = [record for record in records if record.outline.intersects(shapely.box(*box))]
    if show == "stages":
        is_staged = any(record.stage != UNSTAGED for record in records)  # else grey would hardly show
        colours = colours_for([*slide.protocol.stages, UNSTAGED]) if is_staged else {UNSTAGED: YELLOW}
        _draw_stages(ax, seen, colours, box)
    else:
        _draw_nuclei(ax, analysis, show if isinstance(show, Marker) else None, box)
    return ax


def plot_smear(analysis: SmearAnalysis, cells: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    photo, colours = analysis.photo, colours_for(CELL_TYPES)
    ax = _showing(photo.pixels, np.array([0, 0, *photo.pixels.shape[1::-1]]) / photo.scale, title, ax)
    circles = EllipseCollection(
        *(cells.width_px, cells.width_px, 0),
        units="xy",
        offsets=cells[["x_px", "y_px"]].to_numpy(),
        offset_transform=ax.transData,
        facecolors="none",
        edgecolors=[as_hex(colours[name]) for name in cells["type"]],
    )
    ax.add_collection(circles, autolim=False)
    _legend(ax, {f"{name} ({(cells['type'] == name).sum()})": colours[name] for name in CELL_TYPES})
    return ax


def _showing(pixels: np.ndarray, box: np.ndarray, title: str, ax: Axes | None) -> Axes:
    """`box` is the left, top, right and bottom of `pixels` in the image."""
    left, top, right, bottom = box.tolist()
    if ax is None:
        from matplotlib import pyplot

        width, height = (box[2:] - box[:2]) / max(box[2:] - box[:2]) * SIDE_INCHES
        ax = pyplot.figure(figsize=(width + 2.5, max(3, height + 1)), layout="compressed").subplots()
    ax.imshow(pixels, extent=(left, right, bottom, top))
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (px)", ylabel="y (px)", title=title)
    return ax


def _draw_stages(
    ax: Axes, records: Sequence[TubuleRecord], colours: dict[str, Colour], box: np.ndarray
) -> None:
    """An excluded profile has only a thin outline."""
    edges = [as_hex(colours[record.stage]) for record in records]
    outlines = PolyCollection(
        [shapely.get_coordinates(record.outline.exterior) for record in records],
        edgecolors=edges,
        facecolors=[
            edge + ("00" if own.excluded else "30") for edge, own in zip(edges, records, strict=True)
        ],
        linewidths=[0.6 if record.excluded else 1.5 for record in records],
    )
    ax.add_collection(outlines, autolim=False)
    for record in records if len(records) <= MOST_NUMBERED else ():
        if box[0] < record.x_px < box[2] and box[1] < record.y_px < box[3]:
            staged = f"\n{record.stage}{'?' * bool(record.flags)}" if record.probabilities else ""
            ax.text(record.x_px, record.y_px, f"{record.tubule}{staged}", _NUMBER_STYLE, clip_on=True)
    _legend(ax, colours)


def _draw_nuclei(ax: Axes, analysis: Analysis, marker: Marker | None, box: np.ndarray) -> None:
    um_per_px, places, rays, names = analysis.slide.um_per_px, [], [], []
    for cells, nuclei in analysis.batches:
        xy_px = nuclei.xy_um / um_per_px
        seen = ((xy_px >= box[:2]) & (xy_px <= box[2:])).all(axis=1)
        places.append(xy_px[seen])
        rays.append(nuclei.rays_um[seen] / um_per_px)
        own_kinds = np.where(marker.positive(cells), "positive", "negative") if marker else cells["type"]
        names.append(np.asarray(own_kinds, str)[seen])
    xy_px, rays_px, kinds = map(np.concatenate, (places, rays, names))
    colours = {"negative": GREY, "positive": YELLOW} if marker else colours_for(analysis.slide.protocol.types)
    width = float(np.clip(400 / (max(box[2:] - box[:2]) * um_per_px), 0.6, 2))
    for name, colour in colours.items():
        own = kinds == name
        if len(kinds) > MOST_OUTLINED:
            size = max(0.5, 250 / len(kinds) ** 0.5)
            ax.plot(
                *xy_px[own].T, "o", color=as_hex(colour), markersize=size, markeredgewidth=0, rasterized=True
            )
        else:
            rings = list(nucleus_outlines(xy_px[own], rays_px[own]))
            ax.add_collection(
                PolyCollection(rings, facecolors="none", edgecolors=as_hex(colour), linewidths=width),
                autolim=False,
            )
    _legend(ax, {f"{name} ({(kinds == name).sum():,})": colour for name, colour in colours.items()})


def _legend(ax: Axes, colours: Mapping[str, Colour]) -> None:
    patches = [Patch(color=as_hex(colour), label=name) for name, colour in colours.items()]
    ax.legend(handles=patches, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
