"""The page as a Gradio app: on our server, launched by itself, or mounted in someone else's app."""

import asyncio
import os
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr
from anyio import to_thread
from fastapi import FastAPI
from gradio_client import utils as client_utils
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ..guard import Guard, only_the_page
from ..refusals import Refusal
from ..service import Service
from ..settings import MEGABYTE, ServerSettings
from .cache import KEEP_SECONDS, SWEEP_SECONDS, Cache
from .calls import User
from .client import add_endpoint
from .editor import editor
from .events import Events
from .layout import Layout
from .timers import with_slow_timers

QUEUE_POLL_SECONDS = 0.03  # Gradio's own millisecond would take a share of a core from the model.
KEPT_SESSIONS = 64  # Gradio holds each one's last requests, whole transcripts among them. The page needs none of it.


class Page(gr.Blocks):
    """It keeps its limits however it is served."""

    def __init__(self, service: Service) -> None:
        super().__init__(title="whisperapp", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_SECONDS))
        self.service, self.cache = service, Cache(service.settings.data_folder)
        user_of = partial(User.of, service=service, cache=self.cache)
        with self:
            layout = Layout(service)
            layout.build(partial(editor, user_of), can_sign_out=service.settings.api_key is not None)
            Events(layout, user_of).connect()
            add_endpoint(service, self.cache)

    def launch(self, **given: Any) -> Any:  # type: ignore[override]
        """Behind the same guard as our server, so any address but loopback needs a key."""
        host = given.get("server_name") or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
        replace(self.service.settings, host=host)  # Raises if that is not allowed.
        return super().launch(**_served_with(self._guarded) | given)

    def _guarded(self, gradio: ASGIApp) -> ASGIApp:
        guard = Guard(only_the_page(gradio), self.service)

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            is_starting = not self.app.startup_events_triggered and scope.get("path") == "/gradio_api/startup-events"
            await (gradio if is_starting else guard)(scope, receive, send)  # Gradio calls that itself, with no key.

        return app

    def run_startup_events(self) -> None:
        self.max_file_size = self.service.settings.max_upload_mb * MEGABYTE
        self.run_history = False
        self.config = self.get_config_file()
        self._queue.sleep_when_free = self._queue.progress_update_sleep_when_free = QUEUE_POLL_SECONDS
        self.state_holder.capacity = KEPT_SESSIONS
        self._sweeping = asyncio.create_task(self._sweep())
        super().run_startup_events()

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *others: Any, **named: Any) -> Any:
        """Gradio would download a file that is given as an address."""
        try:
            client_utils.traverse(inputs, self.cache.check_upload, client_utils.is_file_obj)
        except Refusal as refusal:
            raise gr.Error(refusal.detail, print_exception=False) from None
        return await super().preprocess_data(block_fn, inputs, *others, **named)

    async def _sweep(self) -> None:
        while True:
            await to_thread.run_sync(self.cache.sweep)
            await asyncio.sleep(SWEEP_SECONDS)


def create_demo(**settings: Any) -> Page:
    """The page by itself, with any of the server's settings."""
    return Page(Service(ServerSettings.parse(**settings)))


def mount_page(app: FastAPI, service: Service) -> None:
    # Gradio's usual cache is open to every account on the machine. Its place can be set only for the whole process.
    folder = service.settings.data_folder / "cache"
    if os.environ.setdefault("GRADIO_TEMP_DIR", str(folder)) == str(folder):
        for each in (folder.parent, folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
    gr.mount_gradio_app(app, Page(service), "/", **_served_with(only_the_page))


def _served_with(guard: Any) -> dict[str, Any]:
    """The arguments that `launch` and `mount_gradio_app` share."""
    hues: dict[str, Any] = {"primary_hue": "teal", "secondary_hue": "teal", "neutral_hue": "slate"}
    theme = gr.themes.Base(**hues, radius_size="lg").set(
        button_large_text_weight="400",
        button_medium_text_weight="400",
        button_secondary_background_fill="*neutral_100",
        block_title_text_color="*body_text_color",
        block_info_text_color="*neutral_500",
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_dark="*primary_700",
        block_radius="10px",
        input_radius="8px",
    )
    off = dict.fromkeys(["run_history", "ssr_mode", "mcp_server", "enable_monitoring", "show_error"], False)
    middleware = [Middleware(guard), Middleware(with_slow_timers)]
    return {"theme": theme, "footer_links": [], "app_kwargs": {"middleware": middleware}, **off}
