"""Sound tracks with subtitles whose right times are known, and the faults that subtitle files have.

Cue times come from the level of the clean speech or from the corpus's own labels, never from a voice detector.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from .conditions import at_level, mixed
from .corpus import RATE, Item, read_manifest, read_samples

HOP = RATE // 100
SHORTEST_PAUSE, LONGEST_CUE = 0.2, 6.5  # Seconds.
SPEECH_DBFS = -26
FRAME_RATE_RATIOS = (25 / 23.976, 23.976 / 25, 25 / 24, 24 / 25, 1.001, 1 / 1.001)
FAULTS = ("in sync", "offset", "frame rate", "other drift", "cuts", "all three")
Random = np.random.Generator


@dataclass(frozen=True)
class Film:
    name: str
    samples: np.ndarray
    lines: np.ndarray  # [n, 2]: when the speech of each cue starts and ends.
    is_labelled: bool = False  # The lines are the corpus's own, and serve as cues as they are.


def films(folder: Path, held_out: bool) -> list[Film]:
    """Seven films of 4 to 10 minutes. The two sets share no recording and no music."""
    half, random = slice(int(held_out), None, 2), np.random.default_rng(int(held_out))
    first, second = read_manifest(folder / "long")[half]
    clips = [item for name in ("short", "languages") for item in read_manifest(folder / name)[half]]
    sounds = read_manifest(folder / "no-speech")
    (music,) = [read_samples(item.audio) for item in sounds if item.seconds > 30][half]
    effects = [read_samples(item.audio) for item in sounds if item.seconds <= 30][half]
    talks = read_manifest(folder / "conversations")
    if held_out:
        talk = _talk("meetings", [item for item in talks if item.extra["kind"] == "real"])
    else:
        talk = _talk("talks", [item for item in talks if item.extra["kind"] == "joined"][2:4])
    reading, other = read_samples(first.audio), read_samples(second.audio)
    utterances = np.array([utterance[:2] for utterance in second.extra["utterances"]])
    speech = [read_samples(item.audio) for item in clips]
    quiet, loud = (dialogue(speech, effects, 600, random) for _ in range(2))
    return [
        Film("reading", reading, lines_of(reading, random)),
        Film("reading, music 5 dB below", mixed(other, music, 5), lines_of(other, random)),
        Film("reading, a cue to an utterance", other, utterances, is_labelled=True),
        talk,
        Film("dialogue, effects", quiet.samples, quiet.lines),
        Film("dialogue, music as loud", mixed(loud.samples, music, 0), loud.lines),
        Film("dialogue, noise 5 dB below", mixed(quiet.samples, random.normal(size=RATE * 60), 5), quiet.lines),
    ]


def dialogue(clips: list[np.ndarray], effects: list[np.ndarray], seconds: float, random: Random) -> Film:
    """Clips in random order and at varying levels. Now and then a scene without speech lies between two."""
    samples, lines, at = np.zeros(round(seconds * RATE), np.float32), [], 3 * RATE
    while len(clip := clips[random.integers(len(clips))]) + at < len(samples):
        samples[at : at + len(clip)] += at_level(clip, SPEECH_DBFS + random.uniform(-8, 4))
        lines.append(lines_of(clip, random) + at / RATE)
        at += len(clip) + round(RATE * (random.uniform(4, 40) if random.random() < 0.1 else random.uniform(-0.2, 0.8)))
    for at in random.integers(len(samples) - 6 * RATE, size=round(seconds / 20)):
        effect = at_level(effects[random.integers(len(effects))], SPEECH_DBFS - random.uniform(0, 12))
        samples[at : at + len(effect)] += effect
    return Film("dialogue", samples / max(1, np.abs(samples).max()), np.concatenate(lines))


def _talk(name: str, items: list[Item]) -> Film:
    parts = [read_samples(item.audio) for item in items]
    starts = np.cumsum([0, *map(len, parts)]) / RATE
    turns = [np.add(turn[:2], at) for item, at in zip(items, starts, strict=False) for turn in item.extra["turns"]]
    lines: list[tuple[float, float]] = []
    for start, end in sorted(map(tuple, turns)):
        if not lines or end > lines[-1][1]:  # What is said under another's turn gets no cue.
            lines += pairwise(np.linspace(start, end, 2 + int((end - start) // LONGEST_CUE)))
    return Film(name, np.concatenate(parts), np.array(lines))


def lines_of(clean: np.ndarray, random: Random) -> np.ndarray:
    """Phrases between pauses. Short ones may share a line, and a long one is broken where there is no pause."""
    level = 10 * np.log10(clean[: len(clean) // HOP * HOP].reshape(-1, HOP).var(axis=1) + 1e-9)
    loud = np.zeros(len(level), bool)
    for block in np.array_split(np.arange(len(level)), 1 + len(level) // 2000):
        floor, peak = np.percentile(level[block], [5, 95])
        loud[block] = level[block] > max(peak - 25, (floor + peak) / 2)
    times = np.flatnonzero(loud) / 100
    lines: list[tuple[float, float]] = []
    for phrase in np.split(times, np.flatnonzero(np.diff(times) > SHORTEST_PAUSE) + 1):
        start, end = phrase[0], phrase[-1]
        if end - start < 0.15:
            continue
        if lines and start - lines[-1][1] < 0.8 and end - lines[-1][0] < random.uniform(2, LONGEST_CUE):
            start = lines.pop()[0]
        lines += pairwise(np.linspace(start, end, 2 + int((end - start) // LONGEST_CUE)))
    return np.array(lines).reshape(-1, 2)


def cues_of(film: Film, is_sloppy: bool, random: Random) -> np.ndarray:
    """A careful subtitler's times, or a careless one's, who also skips lines and adds signs."""
    if film.is_labelled:
        return film.lines
    cues = film.lines.copy()
    if is_sloppy:
        cues = cues[random.random(len(cues)) > 0.08]
        cues[:, 0] += random.normal(-random.uniform(0, 0.25), 0.15, len(cues))
        cues[:, 1] += random.uniform(0, random.uniform(0.5, 1.4), len(cues))
        signs = random.uniform(0, cues.max(), len(cues) // 25)
        cues = np.concatenate([cues, np.stack([signs, signs + 3], axis=1)])
    else:
        cues += random.normal([-0.03, random.uniform(0, 0.5)], 0.05, cues.shape)
    cues = cues[np.argsort(cues[:, 0])].clip(0)
    cues[:, 1] = np.maximum(cues[:, 1], cues[:, 0] + 0.83)
    before_next = cues[1:, 0] - 0.08
    cues[:-1, 1] = np.where(before_next - cues[:-1, 1] < 0.4, before_next, cues[:-1, 1])
    return cues[cues[:, 1] - cues[:, 0] > 0.3]


def with_fault(cues: np.ndarray, fault: str, random: Random, cuts: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """The cues of another release, and the right start of each: NaN for those of a scene that the film lacks."""
    truth, cues = cues[:, 0].copy(), cues.copy()
    if fault in ("cuts", "all three"):
        places = (np.arange(cuts) + random.uniform(0.25, 0.75, cuts)) / cuts * len(cues)
        for index in places.astype(int)[::-1]:
            cues, truth = _cut(cues, truth, index, np.exp(random.uniform(np.log(1), np.log(45))), random)
    if fault in ("frame rate", "all three"):
        cues *= random.choice(FRAME_RATE_RATIOS)
    if fault == "other drift":
        cues *= 1 + random.choice([-1, 1]) * random.uniform(0.002, 0.03)
    if fault not in ("in sync", "cuts"):
        cues += random.choice([-1, 1]) * np.exp(random.uniform(np.log(0.7), np.log(55)))
    kept = cues[:, 0] >= 0
    return cues[kept].round(3), truth[kept]


def _cut(cues: np.ndarray, truth: np.ndarray, index: int, seconds: float, random: Random) -> tuple[np.ndarray, ...]:
    at, head = cues[index, 0], cues[:index]
    if random.random() < 0.5:  # The other release lacks these seconds.
        rest = cues[:, 0] >= at + seconds
        return np.concatenate([head, cues[rest] - seconds]), np.concatenate([truth[:index], truth[rest]])
    scene = cues[random.integers(len(cues) // 2) :]
    scene = scene[scene[:, 1] < scene[0, 0] + seconds] - scene[0, 0] + at
    return np.concatenate([head, scene, cues[index:] + seconds]), np.insert(truth, index, np.full(len(scene), np.nan))
