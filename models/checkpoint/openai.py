"""openai-whisper's .pt file, read as if it were in Hugging Face's format."""

from pathlib import Path
from typing import Any

from .errors import CheckpointError
from .weights import Tensors, lazy_tensors, unpickle

_SIZES = {
    "n_mels": "num_mel_bins",
    "n_text_state": "d_model",
    "n_audio_layer": "encoder_layers",
    "n_text_layer": "decoder_layers",
    "n_audio_ctx": "max_source_positions",
    "n_text_ctx": "max_target_positions",
    "n_vocab": "vocab_size",
    "n_text_head": "decoder_attention_heads",
}
_NAMES = {
    "blocks": "layers",
    "attn": "self_attn",
    "attn_ln": "self_attn_layer_norm",
    "cross_attn": "encoder_attn",
    "cross_attn_ln": "encoder_attn_layer_norm",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "out": "out_proj",
    "mlp_ln": "final_layer_norm",
    "ln": "layer_norm",
    "ln_post": "layer_norm",
    "token_embedding": "embed_tokens",
    "positional_embedding": "embed_positions.weight",
}


def read_openai(path: Path) -> tuple[dict[str, Any], Tensors]:
    """What its config.json would say, and its tensors."""
    saved = unpickle(path)
    if not isinstance(saved, dict) or not isinstance(saved.get("dims"), dict) or "model_state_dict" not in saved:
        raise CheckpointError(f"{path} is not an openai-whisper checkpoint, which holds 'dims' and 'model_state_dict'")
    config = {"model_type": "whisper", **{key: saved["dims"].get(theirs) for theirs, key in _SIZES.items()}}
    return config, {_renamed(name): tensor for name, tensor in lazy_tensors(saved["model_state_dict"], path).items()}


def _renamed(name: str) -> str:
    parts = name.replace(".mlp.0.", ".fc1.").replace(".mlp.2.", ".fc2.").split(".")
    return ".".join(_NAMES.get(part, part) for part in parts)
