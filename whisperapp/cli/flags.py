"""A Typer command with a flag for each declared option. Typer finds each flag's texts, and `from_text` reads them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import Field, dataclass
from functools import partial
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .. import __version__
from ..batch.outputs import Outputs
from ..declared import alternatives, choices, converted, groups, is_list
from ..errors import OptionError
from ..hints import FOREIGN, hint
from ..option_text import from_text, to_text
from ..options import Options, Settings
from ..subtitles.style import Style
from ..web.settings import ServerSettings
from .openai_flags import OpenAIFlags
from .settings import Cluster, Library, Messages, TextFiles


@dataclass(frozen=True)
class Command:
    usage: str
    purpose: str
    declarations: tuple[type, ...]


_SHARED = (Settings, Options, TextFiles, Style, Messages, OpenAIFlags)
COMMANDS = {
    "transcribe": Command(
        "FILE_OR_FOLDER... [OPTIONS]",
        "Write subtitles or transcripts for audio and video. - reads standard input. A subtitle file or a saved .json "
        "is converted without a model.\n\nOther commands: whisperapp align --help, whisperapp serve --help.",
        (Outputs, Library, *_SHARED, Cluster),
    ),
    "align": Command(
        "{RECORDING TEXT_FILE | FOLDER [SUBTITLE_FOLDER]} [OPTIONS]",
        "Time a known script against a recording, or bring subtitle files into sync.",
        (Outputs, *_SHARED),
    ),
    "serve": Command("[OPTIONS]", "Serve the web page at / and the HTTP API at /v1.", (ServerSettings,)),
}
_EPILOG = """Flags take hyphens or underscores. A switch takes True or False, or no value; --no-FLAG turns it off.
Lists take commas or the flag again, and pairs a colon, as in --token-bias 50:2,51:-1. None unsets a value."""
_SHORT = {"output_format": "-f", "output_dir": "-o", "model": "-m", "language": "-l", "quiet": "-q"}
_TRUTHS = {"true", "false", "yes", "no", "on", "off", "1", "0"}
_ADDRESS = re.compile(r"auto|local|ray://.+|[^-].*:\d+")


def parse(arguments: Sequence[str]) -> tuple[str, list[str], dict[str, Any]]:
    """The command, its inputs, and the values that were typed, by the names of their declarations."""
    name = "transcribe"
    if arguments and arguments[0] in COMMANDS:
        name, *arguments = arguments
    command = COMMANDS[name]
    declared = {each.name: each for _, each in _flags(command)}
    program = "whisperapp" if name == "transcribe" else f"whisperapp {name}"
    try:
        typed = _typer_command(command).main(list(_standardised(arguments, declared)), program, standalone_mode=False)
    except typer.TyperException as error:
        raise OptionError(f"{str(error).rstrip('.')}; see --help") from None
    if isinstance(typed, int):  # The exit status after --help or --version.
        raise SystemExit(typed)
    inputs = typed["inputs"] or []
    if "" in inputs:  # As a path, it would stand for the whole working folder.
        raise OptionError("an input's name is empty")
    given = {key: value for key, value in typed.items() if key in declared and isinstance(value, bool)}
    for kind in command.declarations:
        texts = {key: typed[key] for key in kind.__dataclass_fields__ if isinstance(typed.get(key), list)}  # type: ignore[attr-defined]
        # A later flag overrides an earlier one, as after a shell's alias.
        given |= from_text(kind, {key: each if is_list(declared[key]) else each[-1] for key, each in texts.items()})
    return name, inputs, given


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _flags(command: Command) -> list[tuple[str, Field[Any]]]:
    grouped = (group for kind in command.declarations for group in groups(kind).items())
    return [(heading, each) for heading, group in grouped for each in group]


def _typer_command(command: Command) -> Any:
    def collect(**typed: Any) -> dict[str, Any]:
        return typed

    version = typer.Option("--version", help="Show the version and exit.", is_eager=True, callback=_show_version)
    annotations = {
        "inputs": Annotated[list[str] | None, typer.Argument(hidden=True)],
        **{each.name: _annotation(heading, each) for heading, each in _flags(command)},
        "version": Annotated[bool | None, version],
    }
    keyword = partial(Parameter, kind=Parameter.KEYWORD_ONLY, default=None)
    collect.__signature__ = Signature([keyword(key, annotation=each) for key, each in annotations.items()])  # type: ignore[attr-defined]
    collect.__annotations__ = annotations
    app = typer.Typer(add_completion=False, rich_markup_mode=None)  # Rich would double the time of --help.
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
    app.command(
        cls=_Grouped, help=command.purpose, epilog=_EPILOG, options_metavar=command.usage, context_settings=settings
    )(collect)
    return typer.main.get_command(app)


class _Grouped(TyperCommand):
    """Without Rich, Typer would list all flags under one heading."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [self.options_metavar or ""]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or "Help", []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _show_version(is_asked: bool | None) -> None:
    if is_asked:
        typer.echo(f"whisperapp {__version__}")
        raise typer.Exit


def _annotation(heading: str, declared: Field[Any]) -> Any:
    """Every flag defaults to None here, which tells a value that was typed from the declared default."""
    default = "" if declared.default is False else to_text(declared, declared.default)
    text = declared.metadata["description"] + (f" (default: {default})" if default else "")
    spellings = [_SHORT[declared.name]] if declared.name in _SHORT else []
    option = partial(typer.Option, help=text, rich_help_panel=heading, show_default=False)
    if declared.type is bool:
        return Annotated[bool | None, option(*spellings, f"{flag(declared.name)}/{flag(f'no_{declared.name}')}")]
    return Annotated[list[str] | None, option(*spellings, flag(declared.name), metavar=_metavar(declared))]


def _metavar(declared: Field[Any]) -> str:
    if choices(declared):
        return "|".join(choices(declared))
    words = {int: "N", float: "X"}
    return "LIST" if is_list(declared) else words.get(alternatives(declared)[0], "TEXT")


def _standardised(arguments: Sequence[str], declared: dict[str, Field[Any]]) -> Iterator[str]:
    """openai-whisper's spellings as Typer knows them: with hyphens, in full, and `--no-vad` for `--vad False`."""
    rest = list(reversed(arguments))
    negations = {flag(f"no_{name}") for name, each in declared.items() if each.type is bool}
    while rest and rest[-1] != "--":
        typed, equals, value = (word := rest.pop()).partition("=")
        if (spelled := word.replace("_", "-")) in negations:
            yield spelled
            continue
        if not (name := _name(typed, declared)):
            yield word
            continue
        is_free = bool(rest) and not os.path.lexists(rest[-1])  # An input is never taken for an optional value.
        if declared[name].type is bool:
            if not equals:
                value = rest.pop() if is_free and rest[-1].lower() in _TRUTHS else "true"
            yield flag(name if converted(declared[name], value) else f"no_{name}")
        elif equals:
            yield f"{flag(name)}={value}"
        elif name == "ray":
            yield f"--ray={rest.pop() if is_free and _ADDRESS.fullmatch(rest[-1]) else 'local'}"
        elif not rest or re.match("--[a-z]", rest[-1]):
            raise OptionError(f"{flag(name)} needs a value")
        else:
            yield f"{flag(name)}={rest.pop()}"
    yield from reversed(rest)


def _name(typed: str, declared: dict[str, Field[Any]]) -> str | None:
    """The declared option that a flag spells or begins; None for a word that Typer can be left with."""
    if not typed.startswith("--"):
        return next((name for name, short in _SHORT.items() if short == typed and name in declared), None)
    name = typed[2:].replace("-", "_")
    begun = [name] if name in declared else [each for each in declared if each.startswith(name)]
    if len(begun) == 1 and (name in declared or name not in FOREIGN):
        return begun[0]
    if name in ("help", "version"):
        return None
    raise OptionError(f"unknown option {typed:.60}; {hint(name, declared, flag) or 'see --help'}")
