"""The choice of a token: temperature, top-k and top-p."""

import torch
from torch import Tensor

from .history import History
from .rule import Rule
from .vocabulary import Vocabulary

_COLDEST = 1e-6
_NEGLIGIBLE = 1e-25
_DIGIT = 15  # A float32 between 0 and 1 has two digits of this many bits.


class Sampler(Rule):
    def __init__(self, vocabulary: Vocabulary, top_k: int | None = None, top_p: float | None = None) -> None:
        self._most = top_k if top_k and top_k < vocabulary.size else 0
        self._top_k = vocabulary.tensor([[self._most]])
        self._has_top_p = int((top_p or 1) < 1)
        self._left_out = vocabulary.tensor([[1 - (top_p or 1)]], torch.float32)

    def __call__(self, logprobs: Tensor, history: History, temperature: Tensor, uniform: Tensor) -> Tensor:
        """Tokens [rows], drawn by inverse CDF from `uniform` [rows]; the likeliest where `temperature` [rows] is 0."""
        best_score, best = logprobs.max(1, keepdim=True)
        weights = self.weights(logprobs - best_score, history, temperature)
        totals = weights.cumsum(1)
        drawn = torch.searchsorted(totals, uniform[:, None] * totals[:, -1:], right=True)
        drawn.clamp_(max=weights.shape[1] - 1)
        # Rounding may land a draw on a token without weight.
        stands = (temperature[:, None] > 0) & (weights.gather(1, drawn) > 0)
        return torch.where(stands, drawn, best)[:, 0]

    def weights(self, scores: Tensor, history: History, temperature: Tensor) -> Tensor:
        """Each token's chance, up to a factor, from scores whose highest is 0. Ties at a cut are all kept."""
        # exp is many times slower on a CPU where its result underflows.
        weights = (scores / temperature.clamp(min=_COLDEST)[:, None]).clamp_(min=-60).exp_()
        torch.threshold_(weights, _NEGLIGIBLE, 0)
        if self._most:
            top_k = history.setting(self._top_k).expand(len(scores), 1)
            best = scores.topk(min(self._most, scores.shape[1])).values
            least = best.gather(1, (top_k - 1).clamp_(0, best.shape[1] - 1))
            weights *= (scores >= least) | (top_k == 0)
        if self._has_top_p:
            weights *= _nucleus(weights, history.setting(self._left_out))
        return weights


def _nucleus(weights: Tensor, share: Tensor) -> Tensor:
    """Marks the fewest tokens that hold all but `share` of each row's weight.

    Positive floats order as their bits do, so two histograms find the cut exactly, for a fraction of a sort's cost.
    """
    bits = weights.view(torch.int32).long()
    left_out = weights.sum(1, keepdim=True) * share
    cut = torch.zeros_like(bits[:, :1])
    for shift in (_DIGIT, 0):
        digits = ((bits - cut) >> shift).clamp_(0, 1 << _DIGIT)
        histogram = weights.new_zeros(len(weights), (1 << _DIGIT) + 1).scatter_add_(1, digits, weights)
        cut += torch.searchsorted(histogram.cumsum(1), left_out, right=True) << shift
    return bits >= cut
