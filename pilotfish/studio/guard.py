"""Who may use the studio: its own page on this computer, opened from the printed address."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """ASGI middleware. The token comes in the address, and from then on in a cookie.

    Browsers send a host's cookies to all of its ports, so the origin is checked as well.
    """

    app: ASGIApp
    port: int
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, cookie = Request(scope), f"pilotfish-{self.port}"
        given = request.query_params.get("token")
        if refusal := self._refusal(request, given or request.cookies.get(cookie, "")):
            is_api = scope["path"].startswith("/api/")
            reply = (
                JSONResponse({"message": refusal}, 403)
                if is_api
                else PlainTextResponse(refusal, 403)
            )
            return await reply(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
                if given:
                    headers["Set-Cookie"] = f"{cookie}={given}; HttpOnly; SameSite=Strict; Path=/"
            await send(message)

        return await self.app(scope, receive, with_headers)

    def _refusal(self, request: Request, token: str) -> str | None:
        host = request.headers.get("host")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return "The studio answers only at the address that it printed."
        is_link = request.method == "GET" and request.scope["path"] == "/"
        site = request.headers.get("sec-fetch-site", "none")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}" or not (
            is_link or site in ("none", "same-origin")
        ):
            return "The studio answers only its own page."
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return (
                "Open the whole address that `pilotfish studio` printed. It changes at each start."
            )
        return None
