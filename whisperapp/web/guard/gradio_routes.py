"""Gradio has routes for proxying, history, monitoring and more. Only those that the page needs can be reached."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from ..refusals import Refusal

_PAGE = re.compile(r"/(config/?|theme\.css|manifest\.json|favicon\.ico|(assets|static|svelte)/.*)?")
_EVENTS = re.compile(
    r"/gradio_api/((info|app_id|startup-events|upload|upload_progress|queue/join|queue/data|cancel|reset"
    r"|component_server)/?|(heartbeat|call|stream)/.*|file=(?!.*://).*)"  # Given a URL, `file=` would fetch it.
)


def only_the_page(gradio: ASGIApp) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await gradio(scope, receive, send)
            return
        path, method = scope["path"].removeprefix(scope.get("root_path", "")) or "/", scope.get("method", "GET")
        if scope["type"] == "http" and method in ("GET", "HEAD") and _PAGE.fullmatch(path):
            await gradio({**scope, "query_string": b""}, receive, send)  # A query can ask for another's session.
        elif scope["type"] == "http" and _EVENTS.fullmatch(path):
            await gradio(scope, receive, send)
        else:
            await Refusal(404, f"no such route: {method} {path:.80}").response()(scope, receive, send)

    return app
