"""Transcribe or align in this process."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from ..errors import AudioError, WhisperAppError
from ..options import Settings
from ..transcript import Progress, Segment
from .plan import Job
from .run import Advance, Result

if TYPE_CHECKING:
    from ..transcriber import Transcriber


def load_model(settings: Settings, options: dict[str, Any]) -> "Transcriber":
    """Importing torch makes a great many objects and no garbage, so the collector is kept from searching them."""
    gc.disable()
    try:
        from ..transcriber import Transcriber, resolve_model

        model = resolve_model(settings.model, settings.device, options.get("task", "transcribe"))
        chosen = asdict(replace(settings, model=model))
        return Transcriber(**{name: value for name, value in chosen.items() if value is not None})
    finally:
        gc.freeze()
        gc.enable()


def transcribe_here(settings: Settings, options: dict[str, Any], jobs: list[Job], advance: Advance) -> Iterator[Result]:
    with load_model(settings, options) as transcriber:
        audios = (job.source.audio for job in jobs)
        results = transcriber.transcribe_many(audios, "return", _telling(advance, jobs), **options)
        yield from zip(jobs, results, strict=True)


def align_here(
    settings: Settings, options: dict[str, Any], script: str | list[Segment], jobs: list[Job], advance: Advance
) -> Iterator[Result]:
    (job,) = jobs
    with load_model(settings, options) as transcriber:
        try:
            aligned = transcriber.align(job.source.audio, script, _telling(advance, jobs), **options)
            if all(segment.doubtful for segment in aligned.segments):  # A file would only look like a result.
                raise AudioError(f"none of the text was heard: is it that of {job.source.name}, untranslated?")
            yield job, aligned
        except WhisperAppError as error:
            yield job, error


def _telling(advance: Advance, jobs: list[Job]) -> Callable[[Progress], None]:
    return lambda progress: advance(jobs[progress.index], progress.done / progress.total if progress.total else 0.0)
