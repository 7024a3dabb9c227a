"""The server of `gonadia review`. `gonadia app` serves the same routes and files, and adds its own."""

import mimetypes
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from xstatic.pkg import leaflet

from gonadia.errors import GonadiaError
from gonadia.web.errors import error_response, message_and_status
from gonadia.web.guard import Guard
from gonadia.web.local_server import LocalServer
from gonadia.web.open_study import OpenStudy
from gonadia.web.routes import findings, lists, pictures, slides, smears, study, trail

STATIC = Path(__file__).with_name("static")
REVIEW_ROUTERS = [module.router for module in (study, pictures, slides, smears, lists, findings, trail)]


class ReviewApp(LocalServer):
    """The review of one study. It answers at `url` until it is closed."""

    def __init__(self, folder: Path, port: int, who: str | None, blind: bool) -> None:
        opened = OpenStudy(folder, who, blind)
        if not opened.entries:
            raise GonadiaError(f"{folder}: this study has no images to review")
        super().__init__(Guard(web_app("index.html", REVIEW_ROUTERS, opened)), port, {"": opened})


def web_app(page: str, routers: Sequence[APIRouter], opened: OpenStudy | None = None) -> FastAPI:
    """An app of one page, these routes and the static files. It answers every error with a message."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.study = opened
    app.add_route("/", lambda _: FileResponse(STATIC / page))
    for router in routers:
        app.include_router(router)
    app.mount("/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/", StaticFiles(directory=STATIC))
    for kind in (GonadiaError, RequestValidationError, HTTPException, OSError, sqlite3.Error, Exception):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    """In blind mode, a file's name in the message is replaced by its blind label."""
    message, status = message_and_status(error)
    opened: OpenStudy | None = request.app.state.study
    if opened and (reader := getattr(request.state, "reader", opened.reader)).blind:
        for entry in sorted(opened.entries.values(), key=lambda entry: -len(entry.file)):
            message = message.replace(entry.file, reader.label(entry))
    return error_response(request.headers, message, status)
