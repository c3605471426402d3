"""Merge neighbouring frames that are alike, as in a pause or a long vowel, so that later layers have less to do.

A merged frame is the mean of two, and has log 2 added to its attention scores so that it still counts twice.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LIKENESS = 0.7  # Cosine. At 0.6 a tenth more frames go, and errors begin to rise.


def merge_frames(x: Tensor, bias: Tensor | None, audio: int) -> tuple[Tensor, Tensor, Tensor]:
    """One window's x [1, f, d] and bias [f], of which the first `audio` frames may merge.

    Returns both for the frames that remain, and where each old frame went [f].
    """
    frames = x[0, :audio]
    centred = frames - frames.mean(0)
    standard = F.normalize(centred.mul_(centred.square().mean(0).add_(1e-9).rsqrt_()), dim=1)
    firsts = torch.from_numpy(_best_pairs(torch.linalg.vecdot(standard[1:], standard[:-1]).numpy()))
    stays = torch.ones(x.shape[1], dtype=torch.bool).index_fill_(0, firsts + 1, False)
    places = stays.cumsum(0) - 1
    merged, bias = x[:, stays], x.new_zeros(int(stays.sum())) if bias is None else bias[stays]
    merged[0, places[firsts]] = (frames[firsts] + frames[firsts + 1]) / 2
    bias[places[firsts]] += math.log(2)
    return merged, bias, places


def _best_pairs(likeness: np.ndarray) -> np.ndarray:
    """The first frames of pairs that do not overlap, the most alike first. `likeness[i]` is that of i and i + 1."""
    taken, firsts = bytearray(len(likeness) + 1), []
    for first in np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness >= LIKENESS)].tolist():
        if not (taken[first] or taken[first + 1]):
            taken[first] = taken[first + 1] = 1
            firsts.append(first)
    return np.array(firsts, np.int64)
