"""Sound whose timestamps overlap those of the sound before it.

If it repeats what was there, it is left out. If it is new, it is kept, and the pauses after it are shortened until the
sound is on the container's clock again.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from . import RATE
from .clock import TOLERANCE
from .damage import Damage
from .demuxer import AUDIBLE_GAP, MAX_OVERLAP
from .source import Chunk

REMEMBERED = round((MAX_OVERLAP + 0.1) * RATE)
ALIKE = 0.85  # The correlation of sound with its copy.
INAUDIBLE = 1e-3  # -60 dBFS.
STEP = 160  # Samples taken out of a pause at a time.
PAUSE = 1e-3  # Of the loudest power nearby.
QUIETEST = 10  # Per cent of the time that counts as a pause where there is no true one, as under music.


def without_overlaps(chunks: Iterable[Chunk], damage: Damage) -> Iterator[Chunk]:
    reached: int | None = None  # By the timestamps.
    late = 0  # Samples by which the sound is behind them.
    recent = np.zeros(0, np.float32)
    for chunk in chunks:
        overlap = 0 if reached is None else reached - chunk.position
        if overlap > AUDIBLE_GAP * RATE and _is_new(chunk.samples[:, :overlap], recent, overlap):
            damage.overlapped((chunk.position + overlap) / RATE, overlap / RATE)
            late += overlap
        elif overlap > 0:
            chunk = chunk._replace(position=chunk.position + overlap, samples=chunk.samples[:, overlap:])
        else:
            late = max(0, late + overlap)  # A gap absorbs the delay, as a pause does.
        reached = chunk.end
        with np.errstate(all="ignore"):  # What is not a number is refused later.
            recent = np.concatenate([recent, chunk.samples[:, -REMEMBERED:].sum(0)])[-REMEMBERED:]
        samples = _shortened(chunk.samples, late) if late else chunk.samples
        yield chunk._replace(position=chunk.position + late, samples=samples)
        late -= chunk.samples.shape[1] - samples.shape[1]


def _is_new(samples: np.ndarray, recent: np.ndarray, overlap: int) -> bool:
    if np.abs(samples).max(initial=0) < INAUDIBLE:
        return False
    slack = round(2 * TOLERANCE * RATE)
    # Differences, so that hum does not make two sounds alike.
    new, old = np.diff(samples.sum(0)), np.diff(recent[-overlap - slack :][: samples.shape[1] + 2 * slack])
    size = len(new) + len(old) + 2
    match = np.fft.irfft(np.fft.rfft(old, size) * np.fft.rfft(new, size).conj(), size).max()
    return not match > ALIKE * np.linalg.norm(new) * np.linalg.norm(old[slack : slack + len(new)]) > 0


def _shortened(samples: np.ndarray, most: int) -> np.ndarray:
    """Without up to `most` samples of its pauses, the deepest first."""
    steps = samples.shape[1] // STEP
    if steps < 50:
        return samples
    power = np.square(samples[:, : steps * STEP]).reshape(len(samples), steps, STEP).sum((0, 2))
    power = np.convolve(np.pad(power, 4, mode="maximum"), np.ones(9), "valid")  # A stop inside a word is no pause.
    pauses = np.count_nonzero(power <= max(PAUSE * power.max(), np.percentile(power, QUIETEST)))
    dropped = (np.argsort(power, kind="stable")[:pauses, None] * STEP + np.arange(STEP)).ravel()[:most]
    return np.delete(samples, dropped, axis=1)
