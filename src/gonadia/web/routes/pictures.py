"""Pixels: an image's channels, its tiles, and squares cut from it."""

from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.study.records import SlideInput
from gonadia.study.store import Input
from gonadia.web.display import Channel, as_jpeg, parse_channels, usual_channels
from gonadia.web.errors import Unreadable
from gonadia.web.pyramid import TILE_PX
from gonadia.web.routes.context import App, OpenStudy, Person, reply, reply_with_picture

router = APIRouter(prefix="/api/images/{key}")
Index = Annotated[int, Path(ge=0, le=2**20)]
Place = Annotated[float, Query(ge=-1e7, le=1e7)]
SAMPLES = 6  # tubules from which the contrast is set


@router.get("")
def about(app: App, reader: Person, key: str) -> Response:
    with app.open():
        entry = app.entry(key)
        marked = set(app.state(entry).markers)
    facts = {name: getattr(entry, name) for name in ("width", "height", "um_per_px", "has_nuclei")}
    facts |= {
        "key": key,
        "job": entry.job,
        "label": reader.label(entry),
        "run": entry.run,
        "tile_px": TILE_PX,
        "fluorescent": entry.fluorescent,
        "nuclear_channel": entry.nuclear_channel,
        "has_preview": not entry.preview_shows_calls,
        "notes": [] if reader.blind else entry.notes,
    }
    if isinstance(entry, SlideInput) and not reader.blind:
        facts |= {"doubts": entry.doubts, "accepted_by": entry.accepted_by}
    try:
        channels = [
            replace(usual, shown=usual.shown or usual.number in marked) for usual in _usual(app, entry)
        ]
        with app.originals.reading(entry):
            return reply(facts | {"channels": [asdict(channel) for channel in channels]})
    except Unreadable as error:
        if reader.blind:
            return reply(facts | {"problem": {"cause": "it is missing or has changed"}})
        return reply(facts | {"problem": {"cause": str(error), "path": str(entry.path)}})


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
    channels = [channel for channel in _usual(app, entry) if channel.shown]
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
        places = [(call.x_px, call.y_px) for call in calls[:: 1 + len(calls) // SAMPLES]]
        with app.originals.reading(entry) as pyramid:
            app.usual_channels[entry.id, entry.run] = usual_channels(pyramid, entry, places)
    return app.usual_channels[entry.id, entry.run]
