"""Make conversations out of read speech, with known turns, to choose constants on and to score speakers with.

python -m benchmarks.talks FOLDER... --out FOLDER [--count 36] [--seed 0]

A clip's reader is its name up to the first hyphen, as in LibriSpeech. A long recording lists `utterances`, and of its
`--readers` readers, who follow one another for about equal times, only the middle of each one's share is used.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from .conditions import at_level, level
from .corpus import RATE, Item, read_manifest, read_samples, write_wav

Turn = tuple[float, float, str]
STEP = RATE // 100
REPLY = 1.0  # Seconds. A turn this short is a reply.
COUNTS = (1, 2, 2, 3, 4, 6, 2, 3, 5, 8, 1, 4)
LENGTHS = (30, 60, 120, 180, 90)  # Seconds.
ROOMS = ("dry", "room", "room", "hall", "room", "telephone", "room")


def runs_of_sound(samples: np.ndarray) -> list[tuple[int, int]]:
    """The stretches between pauses of 0.15 s or more, in samples."""
    power = 10 * np.log10(samples[: len(samples) // STEP * STEP].reshape(-1, STEP).var(axis=1) + 1e-10)
    loud = np.flatnonzero(power > max(np.percentile(power, 95) - 27, np.percentile(power, 5) + 6))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > 15) + 1)
    return [(max(run[0] - 3, 0) * STEP, (run[-1] + 4) * STEP) for run in runs if len(run) >= 15]


def utterances_by_reader(items: list[Item], readers: int) -> dict[str, list[np.ndarray]]:
    found = defaultdict(list)
    for item in items:
        samples = read_samples(item.audio)
        if "utterances" not in item.extra:
            found[item.audio.stem.split("-")[0]].append(samples)
        for start, end, _ in item.extra.get("utterances", ()):
            reader, place = divmod((start + end) / 2 / item.seconds * readers, 1)
            if 0.15 < place < 0.85:
                found[f"{item.audio.stem}/{reader:.0f}"].append(samples[round(start * RATE) : round(end * RATE)])
    return found


def turns_of(utterances: list[np.ndarray], random: np.random.Generator) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """One reader's speech, cut in pauses into turns and replies. No sound is used twice."""
    turns, replies = [], []
    for index in random.permutation(len(utterances)):
        runs = runs_of_sound(utterances[index])
        while runs:
            count = 1 if runs[0][1] - runs[0][0] < REPLY * RATE else random.integers(1, 5)
            sound, runs = utterances[index][runs[0][0] : runs[:count][-1][1]], runs[count:]
            (replies if len(sound) < REPLY * RATE else turns).append(sound)
    return turns, replies


def in_room(samples: np.ndarray, room: str, random: np.random.Generator) -> np.ndarray:
    """As heard from one seat."""
    size = 2 ** (len(samples) + RATE).bit_length()
    spectrum = np.fft.rfft(samples, size)
    if room == "telephone":
        hertz = np.fft.rfftfreq(size, 1 / RATE)
        spectrum *= (hertz > 300) & (hertz < 3400)
    elif room != "dry":
        decay, below_direct = (0.3, 8) if room == "room" else (0.6, 2)
        response = random.normal(size=RATE // 2) * 10 ** (-3 * np.arange(RATE // 2) / RATE / decay)
        response *= 10 ** (-below_direct / 20) / np.linalg.norm(response)
        response[0] = 1
        spectrum *= np.fft.rfft(response, size)
    return np.fft.irfft(spectrum, size)[: len(samples)]


def unsteady(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """People vary more than readers do, so each turn gets a pitch and a place in the room of its own."""
    times = np.arange(len(samples))
    return in_room(np.interp(times * random.uniform(0.965, 1.035), times, samples, right=0), "room", random)


def talk(
    voices: dict[str, list[np.ndarray]], seconds: float, room: str, random: np.random.Generator
) -> tuple[np.ndarray, list[Turn]]:
    """Some talk more than others, a quarter of the turns are replies, and some start before the last has ended."""
    names, left = list(voices), {name: turns_of(voices[name], random) for name in voices}
    shares = random.dirichlet(np.full(len(names), 3.0))
    tracks = np.zeros((len(names), round((seconds + 40) * RATE)))
    turns: list[Turn] = []
    now, last = 0.5, -1
    while now < seconds and any(long for long, _ in left.values()):
        chances = shares * [bool(left[name][0]) * (0.3 if who == last else 1) for who, name in enumerate(names)]
        who = int(random.choice(len(names), p=chances / chances.sum()))
        long, replies = left[names[who]]
        has_spoken = any(turn[2] == names[who] for turn in turns)
        sound = (replies if replies and has_spoken and random.random() < 0.25 else long).pop()
        overlap = 0.0 if who == last or len(sound) < REPLY * RATE else 1.0 if random.random() < 0.1 else 0.3
        start = max(now + random.uniform(0.05 - overlap, 0.7), turns[-1][0] + 0.3 if turns else 0)
        first = round(start * RATE)
        heard = unsteady(sound, random) if room == "far" else sound
        tracks[who, first : first + len(sound)] += at_level(heard, -26 + random.normal(0, 4 if room == "far" else 2))
        turns.append((round(start, 2), round(start + len(sound) / RATE, 2), names[who]))
        now, last = max(now, turns[-1][1]), who
    mix = np.sum([in_room(track, room, random) for track in tracks[:, : round((now + 0.5) * RATE)]], axis=0)
    hiss = at_level(np.convolve(random.normal(size=len(mix)), 0.8 ** np.arange(16), "same"), level(mix))
    below_speech = random.uniform(8, 18) if room == "far" else random.uniform(15, 35)
    return at_level(mix + hiss * 10 ** (-below_speech / 20), -26), turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="each holds a manifest.jsonl")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--count", type=int, default=36)
    parser.add_argument("--readers", type=int, default=3, help="in each long recording")
    parser.add_argument("--rooms", nargs="+", choices=[*dict.fromkeys(ROOMS), "far"], default=ROOMS, help="in turn")
    parser.add_argument("--seconds", nargs="+", type=float, default=LENGTHS, help="in turn")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    random = np.random.default_rng(given.seed)
    folders = [utterances_by_reader(read_manifest(folder), given.readers) for folder in given.folders]
    given.out.mkdir(parents=True, exist_ok=True)
    with open(given.out / "manifest.jsonl", "w") as manifest:
        for number in range(given.count):
            count, seconds, room = (each[number % len(each)] for each in (COUNTS, given.seconds, given.rooms))
            # A talk draws on one folder, so a reader who is in two folders never meets themselves.
            enough = [voices for voices in folders if len(voices) >= count]
            voices = enough[random.integers(len(enough))]
            chosen = {str(name): voices[name] for name in random.choice(list(voices), count, replace=False)}
            samples, turns = talk(chosen, max(seconds, 15 * count), room, random)
            path = write_wav(given.out / f"talk-{number}.wav", [samples])
            line = {"audio": path.name, "text": "", "language": "en", "seconds": len(samples) / RATE, "kind": room}
            print(json.dumps(line | {"speakers": len({turn[2] for turn in turns}), "turns": turns}), file=manifest)


if __name__ == "__main__":
    main()
