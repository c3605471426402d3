"""What the GPU's 8-bit formats cost in word error rate, for a model that is not at hand on a GPU.

Their rounding is applied on a CPU, on top of that of the int8 kernels, which run the model either way.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

from whisperapp import Transcriber
from whisperapp.models.int8.operations import Int8Operations
from whisperapp.models.operations import HEAD, CrossKV, Linear, Norm, Operations

from .corpus import read_manifest
from .scoring import pooled, score


def in_float8(x: Tensor) -> Tensor:
    scale = x.abs().amax(-1, keepdim=True) / 448 + 1e-20
    return (x / scale).to(torch.float8_e4m3fn).float().mul_(scale)


class RoundedLinear(Linear):
    def __init__(self, product: Linear, norm: Norm | None) -> None:
        self._product, self.norm = product, norm and (norm[0].float(), norm[1].float())

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = F.layer_norm(x, x.shape[-1:], *self.norm) if self.norm else x
        out = self._product(in_float8(x)).bfloat16().float()  # Coarser than float16, to be safe.
        return out if residual is None else out.add_(residual).half().float()


class RoundedEncoder(Int8Operations):
    def linear(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> Linear:
        return RoundedLinear(super().linear(in_float8(weight.float()), bias, None, gelu), norm)


class Rounded(Int8Operations):
    def for_encoder(self) -> Operations:
        return RoundedEncoder()

    def write_window(self, cross_kv: CrossKV, slot: int, kv: Tensor, bias: Tensor | None) -> None:
        heads = kv.unflatten(-1, (-1, HEAD))
        scale = heads.abs().amax(-1, keepdim=True) / 127 + 1e-20
        super().write_window(cross_kv, slot, ((heads / scale).round() * scale).flatten(-2), bias)


def main() -> None:
    formats = {"float8-kv8": Rounded, "plain": Int8Operations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--model", default="turbo")
    parser.add_argument("--formats", nargs="+", choices=formats, default=list(formats))
    arguments = parser.parse_args()
    for name in arguments.formats:
        with (
            patch("whisperapp.engine.engine.choose_operations", return_value=formats[name]()),
            patch.dict("whisperapp.models.merging.SCHEDULES", clear=True),  # A GPU merges no frames.
            Transcriber(arguments.model, "cpu") as transcriber,
        ):
            for manifest in arguments.manifests:
                items, scores = read_manifest(manifest), []
                for language in dict.fromkeys(item.language for item in items):
                    alike = [item for item in items if item.language == language]
                    heard = transcriber.transcribe_many([item.audio for item in alike], language=language)
                    scores += [score(item.text, each.text, language) for item, each in zip(alike, heard, strict=True)]
                gap = max(each.longest_gap for each in scores)
                print(f"{manifest}, {name}: WER {pooled(scores):.2f}, longest run missing {gap}", flush=True)


if __name__ == "__main__":
    main()
