"""Find a Hugging Face Whisper checkpoint and read its sizes, generation settings and tensors."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError, RemoteEntryNotFoundError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from .operations import HEAD
from .sizes import SIZES


class CheckpointError(Exception):
    """A checkpoint is unknown, out of reach, or not a whole Whisper model."""


@dataclass(frozen=True)
class Dimensions:
    mel_bins: int
    width: int
    encoder_layers: int
    decoder_layers: int
    frames: int
    context: int
    vocabulary: int

    @property
    def heads(self) -> int:
        return self.width // HEAD


@dataclass(frozen=True)
class Weights:
    """A checkpoint's tensors under one prefix, read on demand so that the whole file is never in memory."""

    files: dict[str, Path]
    prefix: str = ""

    def under(self, name: str) -> "Weights":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.files

    def __getitem__(self, name: str) -> Tensor:
        key = self.prefix + name
        if key not in self.files:
            raise CheckpointError(f"the checkpoint has no tensor {key}")
        with safe_open(self.files[key], "pt") as file:
            return file.get_tensor(key)  # type: ignore[no-any-return]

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
        return replace(self, prefix="")["proj_out.weight"] if "proj_out.weight" in self.files else None


class Checkpoint:
    """A size name, a hub id or a folder. Files are downloaded when first needed, and never looked up twice."""

    def __init__(self, name: str) -> None:
        self.name = name
        folder = Path(name).expanduser()
        # A size name wins over a folder that happens to share it, unless that folder holds a model.
        is_local = (folder / "config.json").is_file() or (folder.is_dir() and name not in SIZES)
        self._folder, self._repository = folder if is_local else None, SIZES.get(name, name)
        if not is_local and (self._repository.count("/") != 1 or name.startswith((".", "/", "~"))):
            raise CheckpointError(f"unknown model {name!r}: give a folder, a hub id or one of {', '.join(SIZES)}")
        self.dimensions = self._read_dimensions(self._json(self.require("config.json")))
        # The generation fields of config.json are stale, so a checkpoint without this file has none.
        generation = self.find("generation_config.json")
        self.generation = self._json(generation) if generation else {}

    def find(self, filename: str) -> Path | None:
        if self._folder:
            return path if (path := self._folder / filename).is_file() else None
        try:
            known = try_to_load_from_cache(self._repository, filename)
            if known is not None:  # A path, or the cache's mark for a file that the hub does not have.
                return Path(known) if isinstance(known, str) else None
            return Path(hf_hub_download(self._repository, filename))
        except RemoteEntryNotFoundError:
            return None
        except (HfHubHTTPError, HFValidationError) as error:
            reason = str(error).strip().splitlines()[0]
            raise CheckpointError(f"unknown or inaccessible model {self.name!r}: {reason}") from error
        except LocalEntryNotFoundError as error:
            raise CheckpointError(f"model {self.name!r} is not downloaded, and the hub is out of reach") from error

    def require(self, filename: str) -> Path:
        if path := self.find(filename):
            return path
        raise CheckpointError(f"model {self.name!r} has no {filename}")

    def weights(self) -> Weights:
        """Some repositories hold their weights twice, so only the single file or the index's shards are fetched."""
        if single := self.find("model.safetensors"):
            paths = [single]
        elif index := self.find("model.safetensors.index.json"):
            paths = [self.require(shard) for shard in sorted(set(self._json(index)["weight_map"].values()))]
        else:
            raise CheckpointError(f"model {self.name!r} has no model.safetensors; pickled weights are never loaded")
        files: dict[str, Path] = {}
        for path in paths:
            try:
                with safe_open(path, "pt") as file:
                    files |= dict.fromkeys(file.keys(), path)
            except SafetensorError as error:
                raise CheckpointError(f"{path} is damaged: {error}") from error
        return Weights(files, prefix="model." if "model.encoder.conv1.weight" in files else "")

    @property
    def alignment_heads(self) -> list[tuple[int, int]]:
        """The (layer, head) pairs known to follow the audio. A distilled model's may be its teacher's, and void."""
        heads = [(layer, head) for layer, head in self.generation.get("alignment_heads") or ()]
        size = self.dimensions
        return (
            heads if all(0 <= layer < size.decoder_layers and 0 <= head < size.heads for layer, head in heads) else []
        )

    def _read_dimensions(self, config: dict[str, Any]) -> Dimensions:
        keys = "num_mel_bins d_model encoder_layers decoder_layers max_source_positions max_target_positions vocab_size"
        if config.get("model_type") != "whisper" or not config.keys() >= set(keys.split()):
            raise CheckpointError(f"model {self.name!r} is not a Whisper checkpoint in Hugging Face's format")
        dimensions = Dimensions(*(config[key] for key in keys.split()))
        if dimensions.frames != 1500 or config.get("decoder_attention_heads") != dimensions.heads:
            raise CheckpointError(f"model {self.name!r} is not a Whisper with 30 s windows and heads {HEAD} wide")
        return dimensions

    @staticmethod
    def _json(path: Path) -> dict[str, Any]:
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise CheckpointError(f"{path} is damaged: {error}") from error
