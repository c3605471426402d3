"""Options as text: the one parser for the command line, the page and HTTP, and the way back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import Field, fields
from typing import Any, get_args, get_origin

from .declared import alternatives, converted, is_list, is_optional, refuse_unknown
from .errors import OptionError

_COMMAS = ",，、،\r\n"
_ITEM = re.compile(rf'[ \t]*"([^"]*)"[ \t]*(?=[{_COMMAS}]|$)|([^{_COMMAS}]+)')


def from_text(kind: type, texts: Mapping[str, str | Sequence[str]]) -> dict[str, Any]:
    """Values for the options of the declaration `kind`, each from its text, or its texts if it was given repeatedly.

    The values have their declared types. Limits and combinations are checked when `kind` is built from them.
    """
    refuse_unknown(kind, texts)
    declared = {each.name: each for each in fields(kind)}
    return {name: _value(declared[name], [text] if isinstance(text, str) else text) for name, text in texts.items()}


def to_text(declared: Field[Any], value: Any) -> str:
    """The text for a value, with numbers to three decimal places. An unset value is empty."""
    if not isinstance(value, tuple | list):
        return _scalar_text(value)
    match _shape(declared):
        case "range":
            return "-".join(map(_scalar_text, value))
        case "pairs":
            return ", ".join(":".join(map(_scalar_text, pair)) for pair in value)
        case "lists":
            return "; ".join(", ".join(map(_scalar_text, items)) for items in value)
    return ", ".join(f'"{text}"' if set(text) & set(_COMMAS) else text for text in map(_scalar_text, value))


def example(declared: Field[Any]) -> str:
    """How a list or range is written; empty for a plain value."""
    examples = {"range": "auto, 2 or 2-5", "pairs": "50:2, 51:3", "lists": "1, 2; 3, 4", "numbers": "1, 2, 3"}
    return (examples | {"phrases": "one, another"}).get(_shape(declared), "")


def _shape(declared: Field[Any]) -> str:
    if not is_list(declared):
        return "range" if tuple[int, int] in alternatives(declared) else "scalar"
    item = get_args(alternatives(declared)[0])[0]
    if get_origin(item) is tuple:
        return "lists" if ... in get_args(item) else "pairs"
    return "numbers" if item in (int, float) else "phrases"


def _value(declared: Field[Any], texts: Sequence[str]) -> Any:
    if not is_list(declared) and len(set(texts)) > 1:
        raise OptionError(f"{declared.name} takes one value, not {len(texts)}")
    last = texts[-1].strip() if texts else ""
    if last == "None" or (declared.name == "language" and last.lower() == "auto"):
        return None if is_optional(declared) else declared.default
    if is_list(declared):
        # An empty list differs from an unset one where both exist: no suppressed tokens, or the checkpoint's.
        items = _list(declared, texts)
        return converted(declared, items) if items or is_optional(declared) else declared.default
    if not last:
        return None if is_optional(declared) else declared.default
    if str in alternatives(declared):
        return texts[-1]
    if _shape(declared) == "range":
        if not (found := re.fullmatch(r"auto|(\d{1,9})(?:\s*[-,]\s*(\d{1,9}))?", last.lower())):
            raise _miswritten(declared, last)
        return converted(declared, found.groups() if found[2] else found[0])
    return converted(declared, last)


def _list(declared: Field[Any], texts: Sequence[str]) -> list[Any]:
    if _shape(declared) == "lists":
        return [items for text in texts for part in re.split("[;\n]", text) if (items := _items(part))]
    items = [item for text in texts for item in _items(text)]
    if _shape(declared) != "pairs":
        return items
    for item in items:
        if len(re.findall("[:=]", item)) != 1:
            raise _miswritten(declared, item)
    return [re.split("[:=]", item) for item in items]


def _items(text: str) -> list[str]:
    """Commas and line breaks part the items, except within double quotes."""
    return [item for quoted, plain in _ITEM.findall(text) if (item := (quoted or plain).strip())]


def _scalar_text(value: Any) -> str:
    return "" if value is None else f"{round(value, 3):.15g}" if isinstance(value, float) else str(value)


def _miswritten(declared: Field[Any], text: str) -> OptionError:
    return OptionError(f"bad value {text!r:.60} for {declared.name}: write it as {example(declared)}")
