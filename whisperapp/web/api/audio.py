"""OpenAI's audio routes. They store nothing: the result goes only to the connection that asked."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Response

from ...transcript import Transcript
from ..direct import Admitted, DirectRequest, event_stream
from .fields import Reply, read_fields
from .replies import body_of, diarized_segments, logprobs_of, respond

router = APIRouter(prefix="/v1/audio")


@router.post("/transcriptions")
async def transcriptions(work: Admitted) -> Response:
    return await _answer(work, "transcribe")


@router.post("/translations")
async def translations(work: Admitted) -> Response:
    return await _answer(work, "translate")


async def _answer(work: DirectRequest, task: str) -> Response:
    form, upload = await work.form()
    reply, options = read_fields(((key, str(value)) for key, value in form.multi_items()), task)
    await work.start(upload.file, reply.model, options)
    if reply.stream:
        return event_stream(_events(work, reply))
    response = await to_thread.run_sync(respond, await _transcript(work, reply), reply, work.loaded.tokenizer)
    await work.finish()
    return response


async def _transcript(work: DirectRequest, reply: Reply) -> Transcript:
    transcript = await work.transcript()
    if not reply.voices:
        return transcript
    work.upload.file.seek(0)
    name = partial(
        work.loaded.name_speakers, transcript, work.upload.file, dict(reply.voices), **work.options.changed()
    )
    return await to_thread.run_sync(name)


async def _events(work: DirectRequest, reply: Reply) -> AsyncIterator[dict[str, Any] | None]:
    """The deltas join to the final text. Cues and speakers are only known at the end, so they come last."""
    text, tokenizer, is_subtitles = "", work.loaded.tokenizer, reply.response_format in ("srt", "vtt")
    async with work.held:  # So that an error, which becomes an event, is still reported as a failure.
        async for segments in work.updates():
            if not segments or is_subtitles:
                yield None
                continue
            for segment in segments:
                if delta := (segment.text if text else segment.text.lstrip()).rstrip():
                    text += delta
                    scores = {"logprobs": logprobs_of([segment], tokenizer)} if reply.include else {}
                    yield {"type": "transcript.text.delta", "delta": delta, **scores}
        transcript = await _transcript(work, reply)
    if is_subtitles:
        text = await to_thread.run_sync(transcript.render, reply.response_format)
        yield {"type": "transcript.text.delta", "delta": text}
    if reply.response_format == "diarized_json":
        for event in diarized_segments(transcript, reply):
            yield event
    body = await to_thread.run_sync(body_of, transcript, reply, tokenizer)
    del body["usage"]  # This event's usage can only count tokens.
    yield body | {"type": "transcript.text.done", "text": text}
