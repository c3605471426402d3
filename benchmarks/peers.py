"""The peers' models, converted once from the checkpoints that we load, so that everyone runs the same weights."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .corpus import CACHE, building

_OPENAI_NAMES = {
    ".layers.": ".blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_tokens": "token_embedding",
    "embed_positions.weight": "positional_embedding",
}


def faster_whisper_model(size: str, threads: int, device: str = "cpu") -> Any:
    """A `faster_whisper.WhisperModel` in its fastest number format: int8 on a CPU, float16 on a GPU."""
    from faster_whisper import WhisperModel

    precision = "int8" if device == "cpu" else "float16"
    return WhisperModel(str(ctranslate2_folder(size)), device=device, compute_type=precision, cpu_threads=threads)


def hub_folder(size: str) -> Path:
    from whisperapp.models.checkpoint import Checkpoint

    checkpoint = Checkpoint(size)
    checkpoint.weights()
    for name in ("tokenizer.json", "tokenizer_config.json", "preprocessor_config.json"):
        checkpoint.require(name)
    return checkpoint.require("config.json").parent


def ctranslate2_folder(size: str) -> Path:
    """In float16, like faster-whisper's own downloads, which it quantises as it loads them."""

    def convert(target: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        copied = ["tokenizer.json", "preprocessor_config.json"]
        converter = TransformersConverter(str(hub_folder(size)), copy_files=copied, load_as_float16=True)
        converter.convert(str(target), quantization="float16")

    return _converted(size, "ctranslate2", convert)


def openai_file(size: str) -> Path:
    import torch

    return _converted(size, "openai.pt", lambda target: torch.save(openai_checkpoint(size), target))


def ggml_file(size: str) -> Path:
    def convert(target: Path) -> None:
        from .ggml import write_q8_0

        checkpoint = openai_checkpoint(size)
        write_q8_0(target, checkpoint["dims"], checkpoint["model_state_dict"])

    return _converted(size, "q8_0.bin", convert)


def _converted(size: str, name: str, convert: Callable[[Path], None]) -> Path:
    path = CACHE / "models" / re.sub(r"[^\w.-]+", "--", size) / name
    if not path.exists():
        with building(path) as target:
            convert(target)
    return path


def openai_checkpoint(size: str) -> dict[str, Any]:
    from whisperapp.models.checkpoint import Checkpoint

    checkpoint = Checkpoint(size)
    shape, weights = checkpoint.dimensions, checkpoint.weights()
    dimensions = {  # In the order of ggml's header.
        "n_vocab": shape.vocabulary,
        "n_audio_ctx": shape.frames,
        "n_audio_state": shape.width,
        "n_audio_head": shape.heads,
        "n_audio_layer": shape.encoder_layers,
        "n_text_ctx": shape.context,
        "n_text_state": shape.width,
        "n_text_head": shape.heads,
        "n_text_layer": shape.decoder_layers,
        "n_mels": shape.mel_bins,
    }
    names = [name for name in weights if name != "proj_out.weight"]
    return {"dims": dimensions, "model_state_dict": {_openai_name(name): weights[name].half() for name in names}}


def _openai_name(name: str) -> str:
    for theirs, openai in _OPENAI_NAMES.items():
        name = name.replace(theirs, openai)
    return name
