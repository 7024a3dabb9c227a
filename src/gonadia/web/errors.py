"""Turn any error into a message for the browser."""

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


def message_and_status(error: Exception) -> tuple[str, int]:
    match error:
        case RequestValidationError():
            first = error.errors()[0]
            return f"The {first['loc'][-1]} cannot be used. {first['msg']}.", 422
        case HTTPException(detail=detail):
            return "There is no such page." if detail == "Not Found" else detail, error.status_code
        case StudyInUse():
            return "Another command is using this study. Try again when it has finished.", 503
        case GonadiaError():
            return on_page(error), 400
        case OSError() | sqlite3.Error():
            return f"The study cannot be read or written: {getattr(error, 'strerror', None) or error}.", 500
    return f"gonadia ran into a fault of its own ({type(error).__name__}). Your saved work is kept.", 500


def error_response(request_headers: Headers, message: str, status: int) -> Response:
    """A page if a person opened the address, and JSON if a script asked for it."""
    if "text/html" in request_headers.get("accept", ""):
        policy = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
        return HTMLResponse(_PAGE.format(html.escape(message)).encode(errors="replace"), status, policy)
    return Response(json.dumps({"error": message}), status, media_type="application/json")
