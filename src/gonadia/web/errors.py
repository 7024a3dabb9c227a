"""The ways in which the app refuses a request, and how an error is told to the browser."""

import html
import json
import sqlite3

from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from gonadia.errors import GonadiaError, on_page
from gonadia.study.database import StudyInUse

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>gonadia</title>
<body style="max-width: 40em; margin: 15vh auto; font: 16px/1.5 system-ui, sans-serif">
<h1>This page cannot be shown</h1><p>{}</p></body></html>
"""


class Hidden(GonadiaError):
    """Blind mode does not show this."""


class Unknown(GonadiaError):
    """The study has no such image, object or file."""


class Unreadable(GonadiaError):
    """An image is missing, changed or damaged. The message gives the cause, and not the file's name."""


class Conflict(GonadiaError):
    """The object has changed since the browser showed it."""


_STATUS: dict[type[Exception], int] = {Hidden: 403, Unknown: 404, Unreadable: 404, Conflict: 409}


def message_and_status(error: Exception) -> tuple[str, int]:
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


def error_response(request_headers: Headers, message: str, status: int) -> Response:
    """A page if a person opened the address, and JSON if a script asked for it."""
    if "text/html" in request_headers.get("accept", ""):
        policy = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
        return HTMLResponse(_PAGE.format(html.escape(message)).encode(errors="replace"), status, policy)
    return Response(json.dumps({"error": message}), status, media_type="application/json")
