"""The int8 operations against float32: the time of each stage of the model, and how far its predictions move."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from whisperapp import Tokenizer
from whisperapp.audio.mel import WINDOW, log_mel
from whisperapp.models.backends import choose_operations
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.whisper import Whisper

from .corpus import read_manifest, read_samples
from .report import table

CLIP_FRAMES = 300  # A clip of five seconds, and its margin.
POSITION = 50  # About half-way through a window's text.
MOST_TOKENS = 100


def stages(model: Whisper, mel: Tensor) -> Iterator[tuple[str, Callable[[], object]]]:
    decoder = model.decoder
    audio, cache = model.encoder(mel), decoder.new_cache(8, rows=40)
    for slot in range(8):
        decoder.fill_cross_kv(audio, cache, [slot])

    def step(windows: int, beams: int) -> Callable[[], object]:
        tokens, rows = torch.zeros(windows, beams, 1, dtype=torch.int64), torch.arange(windows * beams)
        cursor = decoder.from_start(range(windows), POSITION + 1)
        cursor = replace(cursor, rows=rows.view(windows, beams), positions=cursor.positions[:, -1:])
        return lambda: decoder.logits(decoder(tokens, cursor, cache))

    yield "Encoder, 30 s", lambda: model.encoder(mel)
    yield "Encoder, 5 s folded", lambda: model.encoder(mel, CLIP_FRAMES)
    yield "Cross-attention keys and values", lambda: decoder.fill_cross_kv(audio, cache, [0])
    yield "Step, 1 window", step(1, 1)
    yield "Step, 8 windows", step(8, 1)
    yield "Step, 8 windows of 5 beams", step(8, 5)


def milliseconds(work: Callable[[], object], seconds: float = 1.0) -> float:
    """The best of at least two runs."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def predictions(models: list[Whisper], mel: Tensor, tokenizer: Tokenizer, language: str) -> list[Tensor]:
    """Each model's log probabilities [tokens, vocabulary], along the text that the first one writes."""
    tokens = tokenizer.start(language, "transcribe", timestamps=False)
    given, caches = len(tokens), [model.decoder.new_cache(1) for model in models]
    for model, cache in zip(models, caches, strict=True):
        model.decoder.fill_cross_kv(model.encoder(mel), cache, [0])

    def predict(index: int, start: int) -> Tensor:
        decoder, fed = models[index].decoder, torch.tensor([tokens[start:]])
        cursor = decoder.from_start([0], len(tokens))
        cursor = replace(cursor, positions=cursor.positions[:, start:])
        return decoder.logits(decoder(fed[:, None], cursor, caches[index]))[0, 0].log_softmax(1)

    token = int(predict(0, 0)[-1].argmax())
    while token != tokenizer.end_of_text and len(tokens) < MOST_TOKENS:
        tokens.append(token)
        token = int(predict(0, len(tokens) - 1)[-1].argmax())
    return [predict(index, 0)[given - 1 :] for index in range(len(models))]


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", help="the first 30 s of its recordings are used")
    parser.add_argument("--model", default="small")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--limit", type=int, default=4, help="most recordings")
    arguments = parser.parse_args()

    checkpoint, items = Checkpoint(arguments.model), read_manifest(arguments.manifest)[: arguments.limit]
    size, tokenizer = checkpoint.dimensions, Tokenizer(checkpoint)
    models = [Whisper(checkpoint.weights(), size, choose_operations("cpu", name)) for name in ("float32", "int8")]
    mels = [log_mel(torch.from_numpy(read_samples(item.audio)[None, :WINDOW]), size.mel_bins) for item in items]

    rows: dict[str, dict[str, object]] = {}
    for model in models:
        model.ops.share_cores(arguments.threads)
        for stage, work in stages(model, mels[0]):
            rows.setdefault(stage, {"stage": stage})[model.ops.precision] = milliseconds(work)
    columns = {"stage": ("Stage", "{}"), "float32": ("float32 ms", "{:.1f}"), "int8": ("int8 ms", "{:.1f}")}
    print(table(list(rows.values()), columns))

    pairs = [predictions(models, mel, tokenizer, item.language or "en") for mel, item in zip(mels, items, strict=True)]
    exact, ours = (torch.cat(parts) for parts in zip(*pairs, strict=True))
    divergence, same = (exact.exp() * (exact - ours)).sum(1).mean(), (exact.argmax(1) == ours.argmax(1)).sum()
    print(f"\nKL divergence {divergence:.5f} nats a token; the same first choice for {same} of {len(exact)} tokens")


if __name__ == "__main__":
    main()
