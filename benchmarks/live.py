"""Live captions: how long text takes to settle, its accuracy beside the offline result, and memory.

python -m benchmarks.live FOLDER [--model base] [--seconds 180] [--files N] [--endure MINUTES]

Nothing waits for real time. A simulated clock hands over each block when it has been spoken, or when the work on
the blocks before it is done, whichever is later; so lag includes computing time and any backlog.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import cycle

import numpy as np
import psutil

from whisperapp import Transcriber, Word

from .corpus import RATE, Item, read_manifest, read_samples
from .scoring import error_rate

BLOCK = RATE // 10
STRETCH = 600  # Seconds to a row of the endurance table.


def caption(transcriber: Transcriber, parts: Iterable[np.ndarray]) -> Iterator[tuple[Word, float, float]]:
    """Each settled word, when it settled, and the seconds of work so far."""
    clock = spoken = work = 0.0
    blocks = (part[first : first + BLOCK] for part in parts for first in range(0, len(part), BLOCK))
    with transcriber.live() as live:
        while True:
            block, began = next(blocks, None), time.perf_counter()
            captions = live.finish() if block is None else live.feed(block)
            took = time.perf_counter() - began
            spoken += 0 if block is None else len(block) / RATE
            clock, work = max(clock, spoken) + took, work + took
            yield from ((word, clock, work) for segment in captions.settled for word in segment.words)
            if block is None:
                return


def excerpt(item: Item, seconds: float | None) -> tuple[np.ndarray, str]:
    """The utterances that start in a recording's first seconds, where its manifest lists them."""
    samples = read_samples(item.audio)
    if not seconds or "utterances" not in item.extra:
        return samples, item.text
    utterances = [(end, text) for start, end, text in item.extra["utterances"] if start < seconds]
    return samples[: round(utterances[-1][0] * RATE)], " ".join(text for _, text in utterances)


def compare(transcriber: Transcriber, items: list[Item], seconds: float | None) -> None:
    references, offline_texts, live_texts, lags = [], [], [], []
    work = duration = 0.0
    for item in items:
        samples, text = excerpt(item, seconds)
        offline = transcriber.transcribe(samples, word_timestamps=True)
        settled = list(caption(transcriber, [samples]))
        # A word was spoken when the offline transcript says so; the captions are not their own judge.
        spoken, written = [word for each in offline.segments for word in each.words], [word for word, *_ in settled]
        keys = ([word.word.strip(" .,?!").lower() for word in words] for words in (spoken, written))
        for i, j, size in SequenceMatcher(None, *keys, autojunk=False).get_matching_blocks():
            lags += [settled[j + k][1] - spoken[i + k].end for k in range(size)]
        references.append(text)
        offline_texts.append(offline.text)
        live_texts.append("".join(word.word for word in written))
        work, duration = work + (settled[-1][2] if settled else 0), duration + len(samples) / RATE
    languages = [item.language for item in items]
    live_rate, offline_rate = (error_rate(references, texts, languages) for texts in (live_texts, offline_texts))
    print(f"{duration:.0f} s of audio, busy {work / duration:.0%} of the time")
    print(f"Lag: median {np.median(lags):.2f} s, 90th percentile {np.percentile(lags, 90):.2f} s")
    print(f"WER: live {live_rate:.1f}, offline {offline_rate:.1f}")


def endure(transcriber: Transcriber, items: list[Item], minutes: float) -> None:
    """One stream of the recordings, again and again, with a minute of silence or noise after each."""

    def parts() -> Iterator[np.ndarray]:
        left, random = round(minutes * 60 * RATE), np.random.default_rng(0)
        for index, item in enumerate(cycle(items)):
            for part in read_samples(item.audio), random.normal(0, 0.02 * (index % 2), 60 * RATE).astype(np.float32):
                yield part[:left]
                if (left := left - len(part)) <= 0:
                    return

    lags: dict[int, list[float]] = {}
    memory = {}
    for word, clock, _ in caption(transcriber, parts()):
        stretch = int(word.end // STRETCH)
        lags.setdefault(stretch, []).append(clock - word.end)
        memory[stretch] = psutil.Process().memory_info().rss / 2**20
    print("| From minute | Median lag | Longest lag | Memory |\n|---|---|---|---|")
    for stretch, some in lags.items():
        print(f"| {stretch * STRETCH // 60} | {np.median(some):.2f} s | {max(some):.2f} s | {memory[stretch]:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds a manifest.jsonl")
    parser.add_argument("--model", default="base")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--files", type=int, help="use only this many recordings")
    parser.add_argument("--seconds", type=float, help="use only the start of each recording")
    parser.add_argument("--endure", type=float, metavar="MINUTES", help="instead, watch one stream of this length")
    given = parser.parse_args()
    items = read_manifest(given.folder)[: given.files]
    with Transcriber(given.model, threads=given.threads) as transcriber:
        if given.endure:
            endure(transcriber, items, given.endure)
        else:
            compare(transcriber, items, given.seconds)


if __name__ == "__main__":
    main()
