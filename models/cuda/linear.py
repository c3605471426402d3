"""Linear layers on cuBLAS. A layer that knows which one it feeds prepares that one's input as it adds its residual."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..operations import Linear, Norm
from .norm import FLOAT8, FLOAT8_MAX, Prepared, add_and_norm, quantise

ALIGNMENT = 64  # Outputs. The vocabulary is no multiple even of 8, which keeps a product off the fast kernels.


class FusedLinear(Linear):
    """The bias, and in 16 bits the GELU, are part of the product."""

    is_float8 = False

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        spare = -len(weight) % ALIGNMENT
        self._weight = F.pad(weight, (0, 0, 0, spare)) if spare else weight
        self._bias = None if bias is None else F.pad(bias, (0, spare))
        super().__init__(self._weight[: len(weight)], bias, norm, gelu)
        self._next: FusedLinear | None = None

    def feeds(self, layer: Linear) -> None:
        self._next = layer if isinstance(layer, FusedLinear) else None

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        # The input that was prepared travels on x itself, so any tensor that is derived from x goes without it.
        meant_for, prepared = vars(x).pop("prepared", (None, None))
        out, needs_gelu = self._product(prepared if meant_for is self else self._prepare(x.reshape(-1, x.shape[-1])))
        out, after, prepared = out[:, : len(self.weight)], self._next, None
        if after and after.norm and not needs_gelu:
            prepared = add_and_norm(out := out.contiguous(), residual, after.norm, after.is_float8)
        elif after and after.is_float8 and needs_gelu and residual is None and not after.norm:
            prepared = quantise(out.contiguous(), gelu=True)
            out = prepared[0]  # An MLP's hidden layer is kept in float8 alone, which no other operation takes.
        elif needs_gelu:
            out = F.gelu(out)
        out = out.unflatten(0, x.shape[:-1])
        if prepared is None:
            return out if residual is None else out.add_(residual)
        vars(out)["prepared"] = after, prepared
        return out

    def _prepare(self, x: Tensor) -> Prepared:
        return F.layer_norm(x, x.shape[-1:], *self.norm) if self.norm else x, None

    def _product(self, prepared: Prepared) -> tuple[Tensor, bool]:
        """With it, whether the GELU is still to do. cuBLAS has the tanh form, which is too coarse for float32."""
        x, _ = prepared
        if self.gelu and self._bias is not None and x.itemsize == 2:
            return torch._addmm_activation(self._bias, x, self._weight.T, use_gelu=True), False
        return F.linear(x, self._weight, self._bias), self.gelu


class Float8Linear(FusedLinear):
    """Weights and inputs in e4m3, each with a scale for each row."""

    is_float8 = True

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        super().__init__(weight, bias, norm, gelu)
        scales = self._weight.abs().amax(1, keepdim=True).float().div_(FLOAT8_MAX).clamp_(min=1e-20)
        self._weight, self._scales, self._dtype = (self._weight / scales).to(FLOAT8), scales.view(1, -1), weight.dtype
        self.weight, self.scales = self._weight[: len(weight)], scales[: len(weight)]

    def _prepare(self, x: Tensor) -> Prepared:
        x = x.contiguous()
        return add_and_norm(x, None, self.norm, float8=True) if self.norm else quantise(x, gelu=False)

    def _product(self, prepared: Prepared) -> tuple[Tensor, bool]:
        x, scales = prepared
        assert scales is not None
        given = x, self._weight.T, scales, self._scales, self._bias
        return torch._scaled_mm(*given, out_dtype=self._dtype, use_fast_accum=True), self.gelu
