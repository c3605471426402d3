from itertools import pairwise

import numpy as np
import pytest

from tests.media import RATE, music, noise, silence, speech
from whisperapp.models.vad import VoiceDetector
from whisperapp.windows.cutter import Cutter
from whisperapp.windows.strides import Strider


def cut(samples, block=50_000, vad=True):
    cutter, strider, detector = Cutter(0.0, None, vad), Strider(vad), VoiceDetector()
    strides = [stride for at in range(0, len(samples), block) for stride in strider.feed(samples[at : at + block])]
    judged = [stride.with_features().with_voice(detector) for stride in [*strides, *strider.finish()]]
    windows = [window for stride in judged for window in cutter.add(stride)]
    return windows + list(cutter.finish())


@pytest.mark.parametrize("vad", [True, False])
def test_continuous_speech_is_cut_in_its_pauses_and_none_is_left_out(vad):
    samples = speech("long")
    windows = cut(samples, vad=vad)
    assert len(windows) == 3
    assert np.array_equal(np.concatenate([window.samples for window in windows]), samples)
    for window in windows[1:]:
        assert window.level[0] < np.median(window.level) - 15


def test_a_clip_of_exactly_30_seconds_is_one_window():
    assert [window.duration for window in cut(speech("long")[: 30 * RATE], vad=False)] == [30]


def test_silence_and_steady_noise_cost_nothing_but_music_goes_to_the_model():
    assert cut(silence(70)) == cut(noise(70)) == []
    assert sum(window.duration for window in cut(music(40))) == 40


@pytest.mark.parametrize("seed", range(6))
def test_windows_hold_all_speech_at_its_own_time_however_the_blocks_fall(seed):
    random = np.random.default_rng(seed)
    sounds = [speech("short"), speech("medium"), silence(0.3), silence(3.8), silence(31), noise(5), music(7)]
    order = random.integers(len(sounds), size=12)
    samples = np.concatenate([sounds[index] for index in order])
    windows = cut(samples, block=random.integers(1000, 300_000))

    covered = np.zeros(len(samples), bool)
    for window in windows:
        first = round(window.start * RATE)
        assert 0 < window.duration <= 30
        assert np.array_equal(window.samples, samples[first : first + len(window.samples)])
        covered[first : first + len(window.samples)] = True
    is_speech = np.concatenate([np.full(len(sounds[index]), index < 2) for index in order])
    assert covered[is_speech & (np.abs(samples) > 0.01)].all()
    assert all(one.start + one.duration <= other.start + 1e-6 for one, other in pairwise(windows))
    assert [window.start for window in windows] == [window.start for window in cut(samples)]
