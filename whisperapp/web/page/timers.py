"""Slows the timers of Gradio's progress displays, which would take a tenth of a core from the model.

Each redraws at every frame, though the page shows none of them, and that of the loading screen never stops. They keep
the `requestAnimationFrame` that they find when Gradio loads, so a script that runs first leaves them a slow one.
"""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Once page.js has fired the event, only those who kept this function still call it.
_SCRIPT = b"""<script>{
  const own = requestAnimationFrame;
  window.requestAnimationFrame = (draw) => (requestAnimationFrame === own ? setTimeout(draw, 1000) : own(draw));
  addEventListener("whisperapp-mounted", () => { window.requestAnimationFrame = own; });
}</script>"""


def with_slow_timers(gradio: ASGIApp) -> ASGIApp:
    """Adds the script to the page's HTML. Gradio's own `head` is added too late for it."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_script(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif message["type"] == "http.response.body":
                message["body"] = message.get("body", b"").replace(b"</head>", _SCRIPT + b"</head>", 1)
            await send(message)

        is_page = scope["type"] == "http" and scope["path"].removeprefix(scope.get("root_path", "")) in ("", "/")
        await gradio(scope, receive, send_with_script if is_page else send)

    return app
