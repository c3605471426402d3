"""How well cues keep the subtitle rules, beside the peers' cues.

    python -m benchmarks.cues FOLDER... [--model base] [--limit N] [--no-peers] [--show]

Transcripts are cached by model and recording; --fresh makes ours again. openai-whisper's writer is given our words and
our limits on lines, so that only the shaping differs. Articles and prepositions are those of the product's own lists.
"""

import argparse
import io
import json
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from itertools import pairwise

from whisperapp import Transcriber, Transcript
from whisperapp.subtitles.function_words import function_words
from whisperapp.subtitles.style import Style
from whisperapp.text.words import split_words

from .corpus import CACHE, Item, building, digest, read_manifest
from .peers import faster_whisper_model
from .report import table

Cues = list[tuple[float, float, str]]
STYLE = Style()
COLUMNS = {
    "writer": ("Cues by", "{}"),
    "cues": ("Cues", "{}"),
    "kept": ("Keep line and duration rules", "{:.1%}"),
    "overlap": ("Overlap", "{:.1%}"),
    "fast": ("Over reading speed", "{:.1%}"),
    "lone": ("Lone word", "{:.1%}"),
    "dangling": ("End on article or preposition", "{:.1%}"),
    "dangling_line": ("First line does", "{:.1%}"),
    "same": ("Files with text intact", "{0[0]} of {0[1]}"),
}


def cached(key: str, make: Callable[[], Transcript], fresh: bool = False) -> Transcript:
    path = CACHE / "cues" / f"{key}.json"
    if fresh or not path.exists():
        with building(path) as target:
            make().save(target)
    return Transcript.load(path)


def faster_whisper_transcript(model: object, item: Item) -> Transcript:
    """In its sequential mode, whose segments are sentences; its batched mode's last up to 30 s."""
    segments, _ = model.transcribe(str(item.audio), language=item.language, beam_size=1, word_timestamps=True)
    rows = json.loads(json.dumps([asdict(segment) for segment in segments], default=float))
    return Transcript.from_dict({"language": item.language, "segments": rows})


def parse_srt(text: str) -> Cues:
    def seconds(stamp: str) -> float:
        hours, minutes, rest = stamp.replace(",", ".").split(":")
        return int(hours) * 3600 + int(minutes) * 60 + float(rest)

    found = re.findall(r"^(\S+) --> (\S+)\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)
    return [(seconds(start), seconds(end), body) for start, end, body in found]


def our_cues(transcript: Transcript) -> Cues:
    return parse_srt(transcript.render("srt"))


def segment_cues(transcript: Transcript) -> Cues:
    return [(segment.start, segment.end, segment.text.strip()) for segment in transcript.segments]


def openai_cues(transcript: Transcript) -> Cues:
    from whisper.utils import WriteSRT

    file = io.StringIO()
    limits = {"max_line_width": STYLE.line_width(transcript.language), "max_line_count": STYLE.max_line_count}
    WriteSRT(".").write_result(transcript.to_dict(), file, **limits)
    return parse_srt(file.getvalue())


def faults(cues: Cues, language: str | None) -> Counter[str]:
    small = function_words(language)

    def dangles(line: str) -> bool:
        return "".join(split_words(line, language)[-1:]).strip().lower() in small.articles | small.prepositions

    counts = Counter(cues=len(cues), overlap=sum(cue[1] > after[0] for cue, after in pairwise(cues)))
    for start, end, text in cues:
        lines, seconds = text.split("\n"), round(end - start, 3)
        fits = len(lines) <= STYLE.max_line_count and max(map(len, lines)) <= STYLE.line_width(language)
        counts["kept"] += fits and STYLE.min_duration <= seconds <= STYLE.max_duration
        counts["fast"] += sum(map(len, lines)) > STYLE.characters_per_second(language) * seconds + 0.01
        counts["lone"] += len(split_words(text, language)) == 1
        counts["dangling"] += dangles(lines[-1])
        counts["dangling_line"] += len(lines) > 1 and dangles(lines[0])
    return counts


def row(writer: str, transcripts: list[Transcript], cues_of: Callable[[Transcript], Cues]) -> dict[str, object]:
    counts: Counter[str] = Counter()
    for transcript in transcripts:
        cues = cues_of(transcript)
        counts += faults(cues, transcript.language)
        counts["same"] += "".join("".join(text for _, _, text in cues).split()) == "".join(transcript.text.split())
    shares = {key: counts[key] / counts["cues"] for key in COLUMNS}
    return shares | {"writer": writer, "cues": counts["cues"], "same": (counts["same"], len(transcripts))}


def shaping_seconds(transcript: Transcript, hours: float) -> float:
    """For the transcript repeated to this length."""
    segments = []
    for offset in (repeat * transcript.duration for repeat in range(round(hours * 3600 / transcript.duration))):
        for segment in transcript.segments:
            words = [replace(word, start=word.start + offset, end=word.end + offset) for word in segment.words]
            segments.append(replace(segment, start=segment.start + offset, end=segment.end + offset, words=words))
    began = time.process_time()
    replace(transcript, segments=segments).render("srt")
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", help="each with a manifest.jsonl")
    parser.add_argument("--model", default="base")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--limit", type=int, help="files from each folder")
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--show", action="store_true", help="print our cues, to read")
    args = parser.parse_args()
    ours = cache(lambda: Transcriber(args.model, threads=args.threads))
    peer = cache(lambda: faster_whisper_model(args.model, args.threads or 0))

    def heard(item: Item) -> Transcript:
        options = {"language": item.language, "word_timestamps": True}
        return cached(digest(args.model, item.audio), lambda: ours().transcribe(item.audio, **options), args.fresh)

    def heard_by_peer(item: Item) -> Transcript:
        return cached(digest("faster-whisper", args.model, item.audio), lambda: faster_whisper_transcript(peer(), item))

    for folder in args.folders:
        items = read_manifest(folder)[: args.limit]
        transcripts = [heard(item) for item in items]
        for start, end, text in (cue for transcript in transcripts if args.show for cue in our_cues(transcript)):
            print(f"{start:7.2f} {end - start:4.1f}  {text.replace(chr(10), ' / ')}")
        rows = [row("whisperapp", transcripts, our_cues)]
        if not args.no_peers:
            rows.append(row("faster-whisper's segments", [heard_by_peer(item) for item in items], segment_cues))
            rows.append(row("openai-whisper's writer", transcripts, openai_cues))
        print(f"\n{folder}, {args.model}\n\n{table(rows, COLUMNS)}\n")
        print(f"Shaping three hours takes {shaping_seconds(transcripts[0], 3):.2f} s.", flush=True)


if __name__ == "__main__":
    main()
