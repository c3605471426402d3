"""Each engine as a function from files to their texts. An engine's libraries are imported only when it is loaded."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import peers
from .corpus import RATE, read_samples

CPU_BATCH = 16
GPU_BATCH = 32


@dataclass(frozen=True)
class Job:
    """An engine, and the work as every engine in a comparison gets it."""

    engine: str
    model: str
    threads: int
    device: str = "cpu"
    beam_size: int = 1
    word_timestamps: bool = False
    detect: bool = False  # Withhold the language.
    many: bool = False  # Hand ours all the files at once.
    extra: dict[str, Any] = field(default_factory=dict)  # The engine's own settings and options.


@dataclass(frozen=True)
class Heard:
    text: str
    language: str | None


Transcribe = Callable[[list[Path], str | None], Iterator[Heard]]


@dataclass(frozen=True)
class Engine:
    load: Callable[[Job], Transcribe]
    package: str
    convert: Callable[[str], Path] = peers.hub_folder  # Fetches or converts a model, ahead of any timing.

    @property
    def is_peer(self) -> bool:
        return self.package != "whisperapp"


def ours(job: Job) -> Transcribe:
    from whisperapp import Transcriber

    options = {"beam_size": job.beam_size, "word_timestamps": job.word_timestamps} | job.extra
    settings = {name: options.pop(name) for name in ("precision", "batch_size") if name in options}
    transcriber = Transcriber(job.model, device=job.device, threads=job.threads, **settings)

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        given = {"language": language} | options
        one_by_one = (transcriber.transcribe(path, **given) for path in paths)
        for transcript in transcriber.transcribe_many(paths, **given) if job.many else one_by_one:
            yield Heard(transcript.text, transcript.language)

    return transcribe


def ours_cli(job: Job) -> Transcribe:
    """One whole process for all the files, to shaped SRT, which takes word times."""
    import pysubs2

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        given = {name: getattr(job, name) for name in ("model", "device", "threads", "beam_size")}
        given |= {"language": language} | job.extra
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value is not None]
        with TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "whisperapp", *map(str, paths), "-f", "srt", "-o", folder, *flags]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise RuntimeError(f"whisperapp failed: {done.stderr}")
            for path in paths:
                cues = pysubs2.load(str(Path(folder, f"{path.stem}.srt")), format_="srt")
                yield Heard(" ".join(cue.plaintext for cue in cues), language)

    return transcribe


def faster_whisper_batched(job: Job) -> Transcribe:
    from faster_whisper import BatchedInferencePipeline

    pipeline = BatchedInferencePipeline(peers.faster_whisper_model(job.model, job.threads, job.device))
    return _faster_whisper(pipeline, job, batch_size=_batch_size(job), without_timestamps=True)


def faster_whisper_sequential(job: Job) -> Transcribe:
    return _faster_whisper(peers.faster_whisper_model(job.model, job.threads, job.device), job)


def _faster_whisper(model: Any, job: Job, **mode: Any) -> Transcribe:
    import ctranslate2

    ctranslate2.set_random_seed(0)
    search = {"beam_size": job.beam_size, "best_of": 1, "word_timestamps": job.word_timestamps, "vad_filter": True}

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        for path in paths:
            segments, info = model.transcribe(str(path), language=language, **search | mode | job.extra)
            yield Heard("".join(segment.text for segment in segments), info.language)

    return transcribe


def whisper_cpp(job: Job) -> Transcribe:
    import _pywhispercpp as bindings
    from pywhispercpp.model import Model

    model: Any = Model(  # Its stubs hide the context, which alone knows the detected language.
        str(peers.ggml_file(job.model)),
        params_sampling_strategy=int(job.beam_size > 1),
        redirect_whispercpp_logs_to=None,
        n_threads=job.threads,
        print_progress=False,
        token_timestamps=job.word_timestamps,
        greedy={"best_of": 1},
        beam_search={"beam_size": job.beam_size, "patience": -1.0},
        **job.extra,
    )

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        for path in paths:
            segments = model.transcribe(read_samples(path), language=language or "")
            spoken = bindings.whisper_lang_str(bindings.whisper_full_lang_id(model._ctx))
            yield Heard(" ".join(segment.text for segment in segments), spoken)

    return transcribe


def openai_whisper(job: Job) -> Transcribe:
    import whisper

    model = whisper.load_model(str(peers.openai_file(job.model)), job.device)
    if heads := whisper._ALIGNMENT_HEADS.get(job.model):
        model.set_alignment_heads(heads)
    beams = job.beam_size if job.beam_size > 1 else None
    options = {"beam_size": beams, "word_timestamps": job.word_timestamps, "fp16": job.device != "cpu"} | job.extra

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        for path in paths:
            result = model.transcribe(read_samples(path), language=language, **options)
            yield Heard(result["text"], result["language"])

    return transcribe


def transformers_chunked(job: Job) -> Transcribe:
    """Its pipeline, on batches of overlapping 30 s chunks."""
    recogniser = _transformers_pipeline(job)
    options: dict[str, Any] = {"chunk_length_s": 30, "batch_size": _batch_size(job), "ignore_warning": True}
    options |= {"return_timestamps": "word"} if job.word_timestamps else {}

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        for path in paths:
            search = _transformers_search(job, language)
            yield Heard(recogniser(read_samples(path), generate_kwargs=search, **options | job.extra)["text"], language)

    return transcribe


def transformers_compiled(job: Job) -> Transcribe:
    """Its fastest way: blind 30 s cuts and a static cache, with which `generate` compiles its step on a GPU."""
    recogniser = _transformers_pipeline(job)
    model, size = recogniser.model, job.extra.get("batch_size", _batch_size(job))

    def read(windows: list[Any], language: str | None) -> list[str]:
        mel = recogniser.feature_extractor(windows, sampling_rate=RATE, return_tensors="pt", device=job.device)
        search = _transformers_search(job, language) | {"cache_implementation": "static", "max_new_tokens": 224}
        tokens = model.generate(mel.input_features.to(model.device, model.dtype), **search)
        return list(recogniser.tokenizer.batch_decode(tokens, skip_special_tokens=True))

    def transcribe(paths: list[Path], language: str | None) -> Iterator[Heard]:
        for samples in map(read_samples, paths):
            windows = [samples[start : start + 30 * RATE] for start in range(0, len(samples), 30 * RATE)]
            batches = (windows[first : first + size] for first in range(0, len(windows), size))
            yield Heard(" ".join(text for batch in batches for text in read(batch, language)), language)

    return transcribe


def _transformers_pipeline(job: Job) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder, precision = str(peers.hub_folder(job.model)), "float32" if job.device == "cpu" else "float16"
    return transformers.pipeline("automatic-speech-recognition", folder, device=job.device, dtype=precision)


def _transformers_search(job: Job, language: str | None) -> dict[str, Any]:
    spoken = {} if job.model.endswith(".en") else {"language": language, "task": "transcribe"}
    return {"num_beams": job.beam_size} | spoken


def _batch_size(job: Job) -> int:
    return CPU_BATCH if job.device == "cpu" else GPU_BATCH


ENGINES = {
    "ours": Engine(ours, "whisperapp"),
    "ours-cli": Engine(ours_cli, "whisperapp"),
    "faster-whisper-batched": Engine(faster_whisper_batched, "faster-whisper", peers.ctranslate2_folder),
    "faster-whisper-sequential": Engine(faster_whisper_sequential, "faster-whisper", peers.ctranslate2_folder),
    "whisper.cpp": Engine(whisper_cpp, "pywhispercpp", peers.ggml_file),
    "openai-whisper": Engine(openai_whisper, "openai-whisper", peers.openai_file),
    "transformers": Engine(transformers_chunked, "transformers"),
    "transformers-compiled": Engine(transformers_compiled, "transformers"),
}
