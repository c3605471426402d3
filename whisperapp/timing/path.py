"""Walk through a window frame by frame, giving each to the token that attends to it or to a pause."""

import numpy as np
import torch

from ..models.jit import cached_jit
from ..models.vad import FRAME

STEP = 320  # Samples to an encoder frame.

# Scores are in nats, like the log of attention. Accuracy is flat for a good way around each of them.
FLOOR = 1e-4  # Attention below this says nothing more.
PAUSE_SCORE = -6.0  # A token must attend to an ordinary frame more than this to keep it from a pause.
PAUSE_COST = 5.0  # So that the closure of a "p" is not a pause.
ABOVE_NOISE, BELOW_PEAK = 8.0, 30.0  # Decibels between which a frame counts as sound.
BANDS = [2, 12, 30, 70]  # Lower edges in 50 Hz bins, so that hum hides no "s", and hiss no "m".


def pause_scores(samples: np.ndarray, voice: np.ndarray | None, frames: int) -> np.ndarray:
    """How well each frame does as a pause, by its level against its surroundings and by the voice detector."""
    padded = np.pad(samples, (0, STEP)) if len(samples) < frames * STEP else samples
    framed = torch.from_numpy(padded[: frames * STEP]).view(frames, STEP)
    spectra = torch.fft.rfft(framed * torch.hann_window(STEP, False, device="cpu")).numpy()
    level = 10 * np.log10(np.add.reduceat(spectra.real**2 + spectra.imag**2, BANDS, axis=1) + 1e-10)
    edged = _edged(level, 1)
    noise = _around(np.minimum, (edged[:-2] + level + edged[2:]) / 3, 75)
    peak = _around(np.maximum, level.max(1, keepdims=True), 25)
    audible = np.minimum(level - noise - ABOVE_NOISE, level - peak + BELOW_PEAK).max(1)
    scores = PAUSE_SCORE - np.clip(audible / 2, -2, 1)
    if voice is not None and len(voice):
        scores += 1 - np.interp((np.arange(frames) + 0.5) * STEP / FRAME - 0.5, np.arange(len(voice)), voice)
    return scores.astype(np.float32)  # type: ignore[no-any-return]


def token_frames(attention: np.ndarray, pauses: np.ndarray, opens_word: np.ndarray) -> np.ndarray:
    """Each token's first frame and the frame after its last, [tokens, 2], from attention [tokens, frames]."""
    split = -(-len(attention) // len(pauses))  # Every token needs a frame, even in text far too long for its audio.
    scores = np.log(np.fmax(attention, 0) + FLOOR, dtype=np.float32)
    return _best_path(scores.T.repeat(split, axis=0), pauses.repeat(split), opens_word) / split  # type: ignore[no-any-return]


def _around(extreme: np.ufunc, values: np.ndarray, reach: int) -> np.ndarray:
    """The least or greatest of values [frames, bands] within `reach` frames of each. Each pass doubles the span."""
    values, span = _edged(values, reach), 1
    while step := min(span, 2 * reach + 1 - span):
        values, span = extreme(values[:-step], values[step:]), span + step
    return values


def _edged(values: np.ndarray, reach: int) -> np.ndarray:
    return values.take(np.arange(-reach, len(values) + reach), axis=0, mode="clip")


@cached_jit
def _best_path(scores: np.ndarray, pauses: np.ndarray, opens_word: np.ndarray) -> np.ndarray:
    """Viterbi's algorithm. State 2k + 1 is token k, and state 2k the pause before it, which only words may have."""
    frames, tokens = scores.shape
    last = 2 * tokens
    best = np.full(last + 1, -np.inf)
    best[0] = 0.0
    advanced = np.zeros((frames, last + 1), np.int8)
    for frame in range(frames):
        for state in range(last, -1, -1):
            score, step = best[state], 0
            if state % 2:
                if best[state - 1] > score:
                    score, step = best[state - 1], 1
                if state > 1 and best[state - 2] > score:
                    score, step = best[state - 2], 2
                best[state] = score + scores[frame, state // 2]
            elif state == last or opens_word[state // 2]:
                cost = PAUSE_COST if state < last else 0.0
                if state > 0 and best[state - 1] - cost > score:
                    score, step = best[state - 1] - cost, 1
                best[state] = score + pauses[frame]
            advanced[frame, state] = step
    spans = np.zeros((tokens, 2), np.int64)
    state = last if best[last] > best[last - 1] else last - 1
    for frame in range(frames - 1, -1, -1):
        if state % 2:
            spans[state // 2, 0] = frame
            spans[state // 2, 1] = max(spans[state // 2, 1], frame + 1)
        state -= advanced[frame, state]
    return spans
