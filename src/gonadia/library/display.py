"""How a result shows itself in a notebook."""

import base64
from collections.abc import Iterable
from html import escape

import pandas as pd

from gonadia.drawing.picture import Picture

_FITTED = "max-width: min(100%, 640px); max-height: 640px"


def as_html(heading: str, lines: Iterable[str | None], picture: Picture, table: pd.DataFrame) -> str:
    source = "data:image/jpeg;base64," + base64.b64encode(picture.jpeg()).decode()
    text = "<br>".join(escape(line) for line in lines if line)
    return (
        f"<div><p><b>{escape(heading)}</b> {text}</p>"
        '<div style="display: flex; flex-wrap: wrap; gap: 1em; align-items: start">'
        f'<img src="{source}" alt="{escape(picture.title)}" style="{_FITTED}">'
        f"{table.to_html(index=False, border=0, na_rep='')}</div></div>"
    )
