"""Recognise models that were converted for other engines, and say what to use in their place."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from ..sizes import SIZES
from .errors import CheckpointError

_CTRANSLATE2, _GGML = "CTranslate2's format, for faster-whisper", "ggml's format, for whisper.cpp"
_ONNX, _MLX = "the ONNX format", "MLX's format"
_VOCABULARY = "vocabulary.*"  # Only CTranslate2 has one by this name.
_BY_FILENAME = {
    "*ggml*.bin": _GGML,
    "*.gguf": _GGML,
    _VOCABULARY: _CTRANSLATE2,
    "*.onnx": _ONNX,
    "weights.npz": _MLX,
}


def refuse_foreign_file(model: str, path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise CheckpointError(f"{path} cannot be read: {error.strerror}") from error
    if magic in (b"lmgg", b"GGUF"):
        raise _refusal(model, _GGML)
    refuse_foreign_listing(model, [path.name] if path.suffix in (".onnx", ".npz") else [])
    if path.name == "model.bin" and any(path.parent.glob(_VOCABULARY)):
        raise _refusal(model, _CTRANSLATE2)


def refuse_foreign_config(model: str, config: dict[str, Any]) -> None:
    if "model_type" not in config and config.keys() & {"suppress_ids", "lang_ids", "alignment_heads"}:
        raise _refusal(model, _CTRANSLATE2)
    if "n_audio_state" in config:
        raise _refusal(model, _MLX)
    if config.get("quantization_config"):
        raise _refusal(model, "a quantised form")


def refuse_foreign_listing(model: str, filenames: Iterable[str]) -> None:
    for filename in filenames:
        for pattern, kind in _BY_FILENAME.items():
            if fnmatch(filename, pattern):
                raise _refusal(model, kind)


def _refusal(model: str, kind: str) -> CheckpointError:
    name = Path(model).name.lower().replace("whisper-", "")
    sizes = [size for size in SIZES if re.search(rf"(?<![a-z]){re.escape(size)}(?![a-z])", name)]
    stock = f"{max(sizes, key=len)!r}" if sizes else "a size such as 'small'"
    return CheckpointError(
        f"model {model!r} is in {kind}: use {stock} for the stock model, or for a fine-tune "
        "the Hugging Face checkpoint that it was converted from"
    )
