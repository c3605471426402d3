"""Words given to the wrong speaker, and the time it takes to tell speakers apart, beside senko.

python -m benchmarks.speakers FOLDER [--speaker-model FILE] [--model base] [--no-peer] [--added-to small]

Both label the same words. Both start from 16 kHz samples in memory, with their networks loaded and warm, and each runs
its own voice detector. Ours would share that with transcription.
"""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from whisperapp.transcript import Transcript, Word

from .corpus import CACHE, RATE, Item, building, digest, read_manifest, read_samples
from .runs import cores, isolated, set_environment

Label = Callable[[np.ndarray, Transcript], Sequence[object]]  # A speaker for each word.


@dataclass(frozen=True)
class Result:
    speakers: Sequence[object]
    seconds: float
    cpu_seconds: float


def words_in(transcript: Transcript) -> list[Word]:
    return [word for segment in transcript.segments for word in segment.words]


def wrong_words(words: list[Word], speakers: Sequence[object], turns: list[list[Any]]) -> tuple[int, int]:
    """How many words are wrong, of how many that lie in a turn.

    A word is right if, under the best one-to-one match of labels, its speaker is talking at its midpoint.
    """
    from scipy.optimize import linear_sum_assignment

    talking = [{turn[2] for turn in turns if turn[0] <= (word.start + word.end) / 2 <= turn[1]} for word in words]
    pairs = Counter((found, true) for found, each in zip(speakers, talking, strict=True) for true in each)
    if not pairs:
        return 0, 0
    table = np.array([[pairs[found, true] for true in {turn[2] for turn in turns}] for found in set(speakers)])
    scored = sum(map(bool, talking))
    return scored - int(table[linear_sum_assignment(table, maximize=True)].sum()), scored


def transcripts(items: list[Item], model: str, fresh: bool) -> list[Transcript]:
    from whisperapp import transcribe

    paths = [CACHE / "speakers" / f"{digest(item.audio, model)}.json" for item in items]
    for item, path in zip(items, paths, strict=True):
        if fresh or not path.exists():
            with building(path) as target:
                transcribe(item.audio, model, language=item.language, word_timestamps=True).save(target)
    return [Transcript.load(path) for path in paths]


def ours(source: str | None) -> Label:
    from whisperapp.options import Options
    from whisperapp.speakers.label import label_speakers
    from whisperapp.speakers.model import SpeakerModel
    from whisperapp.threads import in_thread

    model, options = SpeakerModel(source, threads=cores()), Options.parse(speakers="auto")

    def label(samples: np.ndarray, transcript: Transcript) -> Sequence[object]:
        segments = in_thread(label_speakers, transcript, samples, model, options).result().segments
        return [segment.speaker for segment in segments for _ in segment.words]

    return label


def senko(_: str | None) -> Label:
    from senko import Diarizer
    from silero_vad import load_silero_vad

    # Its voice detector is TorchScript by default, which torch no longer loads.
    with patch("silero_vad.load_silero_vad", partial(load_silero_vad, onnx=True)):
        diarizer = Diarizer(device="cpu", warmup=False)

    def label(samples: np.ndarray, transcript: Transcript) -> Sequence[object]:
        """Each word goes to the turn that overlaps it most, or else to the nearest."""
        result = diarizer.diarize_samples(samples)
        turns = result["raw_segments"] if result else [{"start": 0, "end": 0, "speaker": None}]
        return [
            max(turns, key=lambda turn: min(turn["end"], word.end) - max(turn["start"], word.start))["speaker"]
            for word in words_in(transcript)
        ]

    return label


def run(
    load: Callable[[str | None], Label], source: str | None, items: list[Item], heard: list[Transcript]
) -> list[Result]:
    label, results = load(source), []
    label(read_samples(items[0].audio)[: 20 * RATE], heard[0])
    for item, transcript in zip(items, heard, strict=True):
        samples = read_samples(item.audio)
        began, cpu = time.perf_counter(), time.process_time()
        speakers = label(samples, transcript)
        results.append(Result(speakers, time.perf_counter() - began, time.process_time() - cpu))
    return results


def report(name: str, items: list[Item], heard: list[Transcript], results: list[Result]) -> None:
    kinds = defaultdict(list)
    for item, transcript, result in zip(items, heard, results, strict=True):
        counted = len(set(result.speakers)) == item.extra["speakers"]
        score = wrong_words(words_in(transcript), result.speakers, item.extra["turns"])
        kinds[item.extra["kind"]].append((*score, counted, item.seconds, result.seconds, result.cpu_seconds))
    for kind, rows in kinds.items():
        wrong, scored, counts, audio, seconds, cpu = np.sum(rows, axis=0)
        print(
            f"| {name}, {kind} | {wrong / scored:.1%} of {scored:.0f} | {counts:.0f} of {len(rows)} "
            f"| {audio / seconds:.0f} | {audio / cpu:.0f} |",
            flush=True,
        )


def added(model: str, source: str | None, paths: list[Path], repeats: int) -> str:
    """What speakers add to a run with word times. Runs alternate, and the fastest of each kind counts."""
    from whisperapp import Transcriber

    transcriber = Transcriber(model, speaker_model=source)
    transcriber.transcribe(paths[0], end=20, speakers="auto")
    times, words = defaultdict(list), {}
    for speakers in [None, "auto"] * repeats:
        began = time.perf_counter()
        heard = [transcriber.transcribe(path, word_timestamps=True, speakers=speakers) for path in paths]
        times[speakers].append(time.perf_counter() - began)
        words[speakers] = [word.word for transcript in heard for word in words_in(transcript)]
    plain, labelled = min(times[None]), min(times["auto"])
    same = "the same" if words[None] == words["auto"] else "NOT the same"
    return f"Speakers add {labelled / plain - 1:.0%} to {model} ({plain:.1f} s, {labelled:.1f} s); the words are {same}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds a manifest.jsonl whose lines have `kind`, `speakers` and `turns`")
    parser.add_argument("--model", default="base", help="gives the words and their times, which are then kept")
    parser.add_argument("--fresh", action="store_true", help="transcribe again")
    parser.add_argument("--speaker-model")
    parser.add_argument("--peer", action=argparse.BooleanOptionalAction, default=True, help="also run senko")
    parser.add_argument("--only", nargs="+", help="names of recordings, without their suffix")
    parser.add_argument("--added-to", metavar="MODEL", help="measure only what speakers add to a run with this model")
    parser.add_argument("--repeats", type=int, default=2, help="for --added-to")
    given = parser.parse_args()

    set_environment(cores())
    items = [item for item in read_manifest(given.folder) if not given.only or item.audio.stem in given.only]
    if given.added_to:
        print(added(given.added_to, given.speaker_model, [item.audio for item in items], given.repeats))
        return
    heard = transcripts(items, given.model, given.fresh)
    print(
        "| | Words with the wrong speaker | Right counts | Times real time | For each CPU second |\n" + "|---" * 5 + "|"
    )
    for name, load in {"whisperapp": ours, **({"senko": senko} if given.peer else {})}.items():
        report(name, items, heard, isolated(run, load, given.speaker_model, items, heard))


if __name__ == "__main__":
    main()
