"""Who may ask, and from where."""

import base64
import hmac
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from ..refusals import Refusal
from ..settings import ServerSettings, host_name, is_loopback

SIGNED_IN_SECONDS = 30 * 24 * 3600
KEY_PROTOCOL = "openai-insecure-api-key."  # How OpenAI's WebSocket clients send a key where they can set no header.

_SIGN_IN = (Path(__file__).parent / "sign-in.html").read_text(encoding="utf-8")


def check_source(request: HTTPConnection, settings: ServerSettings) -> None:
    """Any web page that the user visits can make their browser call a loopback server, or rebind a name to it."""
    host = request.headers.get("host", "")
    name = host_name(host)
    if settings.api_key is None and not is_loopback(name) and name not in settings.allowed_hosts:
        advice = f"to let {name!r:.80} in, start it with --allowed-hosts and that name, or set a key"
        raise Refusal(403, f"without a key, this server answers only to localhost and loopback addresses; {advice}")
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    else:  # Browsers send that header only to loopback and HTTPS addresses.
        is_ours = request.headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    if not is_ours and (request.scope.get("method"), request.scope["path"]) != ("GET", "/"):  # A link is fine.
        raise Refusal(403, "requests from other sites are refused")


def has_key(request: HTTPConnection, key: str) -> bool:
    if any(_same(given, key) for given in _offered_keys(request)):
        return True
    until, _, signature = request.cookies.get(_cookie_name(request), "").partition(".")
    return _same(signature, _signature(key, until)) and int(until) > time.time()


def sign_in_page() -> Response:
    return HTMLResponse(_SIGN_IN, 401)


async def sign_in(request: Request, key: str) -> Response:
    """The browser gets a signed date, and never holds the key. That outlasts a restart, but not a change of key."""
    form = await request.form(max_files=0)
    if not _same(str(form.get("key")).strip(), key):
        return HTMLResponse(_SIGN_IN.replace(" hidden>", ">"), 401)
    response, until = RedirectResponse("./", 303), str(int(time.time()) + SIGNED_IN_SECONDS)
    is_secure = request.scope["scheme"] == "https"
    response.set_cookie(_cookie_name(request), f"{until}.{_signature(key, until)}", httponly=True, secure=is_secure)
    return response


def sign_out(request: HTTPConnection) -> Response:
    response = RedirectResponse("./", 303)
    response.delete_cookie(_cookie_name(request))
    return response


def _offered_keys(request: HTTPConnection) -> Iterator[str]:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield token
    if scheme.lower() == "basic":  # From an address such as http://user:KEY@host or http://KEY@host.
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            yield password or user
    for protocol in request.scope.get("subprotocols", ()):
        if protocol.startswith(KEY_PROTOCOL):
            yield protocol.removeprefix(KEY_PROTOCOL)


def _cookie_name(request: HTTPConnection) -> str:
    return f"whisperapp-{request.scope['server'][1]}"  # Cookies ignore ports, and a machine may run two servers.


def _signature(key: str, until: str) -> str:
    return hmac.new(key.encode(), f"signed in until {until}".encode(), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
