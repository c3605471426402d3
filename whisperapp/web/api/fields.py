"""A request's fields: OpenAI's, and beside them any of our options by its own name."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from ...declared import checked
from ...errors import OptionError
from ...option_text import from_text
from ...options import MAX_SPEAKERS, Options
from ..catalogue import OPENAI_NAME

ResponseFormat = Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"]

_OUR_NAMES = {
    "prompt": "initial_prompt",
    "keywords": "hotwords",
    "languages": "language",
    "known_speaker_names": "speaker_names",
}
_PHRASES = ("hotwords", "banned_words", "speaker_names")
_VAD_SETTINGS = ("prefix_padding_ms", "silence_duration_ms", "threshold")
# The formats that can show what an option yields. With any other, it would be accepted and ignored.
_SHOWN_BY = {
    "word_timestamps": ("json", "srt", "vtt", "verbose_json"),
    "speakers": ("srt", "vtt", "verbose_json", "diarized_json"),
    "shot_changes": ("srt", "vtt"),
    "n_best": ("verbose_json",),
    "top_logprobs": ("verbose_json",),
}


@dataclass(frozen=True)
class Reply:
    """The fields of a request that are not transcription options."""

    model: str = OPENAI_NAME
    response_format: ResponseFormat = "json"
    timestamp_granularities: tuple[Literal["word", "segment"], ...] = ()
    include: tuple[Literal["logprobs"], ...] = ()
    stream: bool = False
    voices: tuple[tuple[str, bytes], ...] = ()  # Known speakers: each name, with a sample.
    warnings: tuple[str, ...] = ()  # About the request itself.

    @property
    def has_words(self) -> bool:
        return "word" in self.timestamp_granularities


def read_fields(items: Iterable[tuple[str, str]], task: str | None) -> tuple[Reply, dict[str, Any]]:
    """An empty field is an unset one. `task` is the route's own, or None for a job, whose result has many formats."""
    texts, asked, warnings = _sort(items)
    reply = checked(Reply, asked)
    voices = _take_voices(texts)
    if voices and not (task and reply.response_format == "diarized_json"):
        raise OptionError("known_speaker_references needs a direct request, with response_format diarized_json")
    options = read_options(texts)
    if task and options.setdefault("task", task) != task:
        raise OptionError(f"this endpoint's task is {task}")
    if options.get("temperature") == (0,):  # To OpenAI: start at 0, and retry higher where the checks fail.
        del options["temperature"]
    format, granularities = reply.response_format, reply.timestamp_granularities
    if format == "diarized_json" and not (options.get("speakers") or options.get("split_channels")):
        options["speakers"] = "auto"
    parsed = Options.parse(**options)
    if reply.has_words and format != "verbose_json":
        raise OptionError("timestamp_granularities needs response_format verbose_json")
    if reply.has_words and options.get("word_timestamps") is False:
        raise OptionError("timestamp_granularities asks for words, and word_timestamps for none")
    if reply.include and format not in ("json", "verbose_json"):
        raise OptionError("include needs response_format json or verbose_json")
    for name, formats in _SHOWN_BY.items():
        if task and getattr(parsed, name) and format not in formats:
            raise OptionError(f"{name} needs response_format {' or '.join(formats)}, as {format} cannot show it")
    if parsed.word_timestamps:
        granularities += ("word",)
    if reply.has_words or format in ("srt", "vtt") or not task:
        options.setdefault("word_timestamps", True)
    stream = reply.stream
    if stream and not task:
        raise OptionError("a job cannot stream; ask for its segments while it runs")
    if stream and reply.model == OPENAI_NAME and format in ("srt", "vtt", "verbose_json"):
        stream = False  # Clients that were written against OpenAI expect the whole reply.
        warnings.append(f"{OPENAI_NAME} does not stream {format}; name another model to get events")
    return Reply(reply.model, format, granularities, reply.include, stream, voices, tuple(warnings)), options


def read_options(texts: dict[str, list[str]]) -> dict[str, Any]:
    """From each field's texts. The items of `name[]`, or of a repeated field, are whole phrases, commas and all."""
    given: dict[str, str] = {}
    for key in texts:
        name = _OUR_NAMES.get(key.removesuffix("[]"), key.removesuffix("[]"))
        if given.setdefault(name, key) != key:
            raise OptionError(f"{given[name]} and {key} mean the same: give only one")
    options = from_text(Options, {name: texts[key] for name, key in given.items()})
    listed = [name for name, key in given.items() if name in _PHRASES and (key.endswith("[]") or len(texts[key]) > 1)]
    return options | {name: tuple(texts[given[name]]) for name in listed}


def _sort(items: Iterable[tuple[str, str]]) -> tuple[dict[str, list[str]], dict[str, Any], list[str]]:
    """The options' texts, the reply's values, and warnings about fields that can change nothing here."""
    texts: dict[str, list[str]] = {}
    asked: dict[str, Any] = {}
    warnings = []
    for key, text in items:
        name = key.removesuffix("[]")
        if text == "" or name in ("file", "user"):  # `user` is a label for OpenAI's own records.
            continue
        if name in ("timestamp_granularities", "include"):
            asked[name] = (*asked.get(name, ()), text)
        elif name in ("model", "response_format", "stream"):
            if asked.setdefault(name, text) != text:
                raise OptionError(f"{name} takes one value")
        elif name.startswith("chunking_strategy"):
            warnings += _check_chunking(name, text)
        else:
            texts.setdefault(key, []).append(text)
    return texts, asked, warnings


def _take_voices(texts: dict[str, list[str]]) -> tuple[tuple[str, bytes], ...]:
    """With samples, the known speakers' names go by voice. Without, they stay an option, and go by order."""

    def take(name: str) -> list[str]:
        return texts.pop(name, []) + texts.pop(f"{name}[]", [])

    if not (references := take("known_speaker_references")):
        return ()
    names = take("known_speaker_names")
    if not len(references) == len(names) == len(set(names)) <= MAX_SPEAKERS:
        raise OptionError("known_speaker_references needs a name of its own for each sample, in known_speaker_names")
    return tuple(zip(names, map(_from_data_url, references), strict=True))


def _from_data_url(url: str) -> bytes:
    head, _, data = url.partition(",")
    if head.startswith("data:") and head.endswith(";base64"):
        with suppress(ValueError):
            return base64.b64decode(data)
    raise OptionError("each of known_speaker_references must be a data URL in base64, not a path or an address")


def _check_chunking(name: str, text: str) -> list[str]:
    """Recordings are always cut in the pauses that the voice detector finds, which is what both strategies ask for."""
    if name in ("chunking_strategy", "chunking_strategy[type]") and text in ("auto", "server_vad"):
        return []
    if name in [f"chunking_strategy[{setting}]" for setting in _VAD_SETTINGS]:
        return [f"{name} has no effect: this server chooses its own cuts, and drops no sound between them"]
    raise OptionError(f"bad value {text!r:.60} for {name:.60}: the strategy is auto or server_vad")
