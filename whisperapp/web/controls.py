"""A Gradio control for each declared option, and the way back from the controls' values to options."""

import json
import re
from dataclasses import Field, fields
from typing import Any, Literal, get_args, get_origin

import gradio as gr

from ..errors import OptionError

_NO_SPELLING: Any = {"html_attributes": gr.InputHTMLAttributes(spellcheck=False, autocapitalize="off")}


def control(declared: Field[Any], **overrides: Any) -> gr.components.Component:
    """Numbers are typed as text, which can be left empty and is checked by the same code as everywhere else."""
    default: Any = declared.default
    shared = {"label": _label(declared.name), "info": declared.metadata["description"]}
    shared |= {"interactive": True, "min_width": 260, "elem_id": f"option-{declared.name}", **overrides}
    if declared.type is bool:
        return gr.Checkbox(default, **shared)
    if get_origin(declared.type) is Literal:
        return gr.Dropdown(list(get_args(declared.type)), value=default, filterable=False, **shared)
    return gr.Textbox(_as_text(default), **{"placeholder": _example(declared)} | _NO_SPELLING | shared)


def read_controls(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """An empty control is None, which switches an option off if it can be, and otherwise stands for its default."""
    given = dict(values)
    for declared in fields(kind):
        if not isinstance(text := given.get(declared.name), str):
            continue
        if text.strip() == _as_text(declared.default):
            del given[declared.name]
        elif not text.strip():
            given[declared.name] = None
        elif str(declared.type).startswith("tuple"):
            given[declared.name] = _read_list(declared, text)
    return given


def _label(name: str) -> str:
    return "Voice detection" if name == "vad" else name.replace("_", " ").capitalize()


def _as_text(value: Any) -> str:
    parts = value if isinstance(value, tuple) else [] if value is None else [value]
    return ", ".join(f"{part:.3g}" if isinstance(part, float) else str(part) for part in parts)


def _read_list(declared: Field[Any], text: str) -> list[Any]:
    if declared.type == tuple[str, ...]:
        return [phrase.strip() for phrase in re.split(r"[,،、，\n]", text) if phrase.strip()]
    try:
        return list(json.loads(f"[{text}]"))
    except (ValueError, RecursionError):
        raise OptionError(f"bad value {text!r:.60} for {declared.name}: write it as {_example(declared)}") from None


def _example(declared: Field[Any]) -> str:
    if declared.type == tuple[str, ...]:
        return "Separated by commas"
    if str(declared.type).startswith("tuple[tuple"):
        return "[1, 2], [3, 4]"
    return "1, 2, 3" if str(declared.type).startswith("tuple") else ""
