"""The routes that the page's panels call. They keep nothing once a request, or a live session, has ended."""

import json
import secrets
import wave
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, field, replace
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import anyio
import numpy as np
from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

from ..audio import RATE
from ..audio.recording import open_audio
from ..options import Options
from ..subtitles.style import Style
from ..timing.edit import retime
from ..transcript import Segment, Transcript
from .archive import zip_transcripts
from .controls import read_controls
from .jobs import Admitted, event_stream
from .refusals import Refusal

if TYPE_CHECKING:
    from ..live.captions import Live

router = APIRouter(prefix="/page")

MAX_LIVE_BLOCK_SECONDS = 60


@dataclass(frozen=True)
class Edit:
    basis: Segment  # As it was before the edit, with the word times to keep where the words remain.
    text: str
    start: float
    end: float

    def applied(self) -> Segment:
        """Cues follow words, so a time that was typed must reach the word at that edge to show in the subtitles."""
        segment = retime(self.basis, self.text, self.start, self.end)
        if segment.words and self.start != self.basis.start:
            segment.words[0].start = self.start
        if segment.words and self.end != self.basis.end:
            segment.words[-1].end = self.end
        return segment


class Rendering(BaseModel):
    transcripts: list[tuple[str, dict[str, Any]]]  # With their recordings' file names.
    formats: list[str]
    style: dict[str, Any]


@dataclass
class Session:
    live: "Live"
    turn: anyio.Lock = field(default_factory=anyio.Lock)


@router.post("/audio/transcribe")
async def transcribe(job: Admitted) -> Response:
    form, upload = await job.form()
    model, options = _read_options(str(form.get("options", "{}")))
    options["word_timestamps"] = True

    async def events() -> AsyncIterator[dict[str, Any]]:
        yield {}  # The upload has arrived; loading the model may take a while.
        await job.start(upload, model, options)
        async for segments in job.updates():
            progress = job.stream.progress
            event = {"progress": asdict(progress)}
            if segments:  # Only then is the language known.
                duration = progress.total or progress.done
                part = Transcript(
                    segments, job.stream.language, duration, model=job.model, options=job.options.changed()
                )
                event["transcript"] = part.to_dict()
            yield event
        # The page has the segments, and may have edited them.
        yield {"finished": True, "transcript": replace(await job.transcript(), segments=[]).to_dict()}

    return event_stream(events())


@router.post("/audio/playable")
async def playable(job: Admitted, track: int | None = None) -> Response:
    """The sound of a file that the browser cannot play."""
    _, upload = await job.form()
    output = job.held.enter_context(TemporaryFile())  # noqa: SIM115
    with open_audio(upload.file, track=track) as recording, wave.open(output, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        blocks = recording.blocks()
        while (block := await to_thread.run_sync(next, blocks, None)) is not None:
            await job.check_wanted()
            writer.writeframes((block[0].clip(-1, 1) * 32767).astype("<i2").tobytes())
    output.seek(0)
    return StreamingResponse(iter(lambda: output.read(2**20), b""), media_type="audio/wav")


@router.post("/open")
async def open_saved(request: Request) -> Response:
    """A saved transcript of any version, in today's form."""
    saved = await request.body()
    return await to_thread.run_sync(lambda: JSONResponse(Transcript.from_dict(_read_json(saved)).to_dict()))


@router.post("/retime")
def retime_edits(edits: list[Edit]) -> Response:
    return JSONResponse(_as_stored([edit.applied() for edit in edits]))


@router.post("/render")
def render(asked: Rendering) -> Response:
    if len(asked.transcripts) != 1 or len(asked.formats) != 1:
        raise Refusal(400, "give one transcript and one format")
    transcript = Transcript.from_dict(asked.transcripts[0][1])
    return Response(transcript.render(asked.formats[0], **read_controls(Style, asked.style)), media_type="text/plain")


@router.post("/zip")
def render_zip(asked: Rendering) -> Response:
    transcripts = [(name, Transcript.from_dict(data)) for name, data in asked.transcripts]
    archive = zip_transcripts(transcripts, asked.formats, read_controls(Style, asked.style))
    return Response(archive, media_type="application/zip")


@router.post("/live")
async def open_live(job: Admitted) -> Response:
    """A session lasts as long as this response, so one whose page has gone is never left behind."""
    model, options = _read_options(await job.request.body())
    sessions, token = job.request.app.state.live_sessions, secrets.token_urlsafe()

    async def events() -> AsyncIterator[dict[str, Any] | None]:
        transcriber = await job.transcriber(model, options)
        live = await to_thread.run_sync(lambda: transcriber.live(**options))
        job.held.callback(live.close)
        sessions[token] = Session(live)
        job.held.callback(sessions.pop, token)
        empty = Transcript([], None, 0.0, model=job.model, options=job.options.changed())
        yield {"token": token, "transcript": empty.to_dict()}
        while True:
            await anyio.sleep(1)
            await job.check_wanted()
            yield None

    return event_stream(events())


@router.post("/live/{token}")
async def feed_live(request: Request, token: str, rate: int, last: bool = False) -> Response:
    """The body is the next block of 16-bit samples."""
    if not (session := request.app.state.live_sessions.get(token)):
        raise Refusal(404, "the live session has ended")
    block = await request.body()
    if not 8_000 <= rate <= 384_000 or len(block) % 2 or len(block) > 2 * rate * MAX_LIVE_BLOCK_SECONDS:
        raise Refusal(400, f"a block is up to {MAX_LIVE_BLOCK_SECONDS} s of 16-bit samples at 8 to 384 kHz")
    async with session.turn:
        captions = await to_thread.run_sync(session.live.feed, np.frombuffer(block, "<i2") / np.float32(32768), rate)
        settled = list(captions.settled)
        if last:
            captions = await to_thread.run_sync(session.live.finish)
            settled += captions.settled
    return JSONResponse({"settled": _as_stored(settled), "tentative": captions.tentative})


def _as_stored(segments: list[Segment]) -> Any:
    return Transcript(segments, None, 0.0).to_dict()["segments"]


def _read_options(text: str | bytes) -> tuple[str, dict[str, Any]]:
    values = _read_json(text)
    return str(values.pop("model", "auto")), read_controls(Options, values)


def _read_json(text: str | bytes) -> dict[str, Any]:
    try:
        if isinstance(data := json.loads(text), dict):
            return data
    except (ValueError, RecursionError):
        pass
    raise Refusal(400, "this is not a JSON object, as a saved transcript is")
