"""Pixels: an image's channels, its tiles, and squares cut from it."""

from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Response

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.study.records import SlideInput
from gonadia.study.store import Input
from gonadia.web.display import Channel, as_jpeg, parse_channels, usual_channels
from gonadia.web.pyramid import TILE_PX
from gonadia.web.routes.context import App, OpenStudy, Person, reply, reply_with_picture

router = APIRouter(prefix="/api/images/{key}")
Index = Annotated[int, Path(ge=0, le=2**20)]
Place = Annotated[float, Query(ge=-1e7, le=1e7)]
SAMPLES, SAMPLE_UM = 6, 200  # the contrast is set from so many tubules, in squares of this size
_FACTS = ["job", "run", "width", "height", "um_per_px", "has_nuclei", "fluorescent", "nuclear_channel"]


@router.get("")
def about(app: App, reader: Person, key: str) -> Response:
    with app.open():
        entry = app.entry(key)
        marked = set(app.state(entry).markers)
    facts = {name: getattr(entry, name) for name in _FACTS} | {"key": key, "label": reader.label(entry)}
    facts |= {"tile_px": TILE_PX, "has_preview": not entry.preview_shows_calls}
    if isinstance(entry, SlideInput) and not reader.blind:
        facts |= {"notes": entry.notes, "doubts": entry.doubts, "accepted_by": entry.accepted_by}
    try:
        channels = [
            replace(usual, shown=usual.shown or usual.number in marked) for usual in _usual(app, entry)
        ]
        with app.originals.reading(entry):
            return reply(facts | {"channels": [asdict(channel) for channel in channels]})
    except HTTPException as error:
        if reader.blind:
            return reply(facts | {"problem": {"cause": "it is missing or has changed"}})
        return reply(facts | {"problem": {"cause": error.detail, "path": str(entry.path)}})


@router.get("/tiles/{level}/{column}/{row}")
def tile(
    app: App, key: str, level: Annotated[int, Path(ge=0, le=20)], column: Index, row: Index, show: str
) -> Response:
    with app.originals.reading(app.entry(key)) as pyramid:
        channels = parse_channels(show, pyramid.image.info.channels)
        return reply_with_picture(as_jpeg(pyramid.tile(level, column, row), channels))


@router.get("/square")
def square(
    app: App,
    key: str,
    x: Place,
    y: Place,
    side: Annotated[float, Query(ge=4, le=60_000)],
    size: Annotated[int, Query(ge=16, le=1024)],
) -> Response:
    """The picture on a card. It has the usual contrast, and shows only the nuclei of a fluorescent slide."""
    entry = app.entry(key)
    channels = _usual(app, entry)
    with app.originals.reading(entry) as pyramid:
        return reply_with_picture(as_jpeg(pyramid.square(x, y, side, size), channels))


@router.get("/preview")
def preview(app: App, reader: Person, key: str) -> Response:
    with app.open() as study:
        if (entry := app.entry(key)).preview_shows_calls:
            reader.must_see()  # the model's calls are drawn on it
        return reply_with_picture(study.preview(entry))


def _usual(app: OpenStudy, entry: Input) -> list[Channel]:
    if (entry.id, entry.run) not in app.usual_channels:
        with app.open():
            state = app.state(entry)
            calls = list(state.model.calls.values()) if isinstance(state, CorrectedSlide) else []
        samples = calls[:: 1 + len(calls) // SAMPLES]
        squares = [(call.x_px, call.y_px, SAMPLE_UM / (entry.um_per_px or 1)) for call in samples]
        whole = entry.width / 2, entry.height / 2, max(entry.width, entry.height)
        with app.originals.reading(entry) as pyramid:
            pixels = [pyramid.square(*square, 256) for square in squares or [whole]]
            channels = usual_channels(pyramid.image.info, pixels, entry.nuclear_channel)
        app.usual_channels[entry.id, entry.run] = channels
    return app.usual_channels[entry.id, entry.run]
