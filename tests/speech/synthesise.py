"""Make the speech files: install piper-tts and espeak-ng, then run `python -m tests.speech.synthesise [NAME...]`.

Piper draws random numbers, so each run gives slightly different files.
"""

import subprocess
import sys
from functools import cache
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from tests.media import RATE, TEXTS, path_of, silence, write_media

LJ = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
JOHN = "en/en_US/john/medium/en_US-john-medium"
VOICES = {"short": LJ, "medium": LJ, "other": JOHN, "long": LJ, "thanks": LJ, "names": JOHN, "hello": LJ}
LANGUAGES = {"french": "fr", "german": "de"}  # Spoken by eSpeak NG.
HELLO = "Hello, and welcome. If you can read these words, everything is working. Now try a recording of your own."
PAUSE = 0.4
DELIVERY = SynthesisConfig(volume=0.7, length_scale=1.1, noise_scale=0.4, noise_w_scale=0.5)


@cache
def load(voice):
    model, config = (hf_hub_download("rhasspy/piper-voices", voice + suffix) for suffix in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config)


def piper(text, voice):
    sentences = load(voice).synthesize(text, DELIVERY)
    pause = silence(PAUSE / 2)
    spoken = [resampled(sentence.audio_float_array, sentence.sample_rate) for sentence in sentences]
    return np.concatenate([part for sentence in spoken for part in (pause, sentence, pause)])


def espeak(text, language):
    wav = subprocess.check_output(["espeak-ng", "-v", language, "-s", "150", "--stdout", text])
    return resampled(np.frombuffer(wav, "<i2", offset=44) * np.float32(0.8 / 2**15), 22_050)


def resampled(samples, rate):
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate = rate
    resampler = av.AudioResampler(rate=RATE)
    return np.concatenate([part.to_ndarray()[0] for part in resampler.resample(frame) + resampler.resample(None)])


if __name__ == "__main__":
    for name in sys.argv[1:] or VOICES | LANGUAGES:
        text, path = (HELLO, Path("samples/hello.ogg")) if name == "hello" else (TEXTS[name], path_of(name))
        samples = piper(text, VOICES[name]) if name in VOICES else espeak(text, LANGUAGES[name])
        write_media(path, samples, bit_rate=32_000)
