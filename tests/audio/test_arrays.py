import sys
import tracemalloc

import numpy as np
import pytest
import torch

from tests.audio.listening import read
from tests.media import RATE, speech, write_media
from whisperapp import AudioError, OptionError
from whisperapp.audio import arrays
from whisperapp.audio.recording import open_audio
from whisperapp.audio.resampling import Resampler

SHORT = speech("short")
INTEGERS = np.round(SHORT * 2**15)


def chirp(rate, seconds=11):
    time = np.arange(rate * seconds) / rate
    return (np.sin(2 * np.pi * (200 + 100 * time) * time) / 2).astype(np.float32)


@pytest.mark.parametrize(
    ("audio", "tolerance"),
    [
        (SHORT, 0),
        (SHORT.astype(np.float64), 0),
        (SHORT.astype(">f4"), 0),
        (SHORT.astype(np.float16), 1e-3),
        (INTEGERS.astype(np.int16), 1e-4),
        (INTEGERS.astype(np.int64), 1e-4),
        (INTEGERS.astype(np.int32) << 16, 1e-4),
        (INTEGERS, 1e-4),
        (np.round(SHORT * 128 + 128).astype(np.uint8), 1e-2),
        (torch.tensor(SHORT, requires_grad=True), 0),
        (torch.tensor(SHORT).bfloat16(), 1e-2),
        (torch.tensor(INTEGERS).short(), 1e-4),
        (SHORT[None, None], 0),
        (SHORT[:, None], 0),
        (np.stack([SHORT, SHORT], axis=0), 1e-6),
        (np.stack([SHORT, SHORT], axis=1), 1e-6),
    ],
    ids=lambda given: f"{given.dtype}{list(given.shape)}" if hasattr(given, "dtype") else "",
)
def test_any_number_type_and_axis_order_gives_the_same_samples(audio, tolerance):
    samples, recording = read(audio)
    np.testing.assert_allclose(samples, SHORT, rtol=0, atol=tolerance)
    assert (samples.dtype, recording.duration) == (np.float32, len(SHORT) / RATE)


def test_blocks_do_not_share_memory_with_the_callers_array():
    assert not np.shares_memory(next(open_audio(SHORT).blocks()), SHORT)


def test_a_stray_huge_sample_is_clipped_and_the_rest_left_alone():
    np.testing.assert_array_equal(read(np.append(SHORT, np.float32(1e30)))[0], np.append(SHORT, 8))


@pytest.mark.parametrize("rate", [8_000, 11_025, 44_100, 48_000, 44_101, 192_000])
def test_any_rate_is_resampled_without_seams(rate):
    samples, recording = read(chirp(rate), sample_rate=rate)
    np.testing.assert_allclose(samples[100:-100], chirp(RATE)[100:-100], atol=2e-3)
    assert recording.duration == 11


def test_rates_are_resampled_where_torchaudio_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchaudio.transforms", None)
    monkeypatch.setattr(arrays, "_torchaudio_resampler", arrays._torchaudio_resampler.__wrapped__)
    samples, _ = read(np.stack([chirp(48_000)] * 2), sample_rate=48_000)
    np.testing.assert_allclose(samples[100:-100], chirp(RATE)[100:-100], atol=2e-3)


def test_a_resampler_may_be_fed_in_pieces_of_any_size():
    cuts = np.sort(np.random.default_rng(0).integers(0, 3000, 200))
    resampler = Resampler(1)
    parts = [resampler.from_samples(part[None], 44_100) for part in np.split(chirp(44_100, 1), cuts)]
    samples = np.concatenate([*parts, resampler.flush()], axis=1)[0]
    np.testing.assert_allclose(samples[100:-100], chirp(RATE, 1)[100:-100], atol=2e-3)


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_start_and_end_select_a_part_of_an_array(rate):
    part, recording = read(chirp(rate), sample_rate=rate, start=6.25, end=8)
    np.testing.assert_allclose(part, chirp(RATE)[100_000:128_000], atol=2e-3)
    assert recording.duration == 11


def test_a_long_array_is_never_copied_whole():
    read(chirp(8000, 1), sample_rate=8000)
    ten_minutes = np.broadcast_to(np.int16(1000), (600 * 8000, 2))
    tracemalloc.start()
    length = sum(block.shape[1] for block in open_audio(ten_minutes, sample_rate=8000).blocks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 600 * RATE
    assert peak < 6e6  # The whole is 38 MB.


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.append(SHORT, np.nan), RATE, "NaN"),
        (np.append(SHORT, np.inf), 44_100, "infinite"),
        (np.append(SHORT, 1e300), RATE, "infinite"),
        (np.zeros(0), RATE, "empty"),
        (np.zeros(9, complex), RATE, "complex128"),
        (np.array(["a"]), RATE, "floats or integers"),
        (np.zeros((2, 3, 400)), RATE, "shape"),
        (np.zeros((80, 3000)), RATE, "80 channels"),
        (SHORT, 16, "sample rate of 16 Hz"),
        (np.broadcast_to(0.0, 201 * 3600 * RATE), RATE, "longer than the limit of 200 hours"),
        (torch.zeros(9, device="meta"), RATE, "cannot be read"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_an_unusable_array_is_refused_with_the_cause(audio, rate, cause):
    with pytest.raises(AudioError, match=cause):
        read(audio, sample_rate=rate)


def test_an_array_has_no_second_track():
    with pytest.raises(OptionError, match="no audio track 1"):
        open_audio(SHORT, track=1)


def test_a_float_file_saved_on_the_scale_of_integers_is_scaled(tmp_path):
    np.testing.assert_allclose(read(write_media(tmp_path / "a.wav", INTEGERS, codec="pcm_f32le"))[0], SHORT, atol=1e-4)
