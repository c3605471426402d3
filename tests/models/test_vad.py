import subprocess
import sys

import numpy as np

from tests.media import music, noise, silence, speech
from whisperapp.models.vad import FRAME, VoiceDetector

# In a process of its own, because importing silero_vad sets torch to one thread.
SILERO = """
import sys, numpy, silero_vad, torch
model = silero_vad.load_silero_vad(onnx=True)
frames = torch.from_numpy(numpy.load(sys.argv[1])).split(512)
numpy.save(sys.argv[1], [model(frame, 16000).item() for frame in frames])
"""


def whole_frames(*parts):
    samples = np.concatenate(parts)
    return samples[: len(samples) // FRAME * FRAME]


MIXED = whole_frames(silence(1), speech("short"), noise(1), speech("other") / 30, music(2))


def test_probabilities_equal_those_of_sileros_own_model(tmp_path):
    np.save(tmp_path / "exchange.npy", MIXED)
    subprocess.run([sys.executable, "-c", SILERO, tmp_path / "exchange.npy"], check=True)
    np.testing.assert_allclose(VoiceDetector()(MIXED), np.load(tmp_path / "exchange.npy"), atol=1e-4)


def test_the_size_of_blocks_does_not_matter_and_streams_do_not_mix():
    cuts = FRAME * np.sort(np.random.default_rng(0).integers(0, len(MIXED) // FRAME, 40))
    detector, another, parts = VoiceDetector(), VoiceDetector(), []
    for block in np.split(MIXED, [0, *cuts]):
        parts.append(detector(block))
        another(noise(0.032))
    np.testing.assert_allclose(np.concatenate(parts), VoiceDetector()(MIXED), atol=1e-4)


def test_speech_scores_high_and_other_sounds_low():
    probabilities = VoiceDetector()(whole_frames(speech("short")))
    assert probabilities.dtype == np.float32
    assert np.median(probabilities) > 0.9
    assert VoiceDetector()(whole_frames(silence(1), noise(2), music(3))).mean() < 0.1
