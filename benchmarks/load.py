"""Many clients against a real server: are replies right, is memory flat, and is it as fast as transcribe_many?"""

import argparse
import asyncio
import os
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from threading import Thread
from time import perf_counter
from typing import Any

import jiwer
import openai
import psutil

from whisperapp.web.settings import KEY_VARIABLE

from . import runs
from .corpus import Item, read_manifest
from .report import table
from .scoring import error_rate, normalise

KINDS = {"json": 40, "text": 15, "verbose_json": 15, "stream": 20, "bad": 5, "leave": 5}  # Percent of requests.
BAD_FIELDS: list[tuple[dict[str, Any], int]] = [
    ({"file": ("notes.wav", b"not a recording" * 100)}, 400),
    ({"file": ("empty.wav", b"")}, 400),
    ({"language": "Klingon"}, 400),
    ({"model": "not-on-the-list"}, 404),
]
TARGET = 0.8
WARM_UP = 32
COLUMNS = {"measure": ("Measure", "{}"), "value": ("Value", "{}")}


@dataclass
class Tally:
    texts: list[tuple[Item, str]] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)  # The server's, after each request.
    seconds: float = 0.0
    jobs_left: int = 0


def plan(items: list[Item], count: int) -> list[tuple[str, Item]]:
    kinds = random.Random(0).choices(list(KINDS), list(KINDS.values()), k=count)
    return [(kind, items[index % len(items)]) for index, kind in enumerate(kinds)]


def direct(model: str, threads: int, items: list[Item]) -> tuple[list[str], float]:
    """The texts and the seconds that `transcribe_many` takes, once warm."""
    from whisperapp import Transcriber

    paths = [item.audio for item in items]
    with Transcriber(model, threads=threads) as transcriber:
        list(transcriber.transcribe_many(paths[:WARM_UP]))
        return runs.timed(lambda: [each.text for each in transcriber.transcribe_many(paths)])


@contextmanager
def server(model: str, threads: int) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "whisperapp", "serve", "--model", model, "--threads", str(threads), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+/v1", line)))
            Thread(target=sys.stderr.writelines, args=(process.stderr,), daemon=True).start()
            yield address, psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()


async def ask(client: openai.AsyncOpenAI, kind: str, item: Item, tally: Tally) -> str:
    """Send one request, and say how it ended."""
    create, fields = client.audio.transcriptions.create, {"file": item.audio.read_bytes(), "model": "whisper-1"}
    started = perf_counter()
    if kind == "bad":
        spoiled, status = BAD_FIELDS[tally.outcomes["refused"] % len(BAD_FIELDS)]
        try:
            await create(**fields | spoiled)
        except openai.APIStatusError as error:
            return "refused" if error.status_code == status else "wrong"
        return "wrong"
    if kind == "leave":
        await (await create(**fields, stream=True)).close()  # The work has been queued by then.
        return "left"
    if kind == "stream":
        *deltas, done = [event async for event in await create(**fields, stream=True)]
        if (text := "".join(delta.delta for delta in deltas)) != done.text:
            return "wrong"
    else:
        reply = await create(**fields, response_format=kind)
        text = reply.strip() if kind == "text" else reply.text
    tally.texts.append((item, text))
    tally.waits.append(perf_counter() - started)
    return "answered"


async def drive(address: str, process: psutil.Process, requests: list[tuple[str, Item]], clients: int) -> Tally:
    tally, waiting = Tally(), iter(requests)

    async def one_client() -> None:
        for kind, item in waiting:
            try:
                outcome = await ask(client, kind, item, tally)
            except (openai.APIError, ValueError) as error:
                print(f"{item.audio.name} ({kind}): {error!r}", file=sys.stderr)
                outcome = "lost"
            tally.outcomes[outcome] += 1
            tally.megabytes.append(process.memory_info().rss / 1e6)

    async with openai.AsyncOpenAI(base_url=address, api_key=os.environ.get(KEY_VARIABLE, "-"), max_retries=0) as client:
        started = perf_counter()
        await asyncio.gather(*(one_client() for _ in range(clients)))
        tally.seconds = perf_counter() - started
        await asyncio.sleep(1)
        tally.jobs_left = (await client.get("/health", cast_to=object))["jobs"]
    return tally


def is_anothers(item: Item, text: str, expected: dict[Path, str]) -> bool:
    """Batches round differently, so a reply may differ by a word. It is wrong if another clip's text fits it better."""
    if text == expected[item.audio]:
        return False
    heard = " ".join(normalise(text, item.language))
    errors = {
        audio: jiwer.wer(" ".join(normalise(other, item.language)) or "-", heard or "-")
        for audio, other in expected.items()
    }
    own = errors.pop(item.audio)
    return own >= 1 or any(other < own for other in errors.values())


def report(tally: Tally, items: list[Item], texts: list[str], seconds: float) -> bool:
    expected = {item.audio: text for item, text in zip(items, texts, strict=True)}
    answered, replies = zip(*tally.texts, strict=True)
    wrong = tally.outcomes["wrong"] + sum(is_anothers(item, text, expected) for item, text in tally.texts)
    ours, theirs = sum(item.seconds for item in answered) / tally.seconds, sum(item.seconds for item in items) / seconds
    quarter = max(len(tally.megabytes) // 4, 1)
    memory = [max(tally.megabytes[index * quarter : (index + 1) * quarter], default=0) for index in range(4)]
    references, languages = [item.text for item in answered], [item.language for item in answered]
    rates = [error_rate(references, each, languages) for each in (replies, [expected[item.audio] for item in answered])]
    rows = {
        "Answered, refused as bad, left by the client": "{answered}, {refused}, {left}".format_map(tally.outcomes),
        "Wrong, lost, jobs left behind": f"{wrong}, {tally.outcomes['lost']}, {tally.jobs_left}",
        "Replies identical to transcribe_many's": sum(text == expected[item.audio] for item, text in tally.texts),
        "WER %, server and transcribe_many": "{:.2f}, {:.2f}".format(*rates),
        "Times real time, server and transcribe_many": f"{ours:.1f}, {theirs:.1f}",
        f"Share of transcribe_many's throughput (target {TARGET:.0%})": f"{ours / theirs:.0%}",
        "Seconds to a reply, median and longest": f"{median(tally.waits):.2f}, {max(tally.waits):.2f}",
        "Server's peak MB in each quarter of the run": ", ".join(f"{each:.0f}" for each in memory),
    }
    print(table([{"measure": measure, "value": value} for measure, value in rows.items()], COLUMNS))
    return not (wrong or tally.outcomes["lost"] or tally.jobs_left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="short recordings, each with different words")
    parser.add_argument("--model", default="base")
    parser.add_argument("--threads", type=int, default=runs.cores())
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=500)
    arguments = parser.parse_args()
    runs.set_environment(arguments.threads)
    requests = plan(read_manifest(arguments.manifest), arguments.requests)
    good = [item for kind, item in requests if kind not in ("bad", "leave")]
    texts, seconds = runs.isolated(direct, arguments.model, arguments.threads, good)
    with server(arguments.model, arguments.threads) as (address, process):
        asyncio.run(drive(address, process, requests[:WARM_UP], arguments.clients))
        tally = asyncio.run(drive(address, process, requests, arguments.clients))
    print(f"{arguments.model}, threads: {arguments.threads}, clients: {arguments.clients}, requests: {len(requests)}\n")
    sys.exit(0 if report(tally, good, texts, seconds) else 1)


if __name__ == "__main__":
    main()
