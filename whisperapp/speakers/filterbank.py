"""Kaldi's log-mel filterbank, which the embedding network was trained on.

torchaudio has it too, but fails to import beside a build of torch that it was not made for.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..audio import RATE

BINS = 80
FRAME_RATE = 100
LENGTH, HOP, FFT = 400, RATE // FRAME_RATE, 512
PREEMPHASIS = 0.97


def filterbank(samples: np.ndarray) -> np.ndarray:
    """float32 [at least LENGTH] -> [frames, BINS]"""
    frames = sliding_window_view(samples, LENGTH)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= PREEMPHASIS * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    spectrum = np.fft.rfft(frames * _POVEY_WINDOW, FFT)
    # A sum over each triangle's few frequencies, since a matrix product would wake the threads of NumPy's BLAS.
    power = (spectrum.real**2 + spectrum.imag**2)[:, _FREQUENCIES] * _TRIANGLES[_FILTERS, _FREQUENCIES]
    energies = np.add.reduceat(power, np.searchsorted(_FILTERS, np.arange(BINS)), axis=1)
    return np.log(energies.clip(min=np.finfo(np.float32).eps))


def _triangles() -> np.ndarray:
    """[BINS, frequencies]: evenly spaced from 20 Hz up, and straight on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(FFT, 1 / RATE) / 700)
    corners, step = np.linspace(np.log1p(20 / 700), mels[-1], BINS + 2, retstep=True)
    return (1 - np.abs(mels - corners[1:-1, None]) / step).clip(min=0).astype(np.float32)


_POVEY_WINDOW = (np.hanning(LENGTH) ** 0.85).astype(np.float32)
_TRIANGLES = _triangles()
_FILTERS, _FREQUENCIES = np.nonzero(_TRIANGLES)
