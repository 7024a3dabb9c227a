"""Put the routes and the page's files together, and turn errors into messages."""

import mimetypes
import sqlite3
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from xstatic.pkg import leaflet

from gonadia.errors import GonadiaError
from gonadia.review.changes import Conflict
from gonadia.review.originals import Unreadable
from gonadia.review.reader import Hidden
from gonadia.review.routes import lists, markers, pictures, slides, smears, study, trail
from gonadia.review.routes.context import Launch, reply
from gonadia.review.session import Unknown
from gonadia.study.database import StudyInUse

_STATUS: dict[type[Exception], int] = {
    Hidden: 403,
    Unknown: 404,
    Unreadable: 404,
    Conflict: 409,
    StudyInUse: 503,
}


def build_app(launch: Launch) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.launch = launch
    for module in (study, pictures, slides, markers, smears, lists, trail):
        app.include_router(module.router)
    app.mount("/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind in (GonadiaError, RequestValidationError, OSError, sqlite3.Error):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    launch: Launch = request.app.state.launch
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return reply({"error": f"{first['loc'][-1]}: {first['msg']}"}, 422)
    message, reader = str(error), getattr(request.state, "reader", None)
    if isinstance(error, StudyInUse):
        message = "Another command is using this study. Try again when it has finished."
    elif not isinstance(error, GonadiaError):
        message = f"The study cannot be read or written: {getattr(error, 'strerror', error)}."
    elif (reader := reader or launch.reader).blind:
        for entry in sorted(launch.desk.entries.values(), key=lambda entry: -len(entry.file)):
            message = message.replace(entry.file, reader.label(entry))
    status = _STATUS.get(type(error), 400 if isinstance(error, GonadiaError) else 500)
    return reply({"error": message}, status)
