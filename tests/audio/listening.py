"""Reading an input whole, and finding known speech in what was read."""

import io

import av
import numpy as np

from tests.media import RATE, audio_packets, mux
from whisperapp.audio.recording import open_audio


def read(audio, **options):
    """The samples, [n] unless channels are split, and the finished recording."""
    with open_audio(audio, **options) as recording:
        samples = np.concatenate(list(recording.blocks()), axis=1)
    return (samples if options.get("split_channels") else samples[0]), recording


def locate(part, samples):
    """The second at which `part` lies in `samples`; it must be there, at about its own level."""
    size = 1 << (len(samples) + len(part)).bit_length()
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(part, size).conj())
    assert 0.7 < match.max() / (part @ part) < 1.3
    return match.argmax() / RATE


def level(part, samples):
    """How much of `part` there is in `samples`, which start together."""
    return float(part @ samples[: len(part)] / (part @ part))


def restamped(path, samples, stamp, codec="pcm_s16le"):
    """Write a file in which each packet at time t says `stamp(t)`, or is left out where that is None."""

    def changed(packets):
        for index, packet in enumerate(packets):
            if (time := stamp(float(packet.pts * packet.time_base))) is not None:
                packet.dts, packet.pts = index - 100_000, round(time / packet.time_base)  # Muxers want dts in order.
                yield packet

    with av.open(str(path), "w", options={"avoid_negative_ts": "disabled"}) as container:
        mux(container, [changed(audio_packets(container, samples, codec))])
    return path


def damaged(data, *places, size=400):
    """`data` with random bytes written over it at each of these fractions of its length."""
    data = bytearray(data)
    for place in places:
        first = int(place * len(data))
        data[first : first + size] = np.random.default_rng(first).bytes(size)
    return bytes(data)


def mangled(data, seed):
    """`data` cut, overwritten or with bytes taken out, as often in its header as anywhere else."""
    random, data = np.random.default_rng(seed), bytearray(data)
    for _ in range(random.integers(1, 6)):
        first = int(random.integers(min(len(data), 600) if random.random() < 0.4 else len(data)))
        size = int(random.choice([1, 1, 4, 40, 2000]))
        data[first : first + size] = [random.bytes(size), bytes(size), b"\xff" * size, b"\0"][random.integers(4)]
    return bytes(data[: random.integers(len(data))] if random.random() < 0.3 else data)


class Pipe(io.BytesIO):
    """Cannot seek, and gives fewer bytes than were asked for."""

    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation("seek")

    def read(self, size=-1):
        return super().read(min(size, 5 if self.tell() < 20 else 3000))
