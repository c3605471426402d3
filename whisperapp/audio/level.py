"""How loud sound is."""

import numpy as np

FRAME = 512  # Samples; the voice detector's frames too.
STEADY = 4.0  # dB. Syllables move the level by more than this, even under music.


def frame_levels(samples: np.ndarray) -> np.ndarray:
    """[k * FRAME] -> [k] in dBFS."""
    return 10 * np.log10(samples.reshape(-1, FRAME).var(axis=1) + 1e-9)


def normalise_gain(samples: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Quiet sound brought up to the level of ordinary speech, which both networks were trained on."""
    gain = min(-26.0 - _percentile(level, 95), 40.0)
    return samples * np.float32(10 ** (gain / 20)) if gain > 0 else samples


def _percentile(values: np.ndarray, percent: float) -> float:
    """NumPy's own holds the interpreter's lock for ten times as long."""
    return float(np.interp(percent / 100 * (len(values) - 1), np.arange(len(values)), np.sort(values)))
