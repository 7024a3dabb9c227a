"""Answer an error with a message: as a page where a person opened the address, and as JSON for a script."""

import html
import json

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, Response

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>gonadia</title>
<body style="max-width: 40em; margin: 15vh auto; font: 16px/1.5 system-ui, sans-serif">
<h1>This page cannot be shown</h1><p>{}</p></body></html>
"""


def error_response(request_headers: Headers, message: str, status: int) -> Response:
    if "text/html" in request_headers.get("accept", ""):
        policy = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
        return HTMLResponse(_PAGE.format(html.escape(message)).encode(errors="replace"), status, policy)
    return Response(json.dumps({"error": message}), status, media_type="application/json")
