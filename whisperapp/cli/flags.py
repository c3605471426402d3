"""Flags, derived from the declared options. Values stay text here; each declaration's own checks convert them."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import Field, fields
from difflib import get_close_matches
from typing import Any, Literal, NoReturn, get_args, get_origin

from .. import __version__
from ..batch.outputs import Outputs
from ..errors import OptionError
from ..options import Options, Settings
from ..subtitles.style import Style
from ..web.settings import ServerSettings
from .habits import Cluster, Files, Habits, Messages

_SHARED = {
    Outputs: "outputs",
    Settings: "model",
    Options: "transcription",
    Files: "text files",
    Style: "subtitles",
    Messages: "messages",
    Habits: "openai-whisper's flags",
}
# Each command's usage, purpose, and declarations with their headings.
_COMMANDS: dict[str, tuple[str, str, dict[type, str]]] = {
    "transcribe": (
        "whisperapp FILE_OR_FOLDER... [options]\n"
        "       whisperapp align AUDIO TEXT_OR_SUBTITLE_FILE [options]\n"
        "       whisperapp serve [options]",
        "Write subtitles or transcripts for audio and video. - reads standard input, and a saved .json is reshaped "
        "without a model.",
        {**_SHARED, Cluster: "several GPUs or machines"},
    ),
    "align": (
        "whisperapp align AUDIO TEXT_OR_SUBTITLE_FILE [options]",
        "Time a known script against a recording, or re-time a subtitle file.",
        _SHARED,
    ),
    "serve": (
        "whisperapp serve [options]",
        "Serve the web page at / and the HTTP API at /v1.",
        {ServerSettings: "server"},
    ),
}
_EPILOG = """Flags take hyphens or underscores. A switch takes True or False, or no value; --no-FLAG turns it off.
Lists take commas or the flag again, and pairs a colon, as in --token-bias 50:2,51:-1. None unsets a value."""
_SHORT = {"output_format": "-f", "output_dir": "-o", "model": "-m", "language": "-l", "quiet": "-q"}
_UNTYPABLE = {"processors", "sample_rate"}  # Code, and the rate of an array.
_TRUTHS = {"true", "false", "yes", "no", "on", "off", "1", "0"}
_ADDRESS = re.compile(r"auto|local|ray://.+|[^-].*:\d+")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(message)


def parse(arguments: Sequence[str]) -> tuple[str, list[str], dict[str, Any]]:
    """The command, its inputs, and the values that were typed, by the names of their declarations."""
    command = "transcribe"
    if arguments and arguments[0] in _COMMANDS:
        command, *arguments = arguments
    declared = {each.name: each for kind in _COMMANDS[command][2] for each in _typable(kind)}
    flags, inputs = _separate(arguments, declared)
    given = vars(_parser(command).parse_args(flags))
    return command, inputs, {name: _value(declared[name], texts) for name, texts in given.items()}


def _typable(kind: type) -> Iterator[Field[Any]]:
    return (each for each in fields(kind) if each.name not in _UNTYPABLE)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parser(command: str) -> argparse.ArgumentParser:
    usage, purpose, kinds = _COMMANDS[command]
    parser = _Parser("whisperapp", usage, purpose, _EPILOG, argument_default=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"whisperapp {__version__}")
    for kind, heading in kinds.items():
        group = parser.add_argument_group(heading)
        for each in _typable(kind):
            spellings = filter(None, [_SHORT.get(each.name), _flag(each.name)])
            optional = "?" if each.type is bool or each.name == "ray" else None
            group.add_argument(*spellings, action="append", nargs=optional, metavar=_metavar(each), help=_help(each))
    return parser


def _metavar(declared: Field[Any]) -> str:
    if get_origin(declared.type) is Literal:
        return "{" + ",".join(get_args(declared.type)) + "}"
    kinds = {"tuple": "LIST", "bool": "BOOL", "int": "N", "float": "X"}
    return next((word for kind, word in kinds.items() if kind in str(declared.type)), "TEXT")


def _help(declared: Field[Any]) -> str:
    default = declared.default
    if isinstance(default, tuple | float):
        default = ",".join(f"{number:.3g}" for number in (default if isinstance(default, tuple) else [default]))
    shown = "" if default is None or default is False or default == "" else f" (default: {default})"
    return f"{declared.metadata['description']}{shown}".replace("%", "%%")


def _separate(arguments: Sequence[str], declared: dict[str, Field[Any]]) -> tuple[list[str], list[str]]:
    """Each flag as --name=value, and the inputs. Left to argparse, a switch would take the input that follows it."""
    flags: list[str] = []
    inputs: list[str] = []
    rest = list(reversed(arguments))
    while rest:
        word = rest.pop()
        if word == "--":
            return flags, inputs + rest[::-1]
        if not word:  # As a path, it would stand for the whole working folder.
            raise OptionError("an input's name is empty")
        if word == "-" or not word.startswith("-"):
            inputs.append(word)
        elif word in ("-h", "--help", "--version"):
            flags.append(word)
        else:
            name, value = _named(word, declared)
            flags.append(f"{_flag(name)}= {_following(declared[name], rest) if value is None else value}")
    return flags, inputs


def _named(word: str, declared: dict[str, Field[Any]]) -> tuple[str, str | None]:
    """The option that a flag stands for, and the value that is attached to it, if any."""
    for name, short in _SHORT.items():
        if word.startswith(short) and name in declared:
            return name, word[2:].removeprefix("=") or None
    flag, equals, value = word.partition("=")
    name = flag.removeprefix("--").replace("-", "_")
    if name.startswith("no_") and not equals and getattr(declared.get(name[3:]), "type", None) is bool:
        return name[3:], "false"
    begun = [name] if name in declared else [each for each in declared if each.startswith(name)]
    if len(begun) != 1:
        close = " or ".join(map(_flag, begun[:3] or get_close_matches(name, declared, n=1)))
        raise OptionError(f"unknown option {flag}; " + (f"did you mean {close}?" if close else "see --help"))
    return begun[0], value if equals else None


def _following(declared: Field[Any], rest: list[str]) -> str:
    """Take the flag's value from the words that follow it."""
    word = rest[-1] if rest else ""
    if declared.type is bool:
        return rest.pop() if word.lower() in _TRUTHS and not os.path.lexists(word) else "true"
    if declared.name == "ray":
        return rest.pop() if _ADDRESS.fullmatch(word) and not os.path.lexists(word) else "local"
    if not rest or re.match(r"--[a-z]", word):
        raise OptionError(f"{_flag(declared.name)} needs a value")
    return rest.pop()


def _value(declared: Field[Any], texts: list[str]) -> Any:
    texts = [text[1:] for text in texts]  # A space kept argparse from reading values such as "--" as its own.
    kind = str(declared.type)
    if texts[-1] == "None" or (declared.name == "language" and texts[-1].lower() == "auto"):
        return None if "None" in kind else declared.default
    if not kind.startswith("tuple"):
        return texts[-1]
    if kind.startswith("tuple[tuple[int, ...]"):
        return [_items(text) for text in texts]
    items = [item for text in texts for item in _items(text)]
    return [re.split("[:=]", item) for item in items] if kind.startswith("tuple[tuple") else items


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,，、]", text) if item.strip()]
