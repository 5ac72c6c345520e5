"""What every request must pass: Host, Origin, token and size."""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "stationcast"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
LARGEST_JSON = 8_000_000

_HEADERS = {
    # Vega compiles a chart's expressions to functions, which needs 'unsafe-eval'.
    "Content-Security-Policy": "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; "
    "script-src 'self' 'unsafe-eval'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Without a token, only requests to a loopback name get in, which defeats DNS rebinding.

    With one, the server may go by any name, and everything under /api needs the token.
    """

    def __init__(self, app: ASGIApp, token: str | None, largest_upload: int) -> None:
        self.app, self.token, self.largest_upload = app, token, largest_upload

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        answer = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self.app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host, private = headers.get("host", "").lower(), path.startswith("/api/")
        if not self.token and _name(host) not in LOOPBACK:
            return 403, "This server answers only to localhost. Start it with --token to use another name."
        foreign = "origin" in headers and headers["origin"].lower() not in (
            f"http://{host}",
            f"https://{host}",
        )
        if foreign or (private and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")):
            return 403, "Requests from another site's pages are refused."
        if self.token and private:
            sent = headers.get("authorization", "").partition(" ")[2] or request.cookies.get(COOKIE, "")
            if not hmac.compare_digest(sent.encode(), self.token.encode()):
                return 401, "This server needs its token. Send it as 'Authorization: Bearer TOKEN'."
        if "transfer-encoding" in headers:
            return 411, "Send a Content-Length, so that the size can be checked first."
        most = self.largest_upload if path == "/api/datasets" else LARGEST_JSON
        if int(headers.get("content-length", 0)) > most:
            return 413, f"This request is larger than the limit of {most / 1e6:g} MB."
        return None


def _name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
