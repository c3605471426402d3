"""Harder copies of a recording: under music, very quiet, or at telephone bandwidth."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from .corpus import CACHE, RATE, Item, building, digest, read_samples, write_wav

MUSIC_BELOW_SPEECH = {"music-10": 10, "music-0": 0}  # Decibels.
CONDITIONS = (*MUSIC_BELOW_SPEECH, "quiet", "8khz")
QUIET_DBFS = -40


def degraded(item: Item, condition: str, music: list[Path]) -> Item:
    """The item with its audio replaced by a copy under the condition, which is written once."""
    tracks = music if condition in MUSIC_BELOW_SPEECH else []
    path = CACHE / "conditions" / digest(condition, item.audio, *tracks) / f"{item.audio.stem}.wav"
    if not path.exists():
        rate = 8000 if condition == "8khz" else RATE
        samples = read_samples(item.audio, rate)
        if condition == "quiet":
            samples = at_level(samples, QUIET_DBFS)
        elif condition in MUSIC_BELOW_SPEECH:
            samples = mixed(samples, np.concatenate(list(map(read_samples, tracks))), MUSIC_BELOW_SPEECH[condition])
        with building(path) as target:
            write_wav(target, [samples], rate)
    return replace(item, audio=path)


def mixed(speech: np.ndarray, music: np.ndarray, decibels: float) -> np.ndarray:
    """Speech with looped music that many decibels below it, turned down if the sum would clip."""
    mix = speech + at_level(np.resize(music, len(speech)), level(speech) - decibels)
    return mix / max(1, np.abs(mix).max())


def at_level(samples: np.ndarray, dbfs: float) -> np.ndarray:
    return samples * 10 ** ((dbfs - level(samples)) / 20)


def level(samples: np.ndarray) -> float:
    """The root mean square of the whole recording, in decibels of full scale."""
    return float(10 * np.log10(np.mean(np.square(samples, dtype=np.float64)) + 1e-20))
