"""Whose job is it? All users share one key, so each client also has a secret of its own."""

import secrets
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, cookie_parser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .refusals import Refusal

HEADER, COOKIE = "x-owner", "whisperapp-owner"
MIN_LENGTH = 16
COOKIE_SECONDS = 400 * 24 * 3600  # The longest that browsers keep one.


def owner_of(request: Any) -> str | None:
    """From a request of Starlette's or of Gradio's."""
    headers = dict(request.headers)
    owner = headers.get(HEADER, cookie_parser(headers.get("cookie", "")).get(COOKIE))
    if owner is not None and len(owner) < MIN_LENGTH:
        raise Refusal(400, f"X-Owner is a secret that others must not guess: give at least {MIN_LENGTH} characters")
    return owner


class OwnerCookie:
    """ASGI middleware that gives a browser its secret with the page, and renews it at each visit."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or scope["path"].removeprefix(scope.get("root_path", "")) not in ("", "/"):
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        owner = request.cookies.get(COOKIE, "")
        if len(owner) < MIN_LENGTH or not (owner.isascii() and owner.replace("-", "").replace("_", "").isalnum()):
            if request.headers.get("sec-fetch-mode", "navigate") != "navigate":
                await self._app(scope, receive, send)
                return
            owner = secrets.token_hex(24)
        secure = "; Secure" if scope["scheme"] == "https" else ""

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 200:
                cookie = f"{COOKIE}={owner}; Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        await self._app(scope, receive, send_with_cookie)
