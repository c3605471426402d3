"""The editor, the page's one custom component: its scripts in static/, and the Python functions that they call."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from ...text.languages import LANGUAGES
from ..owners import COOKIE
from . import controls, documents, playback, runs
from .calls import User, reply
from .live import LiveSessions

STATIC = Path(__file__).resolve().parent / "static"

# Gradio serves the scripts, so they are found wherever the page is mounted.
_ROOT = "window.gradio_config.root.replace(/[/]$/, '')"
_MODULE = f"import({_ROOT} + {json.dumps('/gradio_api/file=' + quote((STATIC / 'page.js').as_posix()))})"


def script(call: str) -> str:
    """JavaScript for an event: a call to static/page.js, in which `values` are the event's inputs."""
    return f"(...values) => {_MODULE}.then(page => page.{call})"


def editor(user_of: Callable[[gr.Request], User]) -> Any:
    """Its scripts fire the events `ready`, `follow`, `refresh` and `again`."""
    gr.set_static_paths([STATIC])
    live = LiveSessions()
    functions: list[Callable[..., Any]] = [
        *(runs.job_states, runs.read_job, runs.batch_jobs, runs.cancel_job, runs.delete_job, runs.keep_recording),
        *(playback.has_recording, playback.playback, playback.decode),
        *(documents.cut, documents.paragraphs, controls.check_settings, live.start_live, live.feed_live),
    ]
    facts = json.dumps({"cookie": COOKIE, "languages": sorted(LANGUAGES.values())})
    mount = f"{_MODULE}.then(page => page.mount(element, {{ server, upload, trigger }}, {facts}))"
    return gr.HTML(
        js_on_load=f"{mount} // Gradio looks here for the events: 'ready', 'follow', 'refresh', 'again'",
        server_functions=[_served(function, user_of) for function in functions],
        apply_default_css=False,
        elem_id="editor",
    )


def _served(function: Callable[..., Any], user_of: Callable[[gr.Request], User]) -> Callable[..., str]:
    """Arguments and results travel as JSON text, which spares Gradio a slow walk through a whole transcript."""
    takes_user = "user" in inspect.signature(function).parameters

    def served(arguments: str, request: gr.Request) -> str:
        return reply(lambda: function(*[user_of(request)] * takes_user, **json.loads(arguments)))

    served.__name__ = function.__name__
    return served
