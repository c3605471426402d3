"""A float16 model that computes in float32, for the windows on which it overflows. The weights are not copied."""

from copy import copy
from types import MethodType
from typing import Any

import torch
from torch import Tensor

from .operations import Linear, Operations
from .whisper import Block, Decoder, Encoder, Whisper


class WidenedLinear(Linear):
    """Converts the weights anew for each use."""

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        weight = self.weight.float() if self.scales is None else self.weight.float() * self.scales
        return Linear(weight, self.bias, self.norm, self.gelu)(x, residual)

    def rows(self, indices: Tensor) -> Tensor:
        return super().rows(indices).float()


def widened(model: Whisper) -> Whisper:
    ops = Operations(model.ops.device, torch.float32)

    def widen(part: Any) -> Any:
        match part:
            case Operations():
                return ops
            case Linear():
                layer = WidenedLinear(part.weight, widen(part.bias), widen(part.norm), part.gelu)
                layer.scales = part.scales
                return layer
            case Tensor() if part.is_floating_point():
                return part.float()
            case list() | tuple():
                return type(part)(map(widen, part))
            case MethodType():
                return getattr(widen(part.__self__), part.__name__)
            case Whisper() | Encoder() | Decoder() | Block():
                wide = copy(part)
                vars(wide).update({name: widen(value) for name, value in vars(part).items()})
                return wide
        return part

    return widen(model)
