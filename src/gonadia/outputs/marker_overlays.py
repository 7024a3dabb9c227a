"""Keep a slide's marker overlays in step with its calls."""

from functools import partial

from gonadia.corrections.reviewed import reviewed_cell_batches, reviewed_markers
from gonadia.drawing.marker_overlay import marker_overlay
from gonadia.errors import InputError, input_errors
from gonadia.paths import OVERLAYS
from gonadia.study.originals import open_original
from gonadia.study.records import SlideInput
from gonadia.study.store import Study


def draw_marker_overlays(study: Study, entry: SlideInput, have_changed: bool) -> None:
    """Draw a slide's markers over it. Without its image, overlays go if the calls `have_changed`."""
    markers, pictures = reviewed_markers(study, entry), {}
    batches = partial(reviewed_cell_batches, study, entry)
    try:
        if markers and len(next(batches())):
            with input_errors(entry.path), open_original(entry) as image:
                for marker in markers:
                    picture = marker_overlay(
                        image, entry.um_per_px, entry.nuclear_channel or 0, batches, marker
                    )
                    pictures[marker.channel + 1] = picture.jpeg()
    except InputError:
        if not have_changed:
            return
    stem = f"{OVERLAYS}/{entry.name}.marker"
    for output in study.outputs.written():
        number = output.removeprefix(stem).removesuffix(".jpg")
        if output.startswith(stem) and number.isdecimal() and int(number) not in pictures:
            study.outputs.remove(output)
    for channel, jpeg in pictures.items():
        with study.writing(f"{stem}{channel}.jpg") as scratch:
            scratch.write_bytes(jpeg)
