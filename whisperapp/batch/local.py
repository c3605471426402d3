"""Transcribe or align in this process."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from ..errors import AudioError, OptionError
from ..options import Settings
from ..subtitles.reading import Script
from ..transcript import Progress, Transcript
from .items import WorkItem
from .run import Advance, Result

if TYPE_CHECKING:
    from ..transcriber import Transcriber


def load_model(settings: Settings, task: str) -> Transcriber:
    """Importing torch makes a great many objects and no garbage, so the collector is kept from searching them."""
    gc.disable()
    try:
        from ..transcriber import Transcriber, resolve_model

        return Transcriber(**asdict(replace(settings, model=resolve_model(settings.model, settings.device, task))))
    finally:
        gc.freeze()
        gc.enable()


class LazyModel:
    """A transcriber that loads when it is first needed, and then stays."""

    def __init__(self, settings: Settings, task: str) -> None:
        self.settings, self._task = settings, task
        self._transcriber: Transcriber | None = None

    def get(self) -> Transcriber:
        self._transcriber = self._transcriber or load_model(self.settings, self._task)
        return self._transcriber

    def transcribe(self, audio: Any, **options: Any) -> Transcript:
        return self.get().transcribe(audio, **options)

    def close(self) -> None:
        if self._transcriber:
            self._transcriber.close()


def transcribe_here(
    model: LazyModel, options: dict[str, Any], items: list[WorkItem], advance: Advance
) -> Iterator[Result]:
    audios = (item.input.audio for item in items)
    results = model.get().transcribe_many(audios, "return", _progress(advance, items), **options)
    yield from zip(items, results, strict=True)


def align_here(
    model: LazyModel, options: dict[str, Any], for_cues: dict[str, Any], items: list[WorkItem], advance: Advance
) -> Iterator[Result]:
    """`for_cues` are the options for a subtitle file, and `options` those for any other script."""
    from ..alignment.align import align, check_options

    for item in items:
        assert item.script
        script, chosen = item.script, for_cues if item.script.is_subtitles else options
        check_options(**chosen)  # A wrong option ends the run; a bad file fails alone.
        try:
            content, progress = script.content(), _progress(advance, [item])
            aligned = align(model.transcribe, item.input.audio, content, progress, model.settings.threads, **chosen)
            if all(segment.doubtful for segment in aligned.segments):  # Nothing was placed, so write no file.
                raise AudioError(f"{script.name} does not fit {item.input.name}: {aligned.warnings[-1]}")
        except AudioError as error:
            yield item, error
        except OptionError as error:
            yield item, AudioError(f"cannot align {script.name} with {item.input.name}: {error}")
        else:
            yield item, _labelled_like(script, aligned)


def _labelled_like(script: Script, aligned: Transcript) -> Transcript:
    """A file whose cues know their speakers without naming them gets no names when it is converted."""
    if script.format in ("vtt", "ass", "ttml") and (own := script.transcript()).speakers:
        return replace(aligned, labelled=own.labelled)
    return aligned


def _progress(advance: Advance, items: list[WorkItem]) -> Callable[[Progress], None]:
    return lambda progress: advance(items[progress.index], progress.done / progress.total if progress.total else 0.0)
