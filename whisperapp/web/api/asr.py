"""The two routes of whisper-asr-webservice, which Bazarr and other clients call."""

import os
from typing import IO, Any

import numpy as np
from anyio import to_thread
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError

from ...audio.recording import AudioInput
from ...errors import AudioError, OptionError
from ...options import MAX_SPEAKERS
from ...subtitles.formats import FORMATS
from ...text.languages import LANGUAGES
from ..direct import Admitted, DirectRequest
from .fields import read_options
from .replies import file_response

router = APIRouter()

_SWITCH = TypeAdapter(bool)

Texts = dict[str, list[str]]


@router.post("/asr")
async def asr(work: Admitted) -> Response:
    audio, texts = await _read(work)
    model, format = _take(texts, "model", "auto"), _take(texts, "output", "txt")
    if format not in FORMATS:
        raise OptionError(f"unknown output {format!r:.40}: choose from {', '.join(FORMATS)}")
    options = _options(texts)
    if format not in ("txt", "json"):
        options["word_timestamps"] = True  # Cues are cut from words. Clients send false by habit, meaning no karaoke.
    await work.start(audio, model, options)
    transcript = await work.transcript()
    await work.finish()
    return await to_thread.run_sync(file_response, transcript, format, "recording")


@router.post("/detect-language")
async def detect_language(work: Admitted) -> Response:
    audio, texts = await _read(work)
    model, options = _take(texts, "model", "auto"), read_options(texts)
    transcriber = await work.transcriber(model, options)
    probabilities = await to_thread.run_sync(lambda: transcriber.detect_language(audio, **options))
    work.report.outcome = "done"
    await work.finish()
    code, confidence = next(iter(probabilities.items()), ("und", 0.0))  # ISO's code for an undetermined language.
    name = LANGUAGES.get(code, "unknown").lower()
    return JSONResponse({"detected_language": name, "language_code": code, "confidence": confidence})


async def _read(work: DirectRequest) -> tuple[AudioInput, Texts]:
    form, upload = await work.form("audio_file")
    texts: Texts = {}
    for name, text in [*work.request.query_params.multi_items(), *form.multi_items()]:
        if text != "" and name not in ("audio_file", "video_file"):  # The latter is only Bazarr's label.
            texts.setdefault(name, []).append(str(text))
    return upload.file if _take_switch(texts, "encode", True) else _samples(upload.file), texts


def _samples(file: IO[bytes]) -> AudioInput:
    """16-bit mono at 16 kHz, with no header. Some clients send WAV all the same, and its header knows better."""
    start, size = file.read(12), file.seek(0, os.SEEK_END)
    file.seek(0)
    if start[:4] == b"RIFF" and start[8:] == b"WAVE":
        return file
    if size < 2:
        raise AudioError("the upload is empty")
    return np.memmap(file, "<i2", "r", shape=size // 2)


def _options(texts: Texts) -> dict[str, Any]:
    # The voice detector drops no sound here, so it is what clients mean by either value.
    _take_switch(texts, "vad_filter", False)
    least, most = _take(texts, "min_speakers", ""), _take(texts, "max_speakers", "")
    if _take_switch(texts, "diarize", False):
        texts.setdefault("speakers", [f"{least or 1}-{most or MAX_SPEAKERS}"])
    elif least or most:
        raise OptionError("min_speakers and max_speakers need diarize=true")
    return read_options(texts)


def _take(texts: Texts, name: str, default: str) -> str:
    return texts.pop(name, [default])[-1]


def _take_switch(texts: Texts, name: str, default: bool) -> bool:
    try:
        return _SWITCH.validate_python(_take(texts, name, str(default)))
    except ValidationError:
        raise OptionError(f"{name} must be true or false") from None
