"""The editor, the page's one custom component: its scripts in static/, and the Python functions that they call."""

import inspect
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
from anyio import to_thread

from ...text.languages import LANGUAGES
from ..owners import COOKIE
from . import controls, documents, downloads, playback, progress, recordings, runs
from .calls import User, failure, success
from .live import LiveSessions

STATIC = Path(__file__).resolve().parent / "static"

# Gradio serves the scripts, so they are found wherever the page is mounted.
_ROOT = "window.gradio_config.root.replace(/[/]$/, '')"
_MODULE = f"import({_ROOT} + {json.dumps('/gradio_api/file=' + quote((STATIC / 'page.js').as_posix()))})"


def script(call: str) -> str:
    """JavaScript for an event: a call to what static/page.js exports, in which `values` are the event's inputs."""
    return f"(...values) => {_MODULE}.then(page => page.{call})"


def editor(user_of: Callable[[gr.Request], User]) -> Any:
    """Its scripts fire the events `ready`, `follow`, `refresh` and `again`."""
    gr.set_static_paths([STATIC])
    live = LiveSessions()
    functions: list[Callable[..., Any]] = [
        *(progress.job_states, runs.read_job, runs.batch_jobs, runs.cancel_job, runs.delete_job),
        *(recordings.keep_recording, recordings.has_recording, playback.playback, playback.decode),
        *(documents.cut, downloads.paragraphs, controls.check_settings, live.start_live, live.feed_live),
    ]
    facts = json.dumps({"cookie": COOKIE, "languages": sorted(LANGUAGES.values())})
    mount = f"{_MODULE}.then(page => page.mount(element, {{ server, upload, trigger }}, {facts}))"
    return gr.HTML(
        js_on_load=f"{mount} // Gradio looks here for the events: 'ready', 'follow', 'refresh', 'again'",
        server_functions=[_served(function, user_of) for function in functions],
        apply_default_css=False,
        elem_id="editor",
    )


def _served(function: Callable[..., Any], user_of: Callable[[gr.Request], User]) -> Callable[..., Awaitable[str]]:
    """Arguments and results travel as JSON text, which spares Gradio a slow walk through a whole transcript."""
    takes_user = "user" in inspect.signature(function).parameters

    def call(arguments: str, user: User) -> Any:
        return function(**json.loads(arguments), **{"user": user} if takes_user else {})

    async def served(arguments: str, request: gr.Request) -> str:
        try:
            user = user_of(request)
            if inspect.iscoroutinefunction(function):
                return success(await call(arguments, user))
            return await to_thread.run_sync(lambda: success(call(arguments, user)))
        except Exception as error:
            return failure(error)

    served.__name__ = function.__name__
    return served
