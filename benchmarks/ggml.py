"""Write a model in whisper.cpp's file format, with 8-bit matrices."""

import struct
from pathlib import Path

import numpy as np
from torch import Tensor
from whisper.audio import mel_filters
from whisper.tokenizer import get_encoding

MAGIC = 0x67676D6C
MOSTLY_Q8_0 = 2007  # File type 7, in version 2 of the quantised layouts.
FLOAT32, FLOAT16, Q8_0 = 0, 1, 8
BLOCK = 32
ENGLISH_VOCABULARY = 51864


def write_q8_0(path: Path, dimensions: dict[str, int], tensors: dict[str, Tensor]) -> None:
    """Takes openai-whisper's names. The file is a header, the mel filters, the text tokens, then the tensors."""
    filters = mel_filters("cpu", dimensions["n_mels"]).numpy()
    encoding = get_encoding("gpt2" if dimensions["n_vocab"] == ENGLISH_VOCABULARY else "multilingual")
    with path.open("wb") as file:
        file.write(_integers(MAGIC, *dimensions.values(), MOSTLY_Q8_0))
        file.write(_integers(*filters.shape) + filters.tobytes())
        file.write(_integers(encoding.eot_token))
        for token in map(encoding.decode_single_token_bytes, range(encoding.eot_token)):
            file.write(_integers(len(token)) + token)
        for name, tensor in tensors.items():
            file.write(_record(name, tensor.float().numpy()))


def _record(name: str, values: np.ndarray) -> bytes:
    if ".conv" in name and values.ndim == 1:
        kind, values = FLOAT32, values[:, None]
    elif values.ndim == 1 or name.endswith("positional_embedding"):
        kind = FLOAT32
    elif values.ndim == 3:
        kind, values = FLOAT16, values.astype(np.float16)
    else:
        kind = Q8_0
    header = _integers(values.ndim, len(name), kind, *reversed(values.shape)) + name.encode()
    return header + (_quantised(values) if kind == Q8_0 else values).tobytes()


def _quantised(values: np.ndarray) -> np.ndarray:
    """Each block is a float16 scale, then its values as int8."""
    blocks = values.reshape(-1, BLOCK)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / 127
    levels = (blocks / np.where(scales > 0, scales, 1)).round().astype(np.int8)
    return np.hstack([scales.astype(np.float16).view(np.int8), levels])


def _integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)
