"""`/transcribe`, the endpoint for gradio_client."""

from typing import Any

import anyio
import gradio as gr
from anyio import to_thread

from ...errors import OptionError
from ...option_text import from_text
from ...options import Options
from ...subtitles.formats import FORMATS
from ...subtitles.style import Style
from ...transcript import Transcript
from ..refusals import Refusal
from ..service import Service
from .cache import Cache
from .controls import ALWAYS_ON
from .file_names import name_of, plan_stems

POLL_SECONDS = 0.25


def add_endpoint(service: Service, cache: Cache) -> None:
    async def transcribe(
        file: Any,
        model: str = "auto",
        language: str = "",
        task: str = "transcribe",
        formats: list[str] | None = None,
        options: dict[str, Any] | None = None,
        style: dict[str, Any] | None = None,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> tuple[str, list[dict[str, Any]], list[str]]:
        """Transcribe an audio or video file, and give its text, its segments and a file for each format."""
        try:
            if not (isinstance(file, dict) and all(isinstance(each or {}, dict) for each in (options, style))):
                raise OptionError("give a file, with handle_file, and options and style as dictionaries")
            path, name = cache.upload(file)
            try:
                if unknown := [each for each in formats or () if each not in FORMATS]:
                    raise OptionError(f"unknown format {unknown[0]!r:.40}: choose from {', '.join(FORMATS)}")
                Style.parse(**style or {})
                given = ALWAYS_ON | from_text(Options, {"language": language or "", "task": task}) | (options or {})
                job = await to_thread.run_sync(service.jobs.create, path, name, model, given)
            finally:
                path.unlink(missing_ok=True)
            transcript = await _result(service, job.id, progress)
            files = await to_thread.run_sync(_write, cache, transcript, name, formats or [], style or {})
        except Exception as error:
            raise gr.Error(Refusal.logged(error).detail, print_exception=False) from None
        return transcript.text, transcript.to_dict()["segments"], files

    with gr.Column(visible=False):
        texts = [
            gr.Textbox(value, label=name)
            for name, value in [("model", "auto"), ("language", ""), ("task", "transcribe")]
        ]
        formats = gr.CheckboxGroup(list(FORMATS), value=["srt", "vtt"], label="formats")
        inputs = [gr.File(label="file"), *texts, formats, gr.JSON({}, label="options"), gr.JSON({}, label="style")]
        outputs = [gr.Textbox(label="text"), gr.JSON(label="segments"), gr.File(label="files", file_count="multiple")]
        button: Any = gr.Button()
    button.click(transcribe, inputs, outputs, api_name="transcribe", preprocess=False, concurrency_limit=None)


async def _result(service: Service, id: str, progress: gr.Progress) -> Transcript:
    """The job is deleted however the call ends, as nobody else has its id."""
    try:
        job = service.jobs.get(id)
        while not job.has_ended:
            if service.queue.is_draining:
                raise Refusal.shutting_down()
            progress(job.done / job.total if job.total else 0, "Transcribing")
            job = await to_thread.run_sync(service.jobs.wait, job, None, POLL_SECONDS)
        if job.status != "done":
            raise Refusal(400, job.error or "the job was cancelled")
        return await to_thread.run_sync(service.jobs.transcript, id)
    finally:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(service.jobs.delete, id)


def _write(cache: Cache, transcript: Transcript, name: str, formats: list[str], style: dict[str, Any]) -> list[str]:
    folder, (stem,) = cache.new_folder(), plan_stems([name_of(name, transcript)])
    paths = [folder / f"{stem}.{format}" for format in dict.fromkeys(formats)]
    for path in paths:
        transcript.save(path, **style)
    return list(map(str, paths))
