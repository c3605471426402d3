"""Fold a short window's padding. Stock weights need it, but one frame in a few, given their attention, does as well."""

import math
from dataclasses import dataclass

import numpy as np

from .checkpoint import Dimensions


@dataclass(frozen=True)
class Fold:
    stride: int  # Padding frames that one kept frame stands for.
    tail: int  # The window's last frames stay whole, since the model draws on them far more than on the others.


GENTLE = Fold(3, 50)  # What turbo needs, and so what a size that was not measured gets.
FOLDS = {4: Fold(5, 0), 6: Fold(5, 4), 12: Fold(9, 4)}  # By the encoder's layers: tiny, base and small.


def fold_for(dimensions: Dimensions) -> Fold:
    return FOLDS.get(dimensions.encoder_layers, GENTLE)


def kept_frames(frames: int, keep: int, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Which of a window's frames stay when it is folded from `keep` on, and the log of each one's weight."""
    tail = max(frames - fold.tail, keep)
    sparse = np.arange(keep + fold.stride // 2, tail, fold.stride)
    kept = np.concatenate([np.arange(keep), sparse, np.arange(tail, frames)])
    bias = np.zeros(len(kept), np.float32)
    bias[keep : keep + len(sparse)] = math.log(fold.stride)
    return kept, bias
