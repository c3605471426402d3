"""How many realtime streams does one core hold, and how late is their text?

The server gets one core, and the clients another. Each client speaks clips at their true pace, with a second between
them, and the server finds the turns. Lag is from the end of a turn, closing silence included, until its text is whole.
"""

import argparse
import asyncio
import base64
import os
import random
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import openai

from . import runs
from .corpus import Item, read_manifest, read_samples
from .report import table
from .scoring import error_rate
from .serving import Served, server

RATE, BLOCK_SECONDS, PAUSE = 24_000, 0.1, 1.0
COLUMNS = {
    "streams": ("Streams", "{}"),
    "turns": ("Turns", "{}"),
    "first": ("First words after, median s", "{:.2f}"),
    "median": ("Lag, median s", "{:.2f}"),
    "longest": ("Lag, longest s", "{:.2f}"),
    "wer": ("WER %", "{:.1f}"),
    "busy": ("Core busy", "{:.0%}"),
}


@dataclass
class Heard:
    texts: list[str] = field(default_factory=list)
    lags: list[float] = field(default_factory=list)
    firsts: list[float] = field(default_factory=list)  # From the start of a turn until its first delta.


def script(items: list[Item], seconds: float, chance: random.Random) -> tuple[bytes, str]:
    """What one client says. Each begins after a pause of its own, so that their turns do not end together."""
    parts, texts = [np.zeros(round(chance.random() * RATE))], []
    for item in chance.sample(items, len(items)):
        if sum(map(len, parts)) / RATE + item.seconds + PAUSE <= seconds:
            parts += [read_samples(item.audio, RATE), np.zeros(round(PAUSE * RATE))]
            texts.append(item.text)
    return (np.concatenate(parts) * 32767).astype("<i2").tobytes(), " ".join(texts)


async def speak(client: openai.AsyncOpenAI, sound: bytes, transcription: dict[str, str]) -> Heard:
    heard, starts, ends, size = Heard(), {}, {}, 2 * round(BLOCK_SECONDS * RATE)
    async with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
        await connection.session.update(
            session={"type": "transcription", "audio": {"input": {"transcription": transcription}}}
        )
        await connection.recv(), await connection.recv()
        began = perf_counter()

        async def send() -> None:
            for index, first in enumerate(range(0, len(sound), size), 1):
                await asyncio.sleep(began + index * BLOCK_SECONDS - perf_counter())
                await connection.input_audio_buffer.append(audio=base64.b64encode(sound[first : first + size]).decode())
            await connection.input_audio_buffer.clear()  # Its answer comes after every turn's.

        sending = asyncio.create_task(send())
        while (event := await connection.recv()).type != "input_audio_buffer.cleared":
            now = perf_counter() - began
            match event.type.rpartition(".")[2]:
                case "speech_started":
                    starts[event.item_id] = event.audio_start_ms / 1000
                case "speech_stopped":
                    ends[event.item_id] = event.audio_end_ms / 1000
                case "delta" if event.item_id in starts:
                    heard.firsts.append(now - starts.pop(event.item_id))
                case "completed":
                    heard.texts.append(event.transcript)
                    heard.lags.append(now - ends[event.item_id])
                case "error" | "failed":
                    raise RuntimeError(event.error.message)
        await sending
    return heard


async def measure(served: Served, items: list[Item], streams: int, seconds: float, delay: str) -> dict[str, float]:
    sounds, references = zip(*(script(items, seconds, random.Random(index)) for index in range(streams)), strict=True)
    transcription = {"language": items[0].language or "auto", "delay": delay}
    async with openai.AsyncOpenAI(base_url=served.address, api_key="-") as client:
        began, used = perf_counter(), sum(served.process.cpu_times()[:2])
        heard = await asyncio.gather(*(speak(client, sound, transcription) for sound in sounds))
        busy = (sum(served.process.cpu_times()[:2]) - used) / (perf_counter() - began)
    lags, firsts = [lag for each in heard for lag in each.lags], [first for each in heard for first in each.firsts]
    wer = error_rate(references, [" ".join(each.texts) for each in heard], [items[0].language] * streams)
    timing = {"first": float(np.median(firsts)), "median": float(np.median(lags)), "longest": max(lags)}
    return {"streams": streams, "turns": len(lags), "wer": wer, "busy": busy, **timing}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path, help="short recordings in one language")
    parser.add_argument("--model", default="base")
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--seconds", type=float, default=60, help="of each stream")
    parser.add_argument("--delay", default="low", choices=["low", "medium", "high", "xhigh"])
    given = parser.parse_args()
    runs.set_environment(1)
    items, (first, *others) = read_manifest(given.manifest), sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {first})  # The server inherits it.
    with TemporaryDirectory() as folder, server(given.model, 1, folder) as served:
        os.sched_setaffinity(0, others or {first})
        asyncio.run(
            measure(served, items, 1, min(item.seconds for item in items) + PAUSE + 1, given.delay)
        )  # Warms up.
        rows = [asyncio.run(measure(served, items, count, given.seconds, given.delay)) for count in given.streams]
    print(f"{given.model}, one core, delay: {given.delay}, seconds: {given.seconds:g}\n\n{table(rows, COLUMNS)}")


if __name__ == "__main__":
    main()
