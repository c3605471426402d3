"""OpenAI's audio API, as its official client expects it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, fields
from typing import Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import FormData

from ..declared import checked
from ..errors import OptionError
from ..options import Options
from ..text.languages import LANGUAGES
from ..transcript import Transcript
from .catalogue import OPENAI_NAME
from .jobs import Admitted, Job, event_stream

router = APIRouter()

_OUR_NAMES = {"prompt": "initial_prompt", "keywords": "hotwords", "languages": "language"}
_SEGMENT_KEYS = "id start end text tokens temperature avg_logprob compression_ratio no_speech_prob".split()


@dataclass(frozen=True)
class Reply:
    """The fields of a request that are not transcription options."""

    model: str = OPENAI_NAME
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    timestamp_granularities: tuple[Literal["word", "segment"], ...] = ()
    stream: bool = False
    chunking_strategy: Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        if "word" in self.timestamp_granularities and self.response_format != "verbose_json":
            raise OptionError("timestamp_granularities needs response_format verbose_json")
        if self.stream and self.response_format not in ("json", "text"):
            raise OptionError("stream needs response_format json or text")


@router.get("/health")
@router.get("/v1/health")
async def health(request: Request) -> dict[str, Any]:
    service = request.app.state.service
    return {"status": "ok", "jobs": service.jobs, "models_loaded": len(service.pool)}


@router.get("/v1/models")
async def list_models(request: Request) -> dict[str, Any]:
    names = [OPENAI_NAME, *request.app.state.service.catalogue.sources]
    return {"object": "list", "data": [_describe(name) for name in names]}


@router.get("/v1/models/{name:path}")
async def retrieve_model(request: Request, name: str) -> dict[str, Any]:
    request.app.state.service.catalogue.choose(name, "transcribe")
    return _describe(name)


@router.post("/v1/audio/transcriptions")
async def transcriptions(job: Admitted) -> Response:
    return await _answer(job, "transcribe")


@router.post("/v1/audio/translations")
async def translations(job: Admitted) -> Response:
    return await _answer(job, "translate")


async def _answer(job: Job, task: str) -> Response:
    form, upload = await job.form()
    reply, options = _read_fields(form, task)
    await job.start(upload, reply.model, options)
    if reply.stream:
        return event_stream(_text_events(job))
    return await to_thread.run_sync(_render, await job.transcript(), reply, task)


def _read_fields(form: FormData, task: str) -> tuple[Reply, dict[str, Any]]:
    """OpenAI's fields, and beside them any of our options by its own name. An empty field is an unset one."""
    given: dict[str, Any] = {}
    for key in form.keys() - {"file"}:
        name = key.removesuffix("[]")
        if values := [value for value in form.getlist(key) if value != ""]:
            is_list = name != key or len(values) > 1 or name == "timestamp_granularities"
            given[_OUR_NAMES.get(name, name)] = values if is_list else values[0]
    reply = checked(Reply, {each.name: given.pop(each.name) for each in fields(Reply) if each.name in given})
    if given.setdefault("task", task) != task:
        raise OptionError(f"this endpoint's task is {task}")
    if reply.response_format in ("srt", "vtt") or "word" in reply.timestamp_granularities:
        given["word_timestamps"] = True
    # To OpenAI, temperature 0 means: start at 0, and retry higher where the checks fail.
    if Options.parse(temperature=given.get("temperature")).temperature == (0,):
        del given["temperature"]
    return reply, given


async def _text_events(job: Job) -> AsyncIterator[dict[str, Any] | None]:
    """The deltas join to the final text."""
    text = ""
    async for segments in job.updates():
        if not segments:
            yield None
        for segment in segments:
            if delta := (segment.text if text else segment.text.lstrip()).rstrip():
                text += delta
                yield {"type": "transcript.text.delta", "delta": delta}
    await job.transcript()
    yield {"type": "transcript.text.done", "text": text}


def _render(transcript: Transcript, reply: Reply, task: str) -> Response:
    usage = {"type": "duration", "seconds": transcript.duration}
    match reply.response_format:
        case "json":
            return JSONResponse({"text": transcript.text, "usage": usage})
        case "verbose_json":
            return JSONResponse(_verbose(transcript, reply, task) | {"usage": usage})
        case "text":
            return PlainTextResponse(transcript.text + "\n")
        case subtitles:
            return PlainTextResponse(transcript.render(subtitles))


def _verbose(transcript: Transcript, reply: Reply, task: str) -> dict[str, Any]:
    language = LANGUAGES.get("en" if task == "translate" else transcript.language or "", "unknown")
    body = {"task": task, "language": language.lower(), "duration": transcript.duration, "text": transcript.text}
    body["segments"] = [
        {"seek": round(segment.start * 100)} | {key: getattr(segment, key) for key in _SEGMENT_KEYS}
        for segment in transcript.segments
    ]
    if "word" in reply.timestamp_granularities:
        words = (word for segment in transcript.segments for word in segment.words)
        body["words"] = [vars(word) | {"word": word.word.strip()} for word in words]
    return body


def _describe(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "whisperapp"}
