"""Compare a backend's operations with the plain float32 ones, on random inputs."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..operations import HEAD, Cursor, Operations

TOLERANCE = 0.1  # Rounding costs up to 0.04; a wrong instruction or layout costs about 1.


def agrees_with_plain(tuned: Operations) -> bool:
    plain = Operations(torch.device("cpu"), torch.float32)
    pairs = zip(_results(tuned), _results(plain), strict=True)
    with torch.device("cpu"):
        return all((ours - exact).norm() <= TOLERANCE * exact.norm() for ours, exact in pairs)


def _results(ops: Operations) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(0)

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32)

    layer = ops.linear(random(70, 256) / 16, random(70), (random(256), random(256)), gelu=True)
    yield layer(random(7, 256), residual=random(7, 70))
    yield ops.window_attention(random(1, 131, 3 * HEAD), random(131))
    yield ops.log_softmax(random(3, 70)).exp()
    cursor = Cursor(torch.tensor([0]), torch.tensor([[1, 0]]), torch.arange(5)[None], range(1), span=5, frames=0)
    yield ops.causal_attention(random(1, 2, 5, 3 * HEAD), ops.new_self_kv(2, 5, HEAD), cursor)
