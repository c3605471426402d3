"""The sizes of a Whisper model."""

from dataclasses import dataclass
from typing import Any

from ..operations import HEAD
from .errors import CheckpointError

_KEYS = "num_mel_bins d_model encoder_layers decoder_layers max_source_positions max_target_positions vocab_size"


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

    @classmethod
    def from_config(cls, config: dict[str, Any], model: str) -> Dimensions:
        sizes = [config.get(key, 0) for key in _KEYS.split()]
        if config.get("model_type") != "whisper" or not all(isinstance(size, int) and size > 0 for size in sizes):
            raise CheckpointError(f"model {model!r} is not a Whisper checkpoint in Hugging Face's format")
        dimensions = cls(*sizes)
        if dimensions.frames != 1500 or config.get("decoder_attention_heads") != dimensions.width / HEAD:
            raise CheckpointError(f"model {model!r} is not a Whisper with 30 s windows and heads {HEAD} wide")
        return dimensions
