"""Merge neighbouring frames that are alike, as in a pause or a long vowel, so that later work has less to do.

A merged frame is the mean of two. The log of how many it stands for is added to its attention scores.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .checkpoint import Dimensions
from .packing import Packing

# For the sizes that were measured, by their encoder's and decoder's layers: after which layers of the encoder frames
# are merged, and from what likeness, a cosine. Merging earlier or more adds errors, above all in an echoing room.
SCHEDULES = {
    (6, 6): {1: 0.8, 6: 0.7},  # base
    (12, 12): {3: 0.7, 12: 0.7},  # small
    (32, 4): {4: 0.7},  # turbo
}
SAMPLED = 4  # Every so many frames give each channel's mean and spread.


@dataclass(frozen=True)
class Encoded:
    features: Tensor  # [1, frames, width], before the encoder's last norm.
    packing: Packing
    places: Tensor | None = None  # If frames were merged, where each of the one window's went.


def merge_schedule(dimensions: Dimensions) -> dict[int, float]:
    return SCHEDULES.get((dimensions.encoder_layers, dimensions.decoder_layers), {})


def merge_frames(audio: Encoded, padding: int, least: float) -> Encoded:
    """Merge one window's frames that are at `least` this alike, except for the last `padding`."""
    x = audio.features[0]
    firsts = torch.from_numpy(_best_pairs(_likeness(x[: len(x) - padding].numpy()), least))
    stays = torch.ones(len(x), dtype=torch.bool).index_fill_(0, firsts + 1, False)
    places, sizes = stays.cumsum(0) - 1, audio.packing.bias.exp()
    merged = x.index_select(0, stays.nonzero()[:, 0])
    merged.index_copy_(0, places[firsts], x.index_select(0, firsts).lerp_(x.index_select(0, firsts + 1), 0.5))
    bias = x.new_zeros(len(merged)).index_add_(0, places, sizes).log_()
    packing = Packing.of([(len(merged), 0)], bias, torch.tensor)
    return Encoded(merged[None], packing, places if audio.places is None else places[audio.places])


def _likeness(frames: np.ndarray) -> np.ndarray:
    """The cosine of each frame and the next, once each channel is standardised."""
    sample = frames[::SAMPLED]
    standard = frames - sample.mean(0)
    standard *= 1 / (sample.std(0) + 1e-5)
    lengths = np.sqrt(np.vecdot(standard, standard)) + 1e-9
    return np.vecdot(standard[:-1], standard[1:]) / (lengths[:-1] * lengths[1:])  # type: ignore[no-any-return]


def _best_pairs(likeness: np.ndarray, least: float) -> np.ndarray:
    """The first frames of pairs that do not overlap, the most alike first. `likeness[i]` is that of i and i + 1."""
    taken, firsts = bytearray(len(likeness) + 1), []
    for first in np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness >= least)].tolist():
        if not (taken[first] or taken[first + 1]):
            taken[first] = taken[first + 1] = 1
            firsts.append(first)
    return np.array(firsts, np.int64)
