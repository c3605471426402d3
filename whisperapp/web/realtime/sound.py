"""From a client's bytes to 16 kHz samples."""

from functools import cache

import av
import numpy as np

from ...live.intake import Intake
from .config import Format

_CODECS = {"audio/pcmu": "pcm_mulaw", "audio/pcma": "pcm_alaw"}


class SoundDecoder:
    def __init__(self) -> None:
        self._intake = Intake()
        self._odd_byte = b""  # A client may cut its stream inside a sample.

    def decode(self, data: bytes, format: Format) -> np.ndarray:
        if format.type in _CODECS:
            samples = _g711_table(_CODECS[format.type])[np.frombuffer(data, np.uint8)]
        else:
            data = self._odd_byte + data
            samples, self._odd_byte = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        return self._intake.take(samples / np.float32(32768), format.sample_rate)


@cache
def _g711_table(codec: str) -> np.ndarray:
    """The 16-bit sample that each byte stands for."""
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = 8000, "mono"
    return decoder.decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0].copy()
