"""Transcripts as JSON: openai-whisper's keys, and ours beside them. Every later version must read what this writes."""

import json
import math
import sys
from dataclasses import is_dataclass
from functools import cache
from typing import Any

from ..errors import AudioError
from ..transcript import Segment, Transcript, Word
from . import foreign
from .times import MAX_SECONDS

FORMAT_VERSION = 1
# These keys are written only when they say something.
_USUAL: dict[str, Any] = {
    "logprobs": [],
    "runs": [],
    "position": None,
    "shot_changes": [],
    "shaped": False,
    "labelled": True,
}


def to_dict(transcript: Transcript) -> dict[str, Any]:
    data = _unusual(_plain(transcript))
    segments = [
        {"id": segment.id, "seek": round(segment.start * 100), **_unusual(stored), "doubtful": segment.doubtful}
        for segment, stored in zip(transcript.segments, data.pop("segments"), strict=True)
    ]
    return {"format_version": FORMAT_VERSION, "text": transcript.text, **data, "segments": segments}


def _unusual(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key not in _USUAL or value != _USUAL[key]}


def to_json(transcript: Transcript) -> str:
    """A line for each key and each segment, so that it can be read and compared."""
    data = to_dict(transcript)
    dump = json.JSONEncoder(ensure_ascii=False).encode
    segments = ",".join(f"\n    {dump(segment)}" for segment in data.pop("segments"))
    head = "".join(f'  "{key}": {dump(value)},\n' for key, value in data.items())
    return f'{{\n{head}  "segments": [{segments}\n  ]\n}}\n'


def from_json(text: str, name: str) -> Transcript:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AudioError(f"{name} is not valid JSON: {error}") from None
    return from_dict(data, name)


def from_dict(data: Any, name: str = "the data") -> Transcript:
    from pydantic import ValidationError

    is_foreign = foreign.is_whisper_cpp(data) or foreign.is_whisperx(data)
    if is_foreign:
        data = foreign.converted(data, name)
    if not isinstance(data, dict) or "segments" not in data:
        raise AudioError(f"{name} is not a transcript: it has no segments")
    if (version := data.get("format_version", 1)) not in range(1, FORMAT_VERSION + 1):
        fix = "needs a newer whisperapp" if isinstance(version, int) and version > 0 else "is not a version number"
        raise AudioError(f"{name} has format version {version!r:.20}, which {fix}")
    try:
        transcript: Transcript = _validator().validate_python({"language": None, "duration": 0, **data})
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise AudioError(f"{name} is not a valid transcript: {place}: {problem['msg'].lower()}") from None
    _check_times(transcript, name)
    transcript.duration = max([transcript.duration, *(segment.end for segment in transcript.segments)])
    transcript.language = known_language(transcript.language)
    if is_foreign:
        foreign.mend_words(transcript)
    transcript.options = {key: _tuples(value) for key, value in transcript.options.items()}
    return transcript


def _check_times(transcript: Transcript, name: str) -> None:
    if not 0 <= transcript.duration <= MAX_SECONDS:
        raise AudioError(f"{name} is not a valid transcript: its duration is {transcript.duration:g} s")
    if not all(0 <= cut <= MAX_SECONDS for cut in transcript.shot_changes):
        raise AudioError(f"{name} is not a valid transcript: a shot change lies outside any recording")
    earliest = -MAX_SECONDS if transcript.shaped else 0  # A subtitle file may have been shifted too far.
    for index, segment in enumerate(transcript.segments):
        spans: list[Segment | Word] = [segment, *segment.words]
        for span in spans:
            if not earliest <= span.start <= span.end <= MAX_SECONDS:
                times = f"from {span.start:g} s to {span.end:g} s"
                raise AudioError(f"{name} is not a valid transcript: segments.{index} has a span {times}")


def known_language(language: str | None) -> str | None:
    """openai-whisper stores the language as it was typed, which may be a name."""
    from ..text.languages import language_code

    try:
        return language and language_code(language)
    except ValueError:
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, float):  # JSON has no infinity, which the log probability of a banned token is.
        return value if math.isfinite(value) else -sys.float_info.max
    if isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return _plain(vars(value)) if is_dataclass(value) else value


def _tuples(value: Any, depth: int = 2) -> Any:
    return tuple(_tuples(each, depth - 1) for each in value) if depth and isinstance(value, list) else value


@cache
def _validator() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Transcript)
