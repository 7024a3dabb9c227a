"""Let through only the requests of the page that this launch opened.

The token is the first part of every path. A cookie would also go to any other server on this computer.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gonadia.web.errors import error_response

MAX_BODY_BYTES = 2_000_000
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # any port, for the near end of an SSH tunnel
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    """Checks each request. The browser starts with a one-time `ticket`, since others can see its command."""

    def __init__(self, app: ASGIApp, upload_bytes: int = MAX_BODY_BYTES) -> None:
        self._app, self._upload_bytes = app, upload_bytes  # the limit of a PUT
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        answer = self._own_answer(scope) or self._app
        await answer(dict(scope, root_path=f"/{self.token}"), receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return error_response(headers, "gonadia answers only its own page, on this computer.", 403)
        given, slash, _ = scope["path"].removeprefix("/").partition("/")
        if self.ticket and _same(given, self.ticket):
            self.ticket = None
        elif not _same(given, self.token):
            return error_response(
                headers,
                "This address is out of date. Start gonadia again, or open the address that it printed.",
                403,
            )
        elif slash:
            limit = self._upload_bytes if scope["method"] == "PUT" else MAX_BODY_BYTES
            is_large = int(headers.get("content-length", 0)) > limit or "transfer-encoding" in headers
            message = f"This request is larger than the limit of {limit / 1e6:,.0f} MB."
            return error_response(headers, message, 413) if is_large else None
        return RedirectResponse(f"/{self.token}/")


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
