"""The Gradio page: its layout, and the controls that derive from the declared options.

Recordings and transcripts stay in the browser. The panels' scripts, in static/, send them to `panels.py` for one
request at a time, so the server has nothing of one user's to show to another.
"""

import json
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI
from starlette.middleware import Middleware

from ..options import Options
from ..subtitles.formats import FORMATS
from ..subtitles.style import Style
from ..text.languages import LANGUAGES
from .controls import control
from .guard import only_the_page
from .jobs import Service

STATIC = Path(__file__).parent / "static"
_NOT_FOR_THE_PAGE = {"processors", "sample_rate", "word_timestamps"}

Controls = dict[str, Any]  # Gradio adds its components' events at run time.


def mount_page(app: FastAPI, service: Service) -> None:
    theme = gr.themes.Base(primary_hue="teal", secondary_hue="teal", neutral_hue="slate", radius_size="lg").set(
        block_title_text_color="*body_text_color",
        block_info_text_color="*neutral_500",
        block_radius="10px",
        input_radius="8px",
    )
    lifespan = app.router.lifespan_context
    gr.mount_gradio_app(
        app,
        _build(service),
        "/",
        theme=theme,
        head="".join(f'<link rel="stylesheet" href="page/static/{name}.css">' for name in ("page", "review")),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        app_kwargs={"middleware": [Middleware(only_the_page)]},
    )
    app.router.lifespan_context = lifespan  # Gradio's would start its event queue, which is unused and polls all day.


def _build(service: Service) -> gr.Blocks:
    facts = {"formats": FORMATS, "max_upload_mb": service.settings.max_upload_mb}
    with gr.Blocks(title="whisperapp", analytics_enabled=False) as page:
        header = _panel("header", facts, also=_call("settings", "connect(() => trigger('submit'))"))
        with gr.Tabs():
            for name in ("transcribe", "review", "batch", "live"):
                with gr.Tab(name.capitalize(), elem_id=f"{name}-tab") as tab:
                    _panel(name, facts)
                tab.select(None, js=f"() => {{ document.body.dataset.tab = '{name}' }}")  # For page.css.
        with gr.Column(elem_id="options"):
            options = _option_controls(service)
        with gr.Accordion("Subtitle style", open=False, elem_id="style"):
            style = _grid(list(fields(Style)))
        # A script asks for the controls' values by firing the header's submit event; Python is not involved.
        names = json.dumps({"options": list(options), "style": list(style)})
        inputs = [*options.values(), *style.values()]
        deliver, refresh = _call("settings", f"deliver({names}, values)"), _call("player", "refreshSubtitles()")
        header.submit(None, inputs, js=f"(...values) => {{ {deliver} }}")
        gr.on([each.change for each in style.values()], None, js=f"() => {{ {refresh} }}")
    return page  # type: ignore[no-any-return]


def _option_controls(service: Service) -> Controls:
    declared = {each.name: each for each in fields(Options) if each.name not in _NOT_FOR_THE_PAGE}
    catalogue = service.catalogue
    models = [(f"Default ({catalogue.default})", "auto"), *((name, name) for name in catalogue.sources)]
    languages = sorted((name, code) for code, name in LANGUAGES.items())
    tasks = [("Transcribe", "transcribe"), ("Translate into English", "translate")]
    shared: dict[str, Any] = {"interactive": True, "min_width": 200}
    with gr.Row():
        at_hand: Controls = {
            "model": gr.Dropdown(models, value="auto", label="Model", info="Larger is better and slower", **shared),
            "language": gr.Dropdown(
                languages, value=[], multiselect=True, label="Language", info="Detected if left empty", **shared
            ),
            "task": gr.Dropdown(tasks, value="transcribe", label="Task", info="What to write", **shared),
            "hotwords": control(declared["hotwords"], **shared),
        }
    with gr.Accordion("More options", open=False):
        return at_hand | _grid([each for name, each in declared.items() if name not in at_hand])


def _grid(declarations: list[Field[Any]]) -> Controls:
    switches_first = sorted(declarations, key=lambda declared: declared.type is not bool)
    with gr.Row(elem_classes="option-grid"):
        return {declared.name: control(declared) for declared in switches_first}


def _panel(name: str, facts: dict[str, Any], also: str = "") -> gr.HTML:
    place = _call("panels", f"place('{name}', element, {json.dumps(facts)})")
    return gr.HTML(js_on_load=place + also, apply_default_css=False, elem_classes="host")


def _call(module: str, call: str) -> str:
    return f"import(new URL('page/static/{module}.js', document.baseURI)).then(module => module.{call});"
