"""Many clients against a real server, directly and through jobs.

Are replies right, is memory flat, is it as fast as transcribe_many, and does a clip pass a long job?
"""

import argparse
import asyncio
import json
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import local
from time import perf_counter, sleep
from typing import Any
from urllib.parse import urlsplit

import httpx
import jiwer
import openai

from . import runs
from .corpus import Item, joined, read_manifest, write_wav
from .scoring import error_rate, normalise
from .serving import Served, print_measures, server

KINDS = {"json": 40, "text": 15, "verbose_json": 15, "stream": 20, "bad": 5, "leave": 5}  # Percent of requests.
BAD_FIELDS: list[tuple[dict[str, Any], int]] = [
    ({"file": ("notes.wav", b"not a recording" * 100)}, 400),
    ({"file": ("empty.wav", b"")}, 400),
    ({"language": "Klingon"}, 400),
    ({"model": "not-on-the-list"}, 404),
]
TARGET, WAIT_TARGET = 0.9, 2
WARM_UP = 16
PARTS = ("throughput", "waits", "mixed")
LONE_CLIPS, LONG_JOB_SECONDS = 7, 1800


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


def load_model(model: str, threads: int) -> Any:
    from whisperapp import Transcriber

    return Transcriber(model, threads=threads)


def in_process(transcriber: Any, items: list[Item], **options: Any) -> tuple[list[str], float]:
    """The texts, and the seconds that `transcribe_many` takes."""
    paths = [item.audio for item in items]
    return runs.timed(lambda: [each.text for each in transcriber.transcribe_many(paths, **options)])


def flood(served: Served, route: str, items: list[Item], clients: int) -> tuple[list[str], float]:
    """The texts and the seconds. These clients do next to nothing, since they share the server's cores."""
    uploads = [httpx.Request("POST", served.address, files={"file": item.audio.read_bytes()}) for item in items]
    bodies, own = [(upload.read(), upload.headers) for upload in uploads], local()

    def connect() -> None:
        own.connection = HTTPConnection(urlsplit(served.address).netloc)

    def call(method: str, path: str, *upload: Any) -> Any:
        own.connection.request(method, f"/v1/{path}", *upload)
        return json.load(own.connection.getresponse())

    def text_of(upload: tuple[bytes, Any]) -> str:
        reply = call("POST", route, *upload)
        if route == "jobs":
            call("GET", f"jobs/{reply['id']}?wait=500")
            reply = call("GET", f"jobs/{reply['id']}/result")
        return reply["text"]

    with ThreadPoolExecutor(clients, initializer=connect) as threads:
        return runs.timed(lambda: list(threads.map(text_of, bodies)))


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


async def drive(served: Served, requests: list[tuple[str, Item]], clients: int) -> Tally:
    tally, waiting = Tally(), iter(requests)

    async def one_client() -> None:
        for kind, item in waiting:
            try:
                outcome = await ask(client, kind, item, tally)
            except (openai.APIError, ValueError) as error:
                print(f"{item.audio.name} ({kind}): {error!r}", file=sys.stderr)
                outcome = "lost"
            tally.outcomes[outcome] += 1
            tally.megabytes.append(served.process.memory_info().rss / 1e6)

    async with openai.AsyncOpenAI(base_url=served.address, api_key="-", max_retries=0) as client:
        started = perf_counter()
        await asyncio.gather(*(one_client() for _ in range(clients)))
        tally.seconds = perf_counter() - started
        await asyncio.sleep(0.5)
        tally.jobs_left = (await client.get("/health", cast_to=object))["jobs"]
    return tally


def throughput(served: Served, transcriber: Any, items: list[Item], clients: int) -> bool:
    """Jobs have word times unless told otherwise, so their baseline has them too."""
    audio, rows, wrong = sum(item.seconds for item in items), dict[str, object](), 0
    for route, options in ("audio/transcriptions", {}), ("jobs", {"word_timestamps": True}):
        texts, theirs = in_process(transcriber, items, **options)
        replies, ours = flood(served, route, items, clients)
        expected = {item.audio: text for item, text in zip(items, texts, strict=True)}
        wrong += sum(is_anothers(item, reply, expected) for item, reply in zip(items, replies, strict=True))
        rows[f"Times real time, /v1/{route} and transcribe_many"] = f"{audio / ours:.1f}, {audio / theirs:.1f}"
        rows[f"Share of transcribe_many's, /v1/{route} (target {TARGET:.0%})"] = f"{theirs / ours:.0%}"
    print_measures(rows | {"Wrong replies": wrong})
    return not wrong


def clip_waits(served: Served, items: list[Item], folder: str) -> None:
    """Each clip's time on an idle server, and then behind a long job."""
    clips = [item.audio.read_bytes() for item in items[:LONE_CLIPS]]
    long = write_wav(Path(folder, "long.wav"), [joined(items[:40], LONG_JOB_SECONDS)])
    with httpx.Client(base_url=served.address, timeout=600) as client:

        def create(file: bytes) -> str:
            return "/jobs/" + client.post("/jobs", files={"file": file}).raise_for_status().json()["id"]

        routes = {
            "direct": lambda clip: client.post("/audio/transcriptions", files={"file": clip}).raise_for_status(),
            "as a job": lambda clip: client.get(create(clip), params={"wait": 500}).raise_for_status(),
        }

        def times() -> dict[str, list[float]]:
            pause = random.Random(0).random  # So that clips meet the long job at any stage of its work.
            return {
                name: [sleep(pause() / 5) or runs.timed(send, clip)[1] for clip in clips]
                for name, send in routes.items()
            }

        alone, job = times(), create(long.read_bytes())
        while not client.get(job).json()["segment_count"]:
            sleep(0.05)
        behind = times()
        if client.get(job).json()["status"] != "running":
            sys.exit("the long job ended too soon; choose a larger model")
        client.delete(job)
    rows: dict[str, object] = {}
    for name in routes:
        ratios = [late / early for early, late in zip(alone[name], behind[name], strict=True)]
        rows[f"Median seconds for a clip, {name}: alone, behind"] = (
            f"{median(alone[name]):.2f}, {median(behind[name]):.2f}"
        )
        rows[f"Their ratio, {name}: median, highest (target {WAIT_TARGET})"] = (
            f"{median(ratios):.2f}, {max(ratios):.2f}"
        )
    print_measures(rows)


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
        "Seconds to a reply, median and longest": f"{median(tally.waits):.2f}, {max(tally.waits):.2f}",
        "Server's peak MB in each quarter of the run": ", ".join(f"{each:.0f}" for each in memory),
    }
    print_measures(rows)
    return not (wrong or tally.outcomes["lost"] or tally.jobs_left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="short recordings, each with different words")
    parser.add_argument("--model", default="base")
    parser.add_argument("--threads", type=int, default=runs.cores())
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    runs.set_environment(arguments.threads)
    requests = plan(read_manifest(arguments.manifest), arguments.requests)
    good = [item for kind, item in requests if kind not in ("bad", "leave")]
    print(f"{arguments.model}, threads: {arguments.threads}, clients: {arguments.clients}, requests: {len(requests)}")
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as loader:
        loading = loader.submit(load_model, arguments.model, arguments.threads)
        with server(arguments.model, arguments.threads, folder) as served, loading.result() as transcriber:
            in_process(transcriber, good[:WARM_UP], word_timestamps=True)
            flood(served, "jobs", good[:WARM_UP], arguments.clients)
            are_right = []
            if "throughput" in arguments.parts:
                print("\nThroughput\n")
                are_right.append(throughput(served, transcriber, good, arguments.clients))
            if "waits" in arguments.parts:
                print("\nA clip behind a long job\n")
                clip_waits(served, good, folder)
            if "mixed" in arguments.parts:
                print("\nOpenAI's client, with every format, bad requests and clients that leave\n")
                tally = asyncio.run(drive(served, requests, arguments.clients))
                are_right.append(report(tally, good, *in_process(transcriber, good)))
    sys.exit(0 if all(are_right) else 1)


if __name__ == "__main__":
    main()
