"""From the name of a model to its sizes, generation settings, files and tensors."""

from pathlib import Path
from typing import Any

from ..sizes import SIZES
from .dimensions import Dimensions
from .errors import CheckpointError
from .files import Files, Folder, read_json
from .foreign import refuse_foreign_config, refuse_foreign_file, refuse_foreign_listing
from .hub import Snapshot
from .lora import Adapter
from .openai import read_openai
from .weights import EMBEDDING, Tensors, Weights, read_tensors

_CONFIG, _ADAPTER_CONFIG = "config.json", "adapter_config.json"
_WEIGHTS = "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors", "adapter_model.bin"
_MOST_ADAPTERS = 4  # Each the base of the next. A longer chain is taken to be a cycle.


class Checkpoint:
    """A size name, a hub id, a folder or a .pt file. Files are downloaded when first needed."""

    def __init__(self, name: str, revision: str | None = None, *, _adapters: int = 0) -> None:
        self.name, self._adapters = name, _adapters
        self._files: Files | None = None
        self._adapter: Adapter | None = None
        self._base: Checkpoint | None = None  # An adapter's base model, if its weights lie elsewhere.
        self._tensors: Tensors | None = None  # Those of a .pt file.
        self._path = _local_path(name)
        if self._path and revision is not None:
            raise CheckpointError(f"model {name!r} is on disk, and only a model on the hub has revisions")
        if self._path and self._path.is_file():
            config = self._open_file(self._path)
        else:
            essentials = _WEIGHTS + _ADAPTER_WEIGHTS
            self._files = Folder(self._path) if self._path else Snapshot(SIZES.get(name, name), revision, essentials)
            config = self._open_files(self._files)
        refuse_foreign_config(name, config)
        self._config: dict[str, Any] = config
        self.dimensions = Dimensions.from_config(config, name)
        # The generation fields of config.json are stale, so a checkpoint without this file has none.
        generation = self.find("generation_config.json")
        self.generation = read_json(generation) if generation else {}

    def find(self, filename: str) -> Path | None:
        """An adapter gets the files that it lacks from its base model."""
        own = self._files.find(filename) if self._files else None
        return own or (self._base.find(filename) if self._base else None)

    def require(self, filename: str) -> Path:
        if path := self.find(filename):
            return path
        if self._files:
            return self._files.require(filename)  # This says why it is missing.
        raise CheckpointError(f"model {self.name!r} has no {filename}")

    def weights(self) -> Weights:
        tensors = self._base.weights().tensors if self._base else self._own_tensors()
        size = self.dimensions
        expected = {
            EMBEDDING: (size.vocabulary, size.width),
            "encoder.conv1.weight": (size.width, size.mel_bins, 3),
            "encoder.embed_positions.weight": (size.frames, size.width),
            "decoder.embed_positions.weight": (size.context, size.width),
        }
        for name, shape in expected.items():
            if name not in tensors or tensors[name].shape != shape:
                raise CheckpointError(f"model {self.name!r} has no tensor {name} of shape {shape}, as its sizes need")
        if self._adapter and self._files:
            path = self._files.find(*_ADAPTER_WEIGHTS) or self._files.require(_ADAPTER_WEIGHTS[0])
            tensors = self._adapter.merged(tensors, read_tensors(path))
        return Weights(tensors)

    @property
    def alignment_heads(self) -> list[tuple[int, int]]:
        """The (layer, head) pairs known to follow the audio. Empty if any is out of range, as a teacher's may be."""
        heads = [(layer, head) for layer, head in self.generation.get("alignment_heads") or ()]
        size = self.dimensions
        return (
            heads if all(0 <= layer < size.decoder_layers and 0 <= head < size.heads for layer, head in heads) else []
        )

    def _open_file(self, path: Path) -> dict[str, Any]:
        refuse_foreign_file(self.name, path)
        if path.suffix in (".json", ".safetensors") or path.name in (*_WEIGHTS, *_ADAPTER_WEIGHTS):
            raise CheckpointError(f"{path} is only a part of a model: give its folder, {path.parent}")
        config, self._tensors = read_openai(path)
        return config

    def _open_files(self, files: Files) -> dict[str, Any]:
        config = files.find(_CONFIG)
        is_stock = self.name in SIZES and not self._path
        if not is_stock and (adapter_config := files.find(_ADAPTER_CONFIG)):
            settings = read_json(adapter_config)
            self._adapter = Adapter(settings, self.name)
            if not (config and files.find(*_WEIGHTS)):
                self._base = self._open_base(settings)
                return self._base._config
        if not config:
            raise self._lacking(_CONFIG, files)
        return read_json(config)

    def _open_base(self, settings: dict[str, Any]) -> Checkpoint:
        base, revision = settings.get("base_model_name_or_path"), settings.get("revision")
        advice = f"set base_model_name_or_path in its {_ADAPTER_CONFIG}"
        if not base or not isinstance(base, str) or self._adapters == _MOST_ADAPTERS:
            raise CheckpointError(f"model {self.name!r} is an adapter that names no base model: {advice}")
        if self._path and (self._path / base).is_dir() and not (self._path / base).samefile(self._path):
            base = str(self._path / base)
        try:
            return Checkpoint(base, str(revision) if revision else None, _adapters=self._adapters + 1)
        except CheckpointError as error:
            if self._adapters:
                raise
            raise CheckpointError(f"the base model of adapter {self.name!r} cannot be loaded: {error}") from error

    def _own_tensors(self) -> Tensors:
        """Some repositories hold their weights twice, so only one file, or the shards of one index, are fetched."""
        if self._files is None:
            return self._tensors or {}
        if not (path := self._files.find(*_WEIGHTS)):
            raise self._lacking("model.safetensors or pytorch_model.bin", self._files)
        paths = [self._files.require(shard) for shard in _shards(path)] if path.suffix == ".json" else [path]
        return {name.removeprefix("model."): tensor for path in paths for name, tensor in read_tensors(path).items()}

    def _lacking(self, filename: str, files: Files) -> CheckpointError:
        listing = files.listing()
        refuse_foreign_listing(self.name, listing)
        if not listing and not self._path:
            return CheckpointError(f"unknown model {self.name!r}: the hub has no {filename} under that name")
        checkpoints = [name for name in listing if name.endswith(".pt") and filename == _CONFIG]
        hint = f"; for an openai-whisper checkpoint, give the path of {checkpoints[0]}" if checkpoints else ""
        return CheckpointError(f"model {self.name!r} has no {filename}{hint}")


def _local_path(name: str) -> Path | None:
    """None for a model on the hub. A size name wins over a file or folder of that name, unless that holds a model."""
    unknown = f"unknown model {name!r}: give a folder, a .pt file, a hub id or one of {', '.join(SIZES)}"
    try:
        path = Path(name).expanduser()
        if Folder(path).find(_CONFIG, _ADAPTER_CONFIG) or (path.exists() and name not in SIZES):
            return path
    except (OSError, RuntimeError) as error:  # The name is too long, forbidden, or in the home of no user.
        raise CheckpointError(unknown) from error
    if SIZES.get(name, name).count("/") != 1 or name.startswith((".", "/", "~")):
        raise CheckpointError(unknown)
    return None


def _shards(index: Path) -> list[str]:
    shards = read_json(index).get("weight_map")
    if not isinstance(shards, dict) or any(Path(str(shard)).name != shard for shard in shards.values()):
        raise CheckpointError(f"{index} is damaged: its weight_map must name files beside it")
    return sorted(set(shards.values()))
