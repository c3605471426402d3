"""The choice of a token: temperature, top-k and top-p."""

from dataclasses import dataclass

import torch
from torch import Tensor

_COLDEST = 1e-6
_NEGLIGIBLE = 1e-25
_DIGIT = 15  # A float32 between 0 and 1 has two digits of this many bits.


@dataclass(frozen=True)
class Sampler:
    top_k: int | None = None
    top_p: float | None = None

    def __call__(self, logprobs: Tensor, temperature: Tensor, uniform: Tensor) -> Tensor:
        """Tokens [rows], drawn by inverse CDF from `uniform` [rows]; the likeliest where `temperature` [rows] is 0."""
        best_score, best = logprobs.max(1, keepdim=True)
        weights = self.weights(logprobs - best_score, temperature)
        totals = weights.cumsum(1)
        drawn = torch.searchsorted(totals, uniform[:, None] * totals[:, -1:], right=True)
        drawn.clamp_(max=weights.shape[1] - 1)
        # Rounding may land a draw on a token without weight.
        stands = (temperature[:, None] > 0) & (weights.gather(1, drawn) > 0)
        return torch.where(stands, drawn, best)[:, 0]

    def weights(self, scores: Tensor, temperature: Tensor) -> Tensor:
        """Each token's chance, up to a factor, from scores whose highest is 0. Ties at a cut are all kept."""
        # exp is many times slower on a CPU where its result underflows.
        weights = (scores / temperature.clamp(min=_COLDEST)[:, None]).clamp_(min=-60).exp_()
        torch.threshold_(weights, _NEGLIGIBLE, 0)
        if self.top_k is not None and self.top_k < scores.shape[1]:
            weights *= scores >= scores.topk(self.top_k).values[:, -1:]
        if self.top_p is not None and self.top_p < 1:
            weights *= _nucleus(weights, self.top_p)
        return weights


def _nucleus(weights: Tensor, share: float) -> Tensor:
    """Marks the fewest tokens that hold `share` of each row's weight.

    Positive floats order as their bits do, so two histograms find the cut exactly, for a fraction of a sort's cost.
    """
    bits = weights.view(torch.int32).long()
    left_out = weights.sum(1, keepdim=True) * (1 - share)
    cut = torch.zeros_like(bits[:, :1])
    for shift in (_DIGIT, 0):
        digits = ((bits - cut) >> shift).clamp_(0, 1 << _DIGIT)
        histogram = weights.new_zeros(len(weights), (1 << _DIGIT) + 1).scatter_add_(1, digits, weights)
        cut += torch.searchsorted(histogram.cumsum(1), left_out, right=True) << shift
    return bits >= cut
