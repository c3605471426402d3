"""Linear layers on cuBLAS. A layer that knows which one it feeds prepares that one's input as it adds its residual."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..operations import Linear, Norm
from .norm import FLOAT8, FLOAT8_MAX, Prepared, add_and_norm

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
        out, after = out[:, : len(self.weight)], self._next
        if after and (after.norm or after.is_float8):
            out = out.contiguous()
            prepared = add_and_norm(out, needs_gelu, residual, after.norm, after.is_float8)
            out = out.unflatten(0, x.shape[:-1])
            vars(out)["prepared"] = after, prepared
            return out
        out = (F.gelu(out) if needs_gelu else out).unflatten(0, x.shape[:-1])
        return out if residual is None else out.add_(residual)

    def _prepare(self, x: Tensor) -> Prepared:
        return F.layer_norm(x, x.shape[-1:], *self.norm) if self.norm else x, None

    def _product(self, prepared: Prepared) -> tuple[Tensor, bool]:
        """With it, whether the GELU is still to do. cuBLAS has the tanh form, which is too coarse for float32."""
        x, _ = prepared
        if self.gelu and self._bias is not None and x.itemsize == 2:
            return torch._addmm_activation(self._bias, x, self._weight.T, use_gelu=True), False
        return F.linear(x, self._weight, self._bias), self.gelu


class Float8Linear(FusedLinear):
    """Weights and inputs in e4m3, each with a scale for each row. Results are bfloat16, as torch requires of that."""

    is_float8 = True

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        super().__init__(weight, bias, norm, gelu)
        self._scales = self._weight.abs().amax(1, keepdim=True).float().div_(FLOAT8_MAX).clamp_(min=1e-20)
        self._weight = (self._weight / self._scales).to(FLOAT8)
        self.weight = self._weight[: len(weight)]

    def _prepare(self, x: Tensor) -> Prepared:
        return add_and_norm(x.contiguous(), False, None, self.norm, float8=True)

    def _product(self, prepared: Prepared) -> tuple[Tensor, bool]:
        x, scales = prepared
        assert scales is not None
        weight_scales = self._scales.view(1, -1)
        return torch._scaled_mm(x, self._weight.T, scales, weight_scales, self._bias, None, torch.bfloat16), self.gelu
