"""A transcript in the shapes that OpenAI's clients read, with its warnings."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import PurePath
from string import ascii_uppercase
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response

from ...subtitles.formats import BINARY_FORMATS, MEDIA_TYPES
from ...text.languages import LANGUAGES
from ...text.tokenizer import Tokenizer
from ...transcript import Segment, Transcript
from .fields import Reply

MAX_HEADER = 2000  # Bytes. Proxies often allow 4,096 for all of a reply's headers.
LEAST_LOGPROB = -9999.0  # JSON has no infinity.

_SEGMENT_KEYS = "id start end text tokens temperature avg_logprob compression_ratio no_speech_prob".split()


def respond(transcript: Transcript, reply: Reply, tokenizer: Tokenizer | None) -> Response:
    """The tokenizer is only needed for log probabilities."""
    headers = _warning_header([*reply.warnings, *warnings_of(transcript)])
    if reply.response_format == "text":
        return PlainTextResponse(transcript.text + "\n", headers=headers)
    if reply.response_format in ("srt", "vtt"):
        return PlainTextResponse(transcript.render(reply.response_format), headers=headers)
    return JSONResponse(body_of(transcript, reply, tokenizer), headers=headers)


def file_response(
    transcript: Transcript, format: str, name: str, warnings: Iterable[str] = (), **style: Any
) -> Response:
    """In one of our own formats. `name` is the recording's."""
    content = transcript.to_bytes(format, PurePath(name).stem or "recording", **style)
    kind = MEDIA_TYPES[format] + ("" if format in BINARY_FORMATS else "; charset=utf-8")
    return Response(content, headers=_warning_header([*warnings, *warnings_of(transcript)]), media_type=kind)


def body_of(transcript: Transcript, reply: Reply, tokenizer: Tokenizer | None) -> dict[str, Any]:
    body: dict[str, Any] = {"text": transcript.text, "languages": languages_of(transcript.segments)}
    body["usage"] = {"type": "duration", "seconds": transcript.duration}
    task = transcript.options.get("task", "transcribe")
    if reply.response_format == "verbose_json":
        language = LANGUAGES.get(transcript.language_of() or "", "unknown").lower()
        body |= {"task": task, "language": language, "duration": transcript.duration}
        body["segments"] = [_verbose(segment) for segment in transcript.segments]
    if reply.response_format == "diarized_json":
        body |= {"task": task, "duration": transcript.duration, "segments": diarized_segments(transcript, reply)}
    if reply.has_words:
        words = (word for segment in transcript.segments for word in segment.words)
        body["words"] = [asdict(word) | {"word": word.word.strip()} for word in words]
    if reply.include and tokenizer:
        body["logprobs"] = logprobs_of(transcript.segments, tokenizer)
    if warnings := [*reply.warnings, *warnings_of(transcript)]:
        body["warnings"] = warnings
    return body


def languages_of(segments: list[Segment]) -> list[dict[str, str]]:
    return [{"code": code} for code in dict.fromkeys(segment.language for segment in segments) if code]


def logprobs_of(segments: list[Segment], tokenizer: Tokenizer) -> list[dict[str, Any]]:
    """For the tokens of the text, and not for timestamps."""
    scored = (pair for segment in segments for pair in zip(segment.tokens, segment.logprobs, strict=True))
    return [
        {"token": spelling.decode(errors="replace"), "bytes": list(spelling), "logprob": max(logprob, LEAST_LOGPROB)}
        for token, logprob in scored
        if token < tokenizer.end_of_text and (spelling := tokenizer.token_bytes(token))
    ]


def diarized_segments(transcript: Transcript, reply: Reply) -> list[dict[str, Any]]:
    """As OpenAI does, speakers whom the client has not named get letters."""
    named = {*transcript.options.get("speaker_names", ()), *dict(reply.voices)}
    letters = (first + second for first in ("", *ascii_uppercase) for second in ascii_uppercase)
    free = (letter for letter in letters if letter not in named)
    speakers = dict.fromkeys(segment.speaker for segment in transcript.segments)
    labels = {speaker: speaker if speaker in named else next(free) for speaker in speakers}
    return [
        {"type": "transcript.text.segment", "id": f"seg_{each.id}", "speaker": labels[each.speaker]}
        | {"start": each.start, "end": each.end, "text": each.text}
        for each in transcript.segments
    ]


def warnings_of(transcript: Transcript) -> list[str]:
    """Those about the recording, and one for the segments that failed a check."""
    doubtful = [segment for segment in transcript.segments if segment.doubtful]
    if not doubtful:
        return transcript.warnings
    first = f"{', '.join(doubtful[0].doubts)} at {doubtful[0].start:.1f} s"
    return [
        *transcript.warnings,
        f"{len(doubtful)} of {len(transcript.segments)} segments are doubtful (first: {first})",
    ]


def _warning_header(warnings: list[str]) -> dict[str, str]:
    """A JSON list, which keeps any text to one line of ASCII."""
    shown: list[str] = []
    for warning in warnings:
        if len(json.dumps([*shown, warning])) > MAX_HEADER:
            shown.append(f"and {len(warnings) - len(shown)} more")
            break
        shown.append(warning)
    return {"X-Warnings": json.dumps(shown)} if shown else {}


def _verbose(segment: Segment) -> dict[str, Any]:
    body = {"seek": round(segment.start * 100)} | {key: getattr(segment, key) for key in _SEGMENT_KEYS}
    ours = {
        "speaker": segment.speaker,
        "doubts": segment.doubts,
        "alternatives": [asdict(each) | {"score": max(each.score, LEAST_LOGPROB)} for each in segment.alternatives],
        "top_logprobs": [[(id, max(logprob, LEAST_LOGPROB)) for id, logprob in step] for step in segment.top_logprobs],
    }
    return body | {key: value for key, value in ours.items() if value}
