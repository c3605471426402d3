"""The public interface: thin layers over one engine."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import fields, replace
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, Self

from .audio.recording import AudioInput, Recording
from .declared import checked
from .engine.engine import Engine
from .errors import ModelError, OptionError, WhisperAppError
from .hints import options_by_name
from .live.captions import Live
from .models.backends import DeviceError, choose_device
from .options import Options, Settings
from .pipeline.call import Call
from .pipeline.detection import detect_language
from .pipeline.many import run_many
from .pipeline.pipeline import Pipeline
from .pipeline.reader import open_recording
from .pipeline.request import Request, can_translate
from .pipeline.results import Results
from .pipeline.warm_up import usual_search
from .stream import ProgressCallback, Stream
from .text.languages import find_language
from .threads import in_thread
from .transcript import Segment, Transcript

if TYPE_CHECKING:
    from .speakers.model import SpeakerModel

_FOR_DETECTION = {"language", "start", "end", "track", "sample_rate", "vad", "fold_padding", "no_speech_threshold"}


class Transcriber:
    """A loaded model. Several threads may call it at once, and their windows then share batches."""

    def __init__(
        self,
        model: str | os.PathLike[str] = "auto",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        batch_size: int | None = None,
        speaker_model: str | os.PathLike[str] | None = None,
        revision: str | None = None,
        **unknown: Any,
    ) -> None:
        given = {"precision": precision, "threads": threads, "batch_size": batch_size, "revision": revision}
        names = {"model": str(model), "device": str(device), "speaker_model": speaker_model and str(speaker_model)}
        self._settings = checked(Settings, {**names, **given, **unknown})
        self._engines: dict[str, Engine] = {}
        self._calls: weakref.WeakSet[Call] = weakref.WeakSet()
        self._speaker_model: SpeakerModel | None = None
        self._lock, self._process, self._is_closed = Lock(), os.getpid(), False
        self._loading = Lock()  # Held for as long as a download takes, so calls that need none must not take it.
        engine = self._engine("transcribe")
        self.model, self.device, self.precision = engine.name, str(engine.device), engine.precision
        self.tokenizer = engine.tokenizer
        self.can_translate = can_translate(engine.checkpoint, engine.tokenizer) or self._settings.model == "auto"

    @options_by_name
    def transcribe(self, audio: AudioInput, progress: ProgressCallback | None = None, **options: Any) -> Transcript:
        """Transcribe a path, a binary file object, bytes, or an array or tensor of samples."""
        with self._start(audio, progress, options, is_watched=False) as stream:
            return stream.transcript()

    @options_by_name
    def stream(self, audio: AudioInput, progress: ProgressCallback | None = None, **options: Any) -> Stream:
        """Start a transcription, and give its segments as they are ready. Dropping the stream stops the work."""
        return self._start(audio, progress, options, is_watched=True)

    @options_by_name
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
        is_one = isinstance(audios, str | bytes | os.PathLike) or hasattr(audios, "read")
        if is_one or not (isinstance(audios, Iterable) or hasattr(audios, "__getitem__")):
            raise OptionError("transcribe_many takes a list of inputs; for one, use transcribe")
        _check_progress(progress)
        engine, request = self._prepare(Options.parse(**options))

        def transcripts() -> Iterator[Transcript | WhisperAppError]:
            call = self._call(engine, request)
            with closing(run_many(call, audios)) as started:
                for index, results in enumerate(started):
                    try:
                        yield Stream(call, results, progress, index).transcript()
                    except WhisperAppError as error:
                        if on_error == "raise" or error is not results.error or self._is_closed:
                            raise
                        yield error

        return transcripts()

    @options_by_name
    def detect_language(self, audio: AudioInput, **options: Any) -> dict[str, float]:
        """The probability of each language, likeliest first. It is empty for a recording without speech."""
        parsed = Options.parse(**options)
        for name in parsed.changed().keys() - _FOR_DETECTION | ({"processors"} if parsed.processors else set()):
            raise OptionError(f"{name} has no effect on detecting the language")
        engine, request = self._prepare(parsed)
        recording, detected = _open(audio, parsed), Future[dict[str, float]]()
        call = self._call(engine, request)

        async def detect() -> None:
            detected.set_result(await detect_language(call, lambda: recording))

        call.start(detect, lambda error: None if detected.done() else detected.set_exception(error))
        try:
            return detected.result()
        finally:
            call.cancel()

    @options_by_name
    def label_speakers(self, transcript: Transcript, audio: AudioInput, **options: Any) -> Transcript:
        """A copy of a recording's transcript with its speakers, by default as many as are found."""
        from .speakers.label import label_speakers

        parsed = Options.parse(**options)
        model, parsed = self._speakers(self._engine("transcribe")), replace(parsed, speakers=parsed.speakers or "auto")
        return in_thread(label_speakers, transcript, audio, model, parsed, self.tokenizer.decode).result()

    @options_by_name
    def name_speakers(
        self, transcript: Transcript, audio: AudioInput, voices: Mapping[str, AudioInput], **options: Any
    ) -> Transcript:
        """A copy of a labelled transcript in which each speaker whose voice matches a sample has that sample's name."""
        from .speakers.known import name_known

        model = self._speakers(self._engine("transcribe"))
        return in_thread(name_known, transcript, audio, model, voices, Options.parse(**options)).result()

    @options_by_name
    def align(
        self, audio: AudioInput, script: str | list[Segment], progress: ProgressCallback | None = None, **options: Any
    ) -> Transcript:
        """Time a script, or a subtitle file's cues, against a recording."""
        from .alignment.align import align

        return align(self.transcribe, audio, script, progress, self._settings.threads, **options)

    @options_by_name
    def live(self, **options: Any) -> Live:
        """Captions for audio that is still arriving."""
        return Live(self, **options)

    def close(self) -> None:
        """Stop all calls, and free the model."""
        if os.getpid() != self._process:
            return
        with self._loading, self._lock:
            self._is_closed, self._speaker_model = True, None
            for call in self._calls:
                call.cancel()
            while self._engines:
                self._engines.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(
        self, audio: AudioInput, progress: ProgressCallback | None, options: dict[str, Any], is_watched: bool
    ) -> Stream:
        _check_progress(progress)
        engine, request = self._prepare(Options.parse(**options))
        recording = _open(audio, request.options)
        results = Results(recording, language=request.languages[0] if len(request.languages) == 1 else None)
        call = self._call(engine, request)
        call.start(lambda: Pipeline(call, results, is_watched=is_watched).run(lambda: recording), results.fail)
        stream = Stream(call, results, progress)
        # The callback holds this transcriber, which would otherwise stop once only its stream is left.
        weakref.finalize(stream, lambda _: call.cancel(), self)
        return stream

    def _prepare(self, options: Options) -> tuple[Engine, Request]:
        """Load what the options need, and check them against the model."""
        engine = self._engine(options.task)
        request = in_thread(Request.prepare, options, engine.tokenizer, engine.checkpoint, engine.device).result()
        return engine, replace(request, speaker_model=self._speakers(engine)) if options.speakers else request

    def _call(self, engine: Engine, request: Request) -> Call:
        self._check_open()
        with self._lock:
            self._calls.add(call := Call(engine, request))
        if self._is_closed:
            call.cancel()
        return call

    def _engine(self, task: str) -> Engine:
        """There is a second engine only when the model was left to us and the first one cannot translate."""
        self._check_open()
        name = resolve_model(self._settings.model, self._settings.device, task)
        if engine := self._engines.get(name):
            return engine
        with self._loading:
            self._check_open()
            if name not in self._engines:
                self._engines[name] = Engine(replace(self._settings, model=name), usual_search)
                weakref.finalize(self, self._engines[name].stop)
            return self._engines[name]

    def _speakers(self, engine: Engine) -> SpeakerModel:
        from .speakers.model import SpeakerModel

        with self._loading:
            self._check_open()
            if self._speaker_model is None:
                self._speaker_model = SpeakerModel(self._settings.speaker_model, self.device, engine.cores)
            return self._speaker_model

    def _check_open(self) -> None:
        if os.getpid() != self._process:
            raise ModelError("this transcriber was loaded before a fork: make a new one in the child process")
        if self._is_closed:
            raise ModelError("this transcriber is closed")


@options_by_name
def transcribe(audio: AudioInput, model: str = "auto", **options: Any) -> Transcript:
    """Transcribe with any settings of `Transcriber` and any options. The last model used stays loaded."""
    if isinstance(model, str) and find_language(model) and not os.path.exists(model):
        raise OptionError(f"{model!r} is a language, not a model: give options by name, as in language={model!r}")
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


def _open(audio: AudioInput, options: Options) -> Recording:
    """Before the pipeline starts, so that a bad recording raises at once."""
    return in_thread(open_recording, audio, options).result()


def _check_progress(progress: object) -> None:
    if progress is not None and not callable(progress):
        raise OptionError(
            f"progress must be a function, not {progress!r:.40}; give options by name, as in language='en'"
        )


def _forget_kept() -> None:
    """A forked child loads a model of its own."""
    global _loading
    _loading = Lock()
    _kept.cache_clear()


_loading = Lock()
_kept = lru_cache(maxsize=1)(Transcriber)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_kept)
