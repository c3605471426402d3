"""Run us and the peers in turn on the same recordings, and print speed, accuracy and memory.

Each engine has its own process, with the same model, threads and search. Speed is from file to text, after loading
and a short warm-up. The ratio is to the fastest peer in the run, and "WER above best" to the most accurate one; with
no peer, both are to the first engine. ours-cli is a whole process, so its ratio counts the peer's loading too.

An engine may carry its own settings, as in ours:precision=float32,fold_padding=False or ours:detect=True.
"""

import argparse
import ast
import json
import platform
import re
from contextlib import suppress
from dataclasses import asdict, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from whisperapp import __version__

from . import report, runs
from .conditions import CONDITIONS, MUSIC_BELOW_SPEECH, degraded
from .corpus import Item, read_manifest
from .engines import ENGINES, Job


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("manifests", nargs="+", type=Path, help="manifest.jsonl files or their folders; each gets a table")
    add("--model", default="small")
    add("--engines", nargs="+", default=["ours", "faster-whisper-batched"], help=", ".join(ENGINES))
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting or option for ours")
    add("--threads", type=int, default=runs.cores())
    add("--beam-size", type=int, default=1)
    add("--word-timestamps", action="store_true")
    add("--detect", action="store_true", help="withhold the language, and count how often it is found")
    add("--many", action="store_true", help="give ours all files at once (transcribe_many), not one at a time")
    add("--only", nargs="+", metavar="NAME", help="only the files whose names contain one of these")
    add("--limit", type=int, metavar="N", help="only N files, spread evenly over the manifest")
    add("--condition", choices=CONDITIONS, help="music 10 or 0 dB below the speech, -40 dBFS RMS, or 8 kHz")
    add("--music", nargs="+", type=Path, default=[], metavar="FILE", help="the tracks to mix in")
    add("--no-avx512", action="store_true", help="hold every engine's libraries to AVX2")
    add("--rounds", type=int, default=1, help="take turns this many times, and keep each engine's fastest")
    add("--accuracy-only", action="store_true", help="time nothing, and reuse the peers' cached texts")
    add("--json", type=Path, metavar="FILE", help="keep the results, with each file's text and errors")
    arguments = parser.parse_args()
    if unknown := {name.partition(":")[0] for name in arguments.engines} - ENGINES.keys():
        parser.error(f"unknown engine {unknown.pop()!r}: choose from {', '.join(ENGINES)}")
    if arguments.condition in MUSIC_BELOW_SPEECH and not arguments.music:
        parser.error(f"--condition {arguments.condition} needs --music")
    return arguments


def parse_job(name: str, common: Job, for_ours: list[str]) -> Job:
    """Read `engine:name=value,...`. A name that `Job` has overrides the common value; others go to the engine."""
    engine, _, own = name.partition(":")
    pairs = ([] if ENGINES[engine].is_peer else for_ours) + re.split(r",(?=\w+=)", own)
    extra = {key: _literal(value) for key, _, value in (pair.partition("=") for pair in pairs if pair)}
    overrides = {each.name: extra.pop(each.name) for each in fields(Job) if each.name in extra}
    return replace(common, engine=engine, extra=extra, **overrides)


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def choose_items(manifest: Path, arguments: argparse.Namespace) -> list[Item]:
    items = [
        item for item in read_manifest(manifest) if any(part in item.audio.name for part in arguments.only or [""])
    ]
    if not items:
        raise SystemExit(f"no recording of {manifest} is chosen")
    count = min(arguments.limit or len(items), len(items))
    items = [items[index * len(items) // count] for index in range(count)]
    return [degraded(item, arguments.condition, arguments.music) for item in items] if arguments.condition else items


def compare(jobs: dict[str, Job], items: list[Item], rounds: int) -> list[report.Row]:
    """With no rounds, nothing is timed."""
    turns = [{name: runs.measure(job, items) for name, job in jobs.items()} for _ in range(rounds)]
    rows = []
    for name, job in jobs.items():
        run = min((turn[name] for turn in turns), key=lambda run: run.seconds, default=None)
        row = {"engine": name, "job": asdict(job), "version": _version(job)}
        row |= report.speed(job, items, run) if run else {}
        rows.append(row | report.accuracy(job, items, run.heard if run else runs.hypotheses(job, items)))
    return report.ranked(rows)


def _version(job: Job) -> str:
    engine = ENGINES[job.engine]
    return version(engine.package) if engine.is_peer else __version__


def describe(manifest: Path, items: list[Item], arguments: argparse.Namespace) -> str:
    facts = [
        (manifest if manifest.is_dir() else manifest.parent).resolve().name,
        arguments.model,
        arguments.condition,
        arguments.beam_size > 1 and f"beam {arguments.beam_size}",
        arguments.word_timestamps and "word times",
        arguments.detect and "language detected",
        arguments.no_avx512 and "no AVX-512",
        *arguments.set,
    ]
    size = f"files: {len(items)}, seconds: {sum(item.seconds for item in items):.0f}, threads: {arguments.threads}"
    return f"{', '.join(filter(None, facts))} ({size})"


def main() -> None:
    arguments = parse_arguments()
    runs.set_environment(arguments.threads, avx512=not arguments.no_avx512)
    shared = ("model", "threads", "beam_size", "word_timestamps", "detect", "many")
    common = Job("", **{name: getattr(arguments, name) for name in shared})
    jobs = {name: parse_job(name, common, arguments.set) for name in arguments.engines}
    results = []
    for manifest in arguments.manifests:
        items = choose_items(manifest, arguments)
        title = describe(manifest, items, arguments)
        rows = compare(jobs, items, 0 if arguments.accuracy_only else arguments.rounds)
        print(f"\n{title}\n\n{report.table(rows, report.COLUMNS)}", flush=True)
        results.append({"title": title, "platform": platform.platform(), "rows": rows})
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
