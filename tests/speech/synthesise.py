"""Make the speech files: `pip install piper-tts`, then `python -m tests.speech.synthesise [NAME...]`.

Piper draws random numbers, so each run gives slightly different files.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from tests.media import RATE, TEXTS, path_of, silence, write_media

LJ = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
JOHN = "en/en_US/john/medium/en_US-john-medium"
CORI = "en/en_GB/cori/high/en_GB-cori-high"
# The voice, and the language whose phonemes it is given.
VOICES = {
    "short": (LJ, "en-us"),
    "medium": (LJ, "en-us"),
    "other": (JOHN, "en-us"),
    "long": (LJ, "en-us"),
    "thanks": (LJ, "en-us"),
    "names": (JOHN, "en-us"),
    "french": (CORI, "fr"),
    "german": (CORI, "de"),
    "hello": (LJ, "en-us"),
}
HELLO = "Hello, and welcome. If you can read these words, everything is working. Now try a recording of your own."
PAUSE = 0.4


@cache
def load(voice):
    model, config = (hf_hub_download("rhasspy/piper-voices", voice + suffix) for suffix in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config)


def speak(text, voice, phonemes):
    piper = load(voice)
    piper.config = replace(piper.config, espeak_voice=phonemes)
    parts = []
    for sentence in piper.synthesize(text, SynthesisConfig(volume=0.7, noise_scale=0.4, noise_w_scale=0.5)):
        frame = av.AudioFrame.from_ndarray(sentence.audio_float_array[None], "flt", "mono")
        frame.sample_rate = sentence.sample_rate
        resampler = av.AudioResampler(rate=RATE)
        parts += [part.to_ndarray()[0] for part in resampler.resample(frame) + resampler.resample(None)]
        parts.append(silence(PAUSE))
    return np.concatenate([silence(PAUSE / 2), *parts[:-1], silence(PAUSE / 2)])


if __name__ == "__main__":
    for name in sys.argv[1:] or VOICES:
        path = Path("samples/hello.ogg") if name == "hello" else path_of(name)
        write_media(path, speak(TEXTS.get(name, HELLO), *VOICES[name]), bit_rate=24_000)
