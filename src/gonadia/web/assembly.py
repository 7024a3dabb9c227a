"""Put the routes and the page's files together, and turn errors into messages."""

import mimetypes
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from xstatic.pkg import leaflet

from gonadia.errors import GonadiaError, on_page
from gonadia.study.database import StudyInUse
from gonadia.web.changes import Conflict
from gonadia.web.error_pages import error_response
from gonadia.web.originals import Unreadable
from gonadia.web.reader import Hidden
from gonadia.web.routes import lists, markers, pictures, slides, smears, study, trail
from gonadia.web.routes.context import Launch
from gonadia.web.session import Unknown

STATIC = Path(__file__).with_name("static")
_STATUS: dict[type[Exception], int] = {
    Hidden: 403,
    Unknown: 404,
    Unreadable: 404,
    Conflict: 409,
    StudyInUse: 503,
}


def build_app(launch: Launch, further: Sequence[APIRouter] = ()) -> FastAPI:
    """The review of one study. `further` routes come before its files."""
    routers = [module.router for module in (study, pictures, slides, markers, smears, lists, trail)]
    app = web_app([*routers, *further])
    app.state.launch = launch
    return app


def web_app(routers: Sequence[APIRouter]) -> FastAPI:
    """An app of these routes and the static files, which answers every error with a message."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for router in routers:
        app.include_router(router)
    app.mount("/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    for kind in (GonadiaError, RequestValidationError, HTTPException, OSError, sqlite3.Error, Exception):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    message, status = _message_and_status(error)
    launch: Launch | None = getattr(request.app.state, "launch", None)
    if launch and (reader := getattr(request.state, "reader", launch.reader)).blind:
        for entry in sorted(launch.session.entries.values(), key=lambda entry: -len(entry.file)):
            message = message.replace(entry.file, reader.label(entry))
    return error_response(request.headers, message, status)


def _message_and_status(error: Exception) -> tuple[str, int]:
    match error:
        case RequestValidationError():
            first = error.errors()[0]
            return f"The {first['loc'][-1]} cannot be used. {first['msg']}.", 422
        case HTTPException():
            return "There is no such page." if error.status_code == 404 else error.detail, error.status_code
        case StudyInUse():
            return "Another command is using this study. Try again when it has finished.", 503
        case GonadiaError():
            return on_page(error), _STATUS.get(type(error), 400)
        case OSError() | sqlite3.Error():
            return f"The study cannot be read or written: {getattr(error, 'strerror', None) or error}.", 500
    return f"gonadia ran into a fault of its own ({type(error).__name__}). Your saved work is kept.", 500
