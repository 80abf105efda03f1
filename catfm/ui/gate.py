"""Decides, once for each request, whether it is from the owner or from a visitor.

Each has a page of their own, and a visitor's has no listener that names a folder, trains or changes what is open.
Only the token counts: behind a proxy or a tunnel, every request comes from this computer's own address.
"""

import os
import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from catfm.errors import CatfmError

SHORTEST_TOKEN = 16
EXPIRED = "CAtFM was started again, and has a new token. Open the link that it printed."


def owner_token() -> str:
    """Return the token in `CATFM_TOKEN`, or else a new one."""
    token = os.environ.get("CATFM_TOKEN") or secrets.token_hex(24)
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.replace("-", "").isalnum()):
        raise CatfmError(f"CATFM_TOKEN must be at least {SHORTEST_TOKEN} letters, digits and hyphens.")
    return token


class Gate:
    """Middleware that sends requests with the `token` to the `owners` app, and all others to the app it wraps.

    A program sends the token as `Authorization: Bearer TOKEN`. A browser opens `?token=TOKEN` once, and gets a cookie.
    """

    def __init__(self, app: ASGIApp, owners: ASGIApp, token: str) -> None:
        self.visitors, self.owners, self.token = app, owners, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._choose(Request(scope)) if scope["type"] == "http" else self.visitors
        await app(scope, receive, send)

    def _choose(self, request: Request) -> ASGIApp:
        cookie = (
            f"catfm-owner-{request.scope['server'][1]}"  # Browsers share a host's cookies among its ports.
        )
        if (typed := request.query_params.get("token")) is not None:
            if not self._is_token(typed):
                return PlainTextResponse(f"That token is not valid. {EXPIRED}", 403)
            # The address is relative, since a proxy may serve the page under a path.
            entry = RedirectResponse(f"./?{request.url.remove_query_params('token').query}".rstrip("?"), 303)
            entry.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return entry
        if self._is_token(request.headers.get("authorization", "").removeprefix("Bearer ")):
            return self.owners
        if cookie not in request.cookies or _is_from_another_page(request):
            return self.visitors
        if self._is_token(request.cookies[cookie]):
            return self.owners
        # The two pages number their listeners differently, so an owner's old tab must not reach the visitors'.
        reloading = request.method == "GET" and request.scope["path"] == "/"
        answer: Response = RedirectResponse("./", 303) if reloading else PlainTextResponse(EXPIRED, 403)
        if reloading:
            answer.delete_cookie(cookie)
        return answer

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.token.encode())


def _is_from_another_page(request: Request) -> bool:
    """Return whether a page at another origin, such as another port, made the browser send this with its cookie."""
    follows_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
    return request.headers.get("sec-fetch-site") in ("same-site", "cross-site") and not follows_link
