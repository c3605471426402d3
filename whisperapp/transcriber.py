"""The public interface: thin layers over one engine."""

import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import fields, replace
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, Self

from .audio.recording import AudioInput
from .declared import checked
from .errors import ModelError, OptionError, WhisperAppError
from .models.backends import DeviceError, choose_device
from .options import Options, Settings
from .scheduling.engine import Engine
from .stream import ProgressCallback, Stream
from .transcript import Segment, Transcript

if TYPE_CHECKING:
    from .live.captions import Live


class Transcriber:
    """A loaded model. Several threads may call it at once, and their windows then share batches."""

    def __init__(
        self,
        model: str | os.PathLike[str] = "auto",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        given = {"precision": precision, "threads": threads, "batch_size": batch_size}
        self._settings = checked(Settings, {"model": str(model), "device": str(device), **given})
        self._engines: dict[str, Engine] = {}
        self._loading, self._is_closed = Lock(), False
        engine = self._engine("transcribe")
        self.model, self.device, self.precision = engine.name, str(engine.device), engine.precision
        self.tokenizer = engine.tokenizer
        self.can_translate = engine.can_translate or self._settings.model == "auto"

    def transcribe(self, audio: AudioInput, progress: ProgressCallback | None = None, **options: Any) -> Transcript:
        """Transcribe a path, a binary file object, bytes, or an array or tensor of samples."""
        with self._start(audio, progress, options, is_watched=False) as stream:
            return stream.transcript()

    def stream(self, audio: AudioInput, progress: ProgressCallback | None = None, **options: Any) -> Stream:
        """Start a transcription, and give its segments as they are ready. Dropping the stream stops the work."""
        return self._start(audio, progress, options, is_watched=True)

    def transcribe_many(
        self,
        audios: Iterable[AudioInput],
        on_error: Literal["raise", "return"] = "raise",
        progress: ProgressCallback | None = None,
        **options: Any,
    ) -> Iterator[Transcript | WhisperAppError]:
        """Transcripts in input order. With `on_error="return"`, a bad input yields its error and the rest go on."""
        if on_error not in ("raise", "return"):
            raise OptionError(f"on_error must be 'raise' or 'return', not {on_error!r}")
        if isinstance(audios, str | bytes | os.PathLike) or hasattr(audios, "read"):
            raise OptionError("transcribe_many takes a list of inputs; for one, use transcribe")
        parsed = Options.parse(**options)
        engine = self._engine(parsed.task)
        jobs = engine.start_many(engine.call(parsed), audios)

        def results(_: Transcriber) -> Iterator[Transcript | WhisperAppError]:
            with closing(jobs):
                for index, job in enumerate(jobs):
                    try:
                        yield Stream(job, engine.name, progress, index).transcript()
                    except WhisperAppError as error:
                        if on_error == "raise" or error is not job.error:
                            raise
                        yield error

        return results(self)  # Held for as long as there are results to come.

    def align(
        self, audio: AudioInput, script: str | list[Segment], progress: ProgressCallback | None = None, **options: Any
    ) -> Transcript:
        """Time a script, or a subtitle file's cues, against a recording."""
        from .alignment.align import align

        return align(self, audio, script, progress=progress, **options)

    def live(self, **options: Any) -> "Live":
        """Captions for audio that is still arriving."""
        from .live.captions import Live

        return Live(self, **options)

    def close(self) -> None:
        """Stop all calls, and free the model."""
        with self._loading:
            self._is_closed = True
            while self._engines:
                self._engines.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(
        self, audio: AudioInput, progress: ProgressCallback | None, options: dict[str, Any], is_watched: bool
    ) -> Stream:
        parsed = Options.parse(**options)
        engine = self._engine(parsed.task)
        call = engine.call(parsed, is_watched)
        stream = Stream(engine.start(call, audio), engine.name, progress)
        # The callback holds this transcriber, which would otherwise close once only its stream is left.
        weakref.finalize(stream, lambda _: engine.queue.cancel(call), self)
        return stream

    def _engine(self, task: str) -> Engine:
        """There is a second engine only when the model was left to us and the first one cannot translate."""
        name = resolve_model(self._settings.model, self._settings.device, task)
        with self._loading:
            if self._is_closed:
                raise ModelError("this transcriber is closed")
            if name not in self._engines:
                self._engines[name] = Engine(replace(self._settings, model=name))
                weakref.finalize(self, self._engines[name].close)  # Also at exit, while threads can still be joined.
            return self._engines[name]


def transcribe(audio: AudioInput, model: str = "auto", **options: Any) -> Transcript:
    """Transcribe with any settings of `Transcriber` and any options. The last model used stays loaded."""
    settings = {each.name: options.pop(each.name) for each in fields(Settings) if each.name in options}
    progress = options.pop("progress", None)
    task = Options.parse(**options).task  # A mistake is reported before a model is loaded.
    with _loading:
        transcriber = _kept(resolve_model(model, settings.get("device", "auto"), task), **settings)
    return transcriber.transcribe(audio, progress, **options)


def resolve_model(model: str, device: str = "auto", task: str = "transcribe") -> str:
    """The model that `auto` stands for; any other name stands for itself."""
    if model != "auto":
        return model
    try:
        on_cuda = choose_device(device).type == "cuda"
    except DeviceError as error:
        raise ModelError(str(error)) from error
    if not on_cuda:
        return "small"
    return "large-v3" if task == "translate" else "turbo"


_loading = Lock()
_kept = lru_cache(maxsize=1)(Transcriber)
