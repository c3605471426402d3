"""The JSON of whisperX and whisper.cpp, put into our own keys. Types and times are checked afterwards, as ours are."""

import math
import re
from collections.abc import Iterator
from typing import Any

from ..errors import AudioError
from ..transcript import Transcript
from .tidy import joint, one_line

_CONTROL_TOKEN = re.compile(r"\[_[A-Za-z]+_\w*\]|<\|.*\|>")


def is_whisper_cpp(data: Any) -> bool:
    return isinstance(data, dict) and "transcription" in data and "segments" not in data


def is_whisperx(data: Any) -> bool:
    """Its words have a `score` or, if they could not be aligned, only their text."""
    if not isinstance(data, dict) or "format_version" in data or not isinstance(data.get("segments"), list):
        return False
    listed = (each.get("words") for each in data["segments"] if isinstance(each, dict))
    words = (word for each in listed if isinstance(each, list) for word in each if isinstance(word, dict))
    return "word_segments" in data or any("probability" not in word for word in words)


def converted(data: dict[str, Any], name: str) -> dict[str, Any]:
    is_cpp = is_whisper_cpp(data)
    try:
        return _whisper_cpp(data) if is_cpp else {**data, "segments": list(map(_whisperx, data["segments"]))}
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "a value is of the wrong kind"
        raise AudioError(f"{name} is not valid JSON of {'whisper.cpp' if is_cpp else 'whisperX'}: {cause}") from None


def _whisperx(segment: dict[str, Any]) -> dict[str, Any]:
    def is_number(value: Any) -> bool:
        return value is not None and math.isfinite(value)

    words = [
        word | {"probability": word["score"] if is_number(word.get("score")) else word.get("probability", 0.0)}
        for word in segment.get("words") or ()
        if is_number(word.get("start")) and is_number(word.get("end"))
    ]
    return segment | {"words": words}


def _whisper_cpp(data: dict[str, Any]) -> dict[str, Any]:
    segments = [
        {
            **_offsets(each),
            "text": each["text"],
            "speaker": f"Speaker {each['speaker']}" if each.get("speaker", "?") != "?" else None,
            "words": list(_words(each.get("tokens", ()))),
        }
        for each in data["transcription"]
    ]
    return {
        "segments": segments,
        "language": data.get("result", {}).get("language"),
        "model": data.get("model", {}).get("type"),
        "options": {"task": "translate"} if data.get("params", {}).get("translate") else {},
    }


def _offsets(timed: dict[str, Any]) -> dict[str, float]:
    start = max(timed["offsets"]["from"], 0) / 1000
    return {"start": start, "end": max(timed["offsets"]["to"] / 1000, start)}


def _words(tokens: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Tokens joined as far as the next space, or the next character of a script without spaces."""
    word: dict[str, Any] | None = None
    for token in tokens:
        if "offsets" not in token or _CONTROL_TOKEN.fullmatch(text := token["text"]):
            continue
        if word and not text.startswith(" ") and joint(word["word"], text):
            word["word"] += text
            word["end"] = max(word["end"], _offsets(token)["end"])
            word["probability"] = min(word["probability"], token.get("p", 0.0))
        else:
            yield (word := {"word": text, **_offsets(token), "probability": token.get("p", 0.0)})


def mend_words(transcript: Transcript) -> None:
    """Give segments and words their leading spaces, and times to the words that had none."""
    from ..text.words import split_words
    from ..timing.carry import carry

    before = ""
    for id, segment in enumerate(transcript.segments):
        text = segment.text.strip()
        segment.id, segment.text = id, joint(before, segment.text) + text if text else ""
        before = text or before
        if segment.words and one_line(text).strip():
            words = split_words(segment.text, transcript.language_of(segment))
            segment.words = carry(words, segment.words, segment.start, segment.end, probability=0.0)
            for word in segment.words:
                word.start, word.end = round(word.start, 3), round(max(word.start, word.end), 3)
