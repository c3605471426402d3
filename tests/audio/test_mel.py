import numpy as np
import pytest
import torch
import whisper.audio

from tests.media import speech
from whisperapp.audio.mel import log_mel

TOLERANCE = 1e-4  # Features span about 2.


def reference(samples, bins):
    return whisper.audio.log_mel_spectrogram(whisper.audio.pad_or_trim(samples), bins)


@pytest.mark.parametrize("bins", [80, 128])
@pytest.mark.parametrize("length", [0, 1, 199, 4_961, 47_000, 479_599, 479_700, 479_999, 480_000])
def test_features_equal_openai_whispers_of_the_padded_waveform(bins, length):
    samples = torch.from_numpy(speech("long")[8_000:][:length])
    torch.testing.assert_close(log_mel(samples[None], bins)[0], reference(samples, bins), rtol=0, atol=TOLERANCE)


def test_each_row_of_a_batch_has_its_own_floor():
    rows = torch.from_numpy(np.outer([1, 1e-3, 0], speech("short"))).float()
    expected = torch.stack([reference(row, 80) for row in rows])
    torch.testing.assert_close(log_mel(rows, 80), expected, rtol=0, atol=TOLERANCE)


def test_features_are_made_on_the_samples_device_without_reading_back():
    features = log_mel(torch.zeros(2, 16_000, device="meta"), 128)
    assert (features.device.type, features.shape, features.dtype) == ("meta", (2, 128, 3000), torch.float32)


@pytest.mark.cuda
def test_features_on_a_gpu_equal_those_on_the_cpu():
    samples = torch.from_numpy(speech("short"))[None]
    torch.testing.assert_close(log_mel(samples.cuda(), 128).cpu(), log_mel(samples, 128), rtol=0, atol=1e-3)
