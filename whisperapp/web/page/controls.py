"""A Gradio control for each declared option, and the way back from the controls' values to options."""

import re
from dataclasses import Field, fields
from typing import Any

import gradio as gr

from ...declared import choices, groups, is_optional, label
from ...errors import OptionError
from ...option_text import example, from_text, to_text
from ...options import Options
from ...subtitles.style import Style
from ...text.languages import LANGUAGES

ALWAYS_ON = {"word_timestamps": True}  # Cues are cut at words.
FOR_ONE_RUN = ("start", "end", "track", "prefix")  # Left standing, these would quietly harm the next file.

_LABELS = {each.name: label(each) for each in (*fields(Options), *fields(Style))}
_NO_SPELLING: Any = gr.InputHTMLAttributes(spellcheck=False, autocapitalize="off")
_PLACEHOLDERS = {"language": "Detected", "speakers": "Off; or auto, 2, 2-5", "hotwords": "Separated by commas"}


def declarations(kind: type) -> dict[str, list[Field[Any]]]:
    """The options that have a control, under their headings."""
    return {heading: [each for each in group if each.name not in ALWAYS_ON] for heading, group in groups(kind).items()}


def control(declared: Field[Any]) -> Any:
    """There are no drop-down lists, as Gradio's drop the focus. Numbers are text, for the one parser to read."""
    shared: dict[str, Any] = {"label": label(declared), "info": _plain(declared.metadata["description"])}
    shared |= {"interactive": True, "min_width": 220, "elem_id": f"option-{declared.name}"}
    value = default_of(declared)
    if declared.type is bool:
        return gr.Checkbox(value, **shared)
    if words := choices(declared):
        unset = [("Unset", "")] if is_optional(declared) else []
        return gr.Radio([*unset, *((word.capitalize(), word) for word in words)], value=value, **shared)
    placeholder = _PLACEHOLDERS.get(declared.name, example(declared))
    return gr.Textbox(value, placeholder=placeholder, max_lines=1, html_attributes=_NO_SPELLING, **shared)


def default_of(declared: Field[Any]) -> Any:
    return declared.default if declared.type is bool else to_text(declared, declared.default)


def read_controls(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    """The options of `Options` or `Style` that were changed. An error names them by their labels."""
    if problems := problems_of(kind, values):
        raise OptionError(" ".join(problems.values()))
    return _read(kind, values)


def read_options(values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The model and the options."""
    values = dict(values)
    return str(values.pop("model", "auto")), read_controls(Options, values) | ALWAYS_ON


def problems_of(kind: Any, values: dict[str, Any]) -> dict[str, str]:
    """What is wrong with each value, by the option's name."""
    values, problems = _changed(kind, values), {}
    while message := _problem(kind, values):
        # The option that the message names first, or else one without which it goes away.
        named = [word for word in re.findall(r"\w+", re.sub(r"^bad value .* for ", "", message)) if word in values]
        causes = (name for name in values if _problem(kind, _without(values, name)) != message)
        name = named[0] if named else next(causes)
        message = re.sub(rf"^bad value .* for {name}: (input )?|^{name} ", "", message)
        problems[name] = f"{_LABELS.get(name, name)}: {_plain(message)}."
        values = _without(values, name)
    return problems


def check_settings(options: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    """Each field's problem and, if the style has none, the limits that the editor marks cues by."""
    problems = problems_of(Style, style)
    limits = None if problems else _limits(Style.parse(**_read(Style, style)))
    return {"problems": problems_of(Options, _without(options, "model")) | problems, "limits": limits}


def _plain(text: str) -> str:
    """With labels in place of the options' Python names."""
    return re.sub(
        r"\b[a-z]+(_[a-z]+)+\b", lambda name: f"“{_LABELS[name[0]]}”" if name[0] in _LABELS else name[0], text
    )


def _limits(style: Style) -> dict[str, Any]:
    shared = {"lines": style.max_line_count, "shortest": int(style.min_duration * 1000)}
    shared["longest"] = round(style.max_duration * 1000)
    by_language = {
        code: {"width": style.line_width(code), "speed": style.characters_per_second(code), **shared}
        for code in ["", *LANGUAGES]
    }
    return {"byLanguage": by_language, "labels": style.speaker_labels}


def _changed(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    defaults = {each.name: default_of(each) for each in fields(kind)}
    stripped = {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}
    return {name: values[name] for name, value in stripped.items() if value != defaults.get(name)}


def _read(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    changed = _changed(kind, values)
    return changed | from_text(kind, {name: value for name, value in changed.items() if isinstance(value, str)})


def _problem(kind: Any, values: dict[str, Any]) -> str | None:
    try:
        kind.parse(**_read(kind, values))
    except OptionError as error:
        return str(error)
    return None


def _without(values: dict[str, Any], name: str) -> dict[str, Any]:
    return {other: value for other, value in values.items() if other != name}
