"""A checkpoint's tensors, from safetensors or from torch's own format."""

import math
import pickle
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from .errors import CheckpointError

EMBEDDING, OUTPUT = "decoder.embed_tokens.weight", "proj_out.weight"


@dataclass(frozen=True)
class LazyTensor:
    shape: tuple[int, ...]
    read: Callable[[], Tensor]


Tensors = dict[str, LazyTensor]


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix, by transformers' names, read on demand so that not all are in memory at once."""

    tensors: Tensors
    prefix: str = ""

    @property
    def parameters(self) -> int:
        """How many numbers the whole model has."""
        return sum(math.prod(tensor.shape) for tensor in self.tensors.values())

    def under(self, name: str) -> Weights:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __iter__(self) -> Iterator[str]:
        return (name.removeprefix(self.prefix) for name in self.tensors if name.startswith(self.prefix))

    def __getitem__(self, name: str) -> Tensor:
        key = self.prefix + name
        if key not in self.tensors:
            raise CheckpointError(f"the checkpoint has no tensor {key}")
        tensor = self.tensors[key].read()
        if not tensor.is_floating_point() or tensor.itemsize == 1:
            raise CheckpointError(f"the checkpoint is quantised ({key} is {tensor.dtype}): use the unquantised model")
        return tensor

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        """A layer's weight and bias. Key projections have no bias, and get zeros."""
        weight = self[f"{name}.weight"]
        return weight, weight.new_zeros(len(weight)) if name.endswith("k_proj") else self[f"{name}.bias"]

    def stacked(self, *names: str) -> tuple[Tensor, Tensor]:
        """Several layers with one input, as one layer."""
        weights, biases = zip(*map(self.pair, names), strict=True)
        return torch.cat(weights), torch.cat(biases)

    def convolution(self, name: str) -> tuple[Tensor, Tensor]:
        weight, bias = self.pair(name)
        return weight.transpose(1, 2).flatten(1), bias

    def untied_output(self) -> Tensor | None:
        """The output layer's weight, if a fine-tune has stored it apart from the token embedding."""
        return replace(self, prefix="")[OUTPUT] if OUTPUT in self.tensors else None


def read_tensors(path: Path) -> Tensors:
    if path.suffix != ".safetensors":
        return lazy_tensors(unpickle(path), path)
    try:
        with safe_open(path, "pt") as file:
            shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise CheckpointError(f"{path} is damaged or unreadable: {error}") from error
    return {name: LazyTensor(shape, partial(_read_safetensor, path, name)) for name, shape in shapes.items()}


def unpickle(path: Path) -> Any:
    """`weights_only` builds tensors and plain containers, and runs none of the code that a pickle may name."""
    if not zipfile.is_zipfile(path):
        raise CheckpointError(f"{path} is damaged, or has the format of before torch 1.6, which is not safe to load")
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise CheckpointError(f"{path} is not a file of plain tensors, and nothing else is safe to load") from error
    except Exception as error:  # A damaged pickle can raise anything.
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise CheckpointError(f"{path} is damaged or unreadable: {reason}") from error


def lazy_tensors(state: Any, path: Path) -> Tensors:
    """An unpickled state dict's tensors. They are copied when read, so that a loaded model does not hold the file."""
    if not isinstance(state, dict) or not all(
        isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in state.items()
    ):
        raise CheckpointError(f"{path} does not hold a model's tensors")
    embedding = state.get(f"model.{EMBEDDING}")
    if embedding is not None and OUTPUT in state and state[OUTPUT].is_set_to(embedding):
        del state[OUTPUT]  # torch saves a tied tensor under both its names.
    return {name: LazyTensor(tuple(tensor.shape), tensor.detach().clone) for name, tensor in state.items()}


def _read_safetensor(path: Path, name: str) -> Tensor:
    with safe_open(path, "pt") as file:
        return file.get_tensor(name)  # type: ignore[no-any-return]
