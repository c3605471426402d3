"""Speech, other sounds and media files for tests. Nothing here uses the code under test."""

import re
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import jiwer
import numpy as np

RATE = 16_000
TEXTS = {
    "short": "The train leaves the station early in the morning.",
    "medium": (
        "My brother keeps a small garden behind his house. Every year he grows flowers and vegetables, "
        "and he gives most of them to the people who live next door."
    ),
    "other": (
        "We walked along the river until we came to an old stone bridge. "
        "The weather was very cold, so nobody wanted to swim that afternoon."
    ),
    "long": (
        "The village library opened its doors more than one hundred years ago. "
        "At first it had only one room, and all of the books were gifts from a local teacher. "
        "People came in the evening after work, because it was the only warm place in town. "
        "When the railway arrived, many young families moved into the valley. "
        "The children needed somewhere to study, so the council added a second floor. "
        "During the great storm, water came through the roof and destroyed almost half of the collection. "
        "Nobody believed that the building could be saved. "
        "However, the farmers brought wood, the baker brought bread, and everyone worked through the winter. "
        "By the following spring, the shelves were full again. "
        "Today you can borrow music, maps, and even tools for your garden. "
        "There is a quiet corner near the window where visitors like to read the newspaper. "
        "Every Saturday morning, a doctor tells stories about her travels around the world. "
        "If you ever pass through our part of the country, please come inside and say hello. "
        "We will be happy to show you the oldest book that we own."
    ),
    "thanks": "Thank you.",
    "names": "Yesterday Doctor Okonkwo met Siobhan Kowalczyk in Ljubljana to talk about Kubernetes and Zyntrax.",
    "french": (
        "Bonjour à tous. Aujourd'hui, nous allons parler de la vie dans une petite ville. "
        "Le matin, je vais au marché avec ma famille pour acheter du pain et des légumes."
    ),
    "german": (
        "Guten Morgen, meine Damen und Herren. Heute sprechen wir über das Leben in einer kleinen Stadt. "
        "Am Wochenende gehe ich mit meiner Familie in den Wald."
    ),
}
CODECS = {
    ".aac": "aac",
    ".flac": "flac",
    ".m4a": "aac",
    ".mkv": "flac",
    ".mov": "aac",
    ".mp3": "libmp3lame",
    ".mp4": "aac",
    ".ogg": "libopus",
    ".ts": "aac",
    ".wav": "pcm_s16le",
    ".webm": "libopus",
}
LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}


def path_of(name):
    return Path(__file__).parent / "speech" / f"{name}.ogg"


def speech(name):
    """float32 samples at 16 kHz; a copy that the test may change."""
    return _decoded(name).copy()


@cache
def _decoded(name):
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(path_of(name)) as container:
        frames = [part for frame in [*container.decode(audio=0), None] for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds, level=0.05, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def music(seconds, level=0.05, seed=0):
    """Plucked chords from a pentatonic scale, two a second."""
    random, time = np.random.default_rng(seed), np.arange(RATE // 2) / RATE
    scale = 220 * 2 ** (np.array([0, 3, 5, 7, 10, 12, 15, 17]) / 12)
    overtones = np.arange(1, 5)[:, None]
    notes = np.array([(np.sin(2 * np.pi * pitch * overtones * time) / overtones**2).sum(0) for pitch in scale])
    notes *= np.minimum(time * 200, 1) * np.exp(-6 * time)
    chords = [notes[random.choice(len(scale), 3, replace=False)].sum(0) for _ in range(int(2 * seconds) + 1)]
    tune = np.concatenate(chords)[: round(seconds * RATE)]
    return (tune * level / tune.std()).astype(np.float32)


def wer(reference, hypothesis):
    """The word error rate as a fraction, ignoring case and punctuation."""
    return jiwer.wer(*(" ".join(re.findall(r"[\w']+", text.lower())) for text in (reference, hypothesis)))


def write_media(
    path, samples, *, rate=RATE, codec=None, format=None, bit_rate=None, video=False, fps=25, delay=0.0, options=None
):
    """Write 16 kHz samples, [n] or [channels, n], to `path` at `rate`, and return the path.

    The suffix picks the container and the codec. With `video` there is a picture from time 0, and the sound starts
    `delay` seconds into it; `samples=None` then gives two seconds of film with no audio track.
    """
    with av.open(str(path), "w", format=format, options=options) as container:
        tracks = []
        if video:
            seconds = 2 if samples is None else delay + np.shape(samples)[-1] / RATE
            tracks.append(video_packets(container, seconds, fps))
        if samples is not None:
            tracks.append(audio_packets(container, samples, codec or CODECS[Path(path).suffix], rate, bit_rate, delay))
        mux(container, tracks)
    return path


def audio_packets(container, samples, codec, rate=RATE, bit_rate=None, delay=0.0):
    """Add an audio track to a container, and return its packets for `mux`."""
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = LAYOUTS.get(len(samples), f"{len(samples)} channels")
    stream = container.add_stream(codec, rate=rate, layout=layout)
    if bit_rate:
        stream.codec_context.bit_rate = bit_rate
    frames = []
    for first in range(0, samples.shape[1], RATE):
        frame = av.AudioFrame.from_ndarray(samples[:, first : first + RATE].T.reshape(1, -1).copy(), "flt", layout)
        frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), first + round(delay * RATE)
        frames.append(frame)
    return _encoded(stream, frames)


def video_packets(container, seconds, fps=25):
    """Add a small grey picture that slowly brightens, and return its packets for `mux`."""
    stream = container.add_stream("libvpx" if container.format.name == "webm" else "libx264", rate=fps)
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt, codec.thread_count = 64, 48, "yuv420p", 1
    codec.options = {"deadline": "realtime"} if container.format.name == "webm" else {"preset": "ultrafast"}
    frames = [
        av.VideoFrame.from_ndarray(np.full((72, 64), 100 + index // 8 % 50, np.uint8), "yuv420p")
        for index in range(round(seconds * fps))
    ]
    for index, frame in enumerate(frames):
        frame.pts, frame.time_base = index, 1 / Fraction(fps)
    return _encoded(stream, frames)


def _encoded(stream, frames):
    """Lazy, because encoding writes the header, and every track must have been added by then."""
    return (packet for frame in [*frames, None] for packet in stream.encode(frame))


def mux(container, tracks):
    packets = [packet for track in tracks for packet in track]
    container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
