import numpy as np
import pytest

from tests.audio.listening import level, read
from tests.media import RATE, music, noise, speech, write_media

TALK = speech("medium")[: 11 * RATE]
OTHER = np.resize(speech("other"), len(TALK))


@pytest.mark.parametrize(
    "gains",
    [(1, 1), (1, -1), (1, 0), (0, 1), (0.3, 1), (0, 0, 1, 0, 0, 0), (0, 0, 0, 1, 0, 0), (1,) * 6, (0,) * 15 + (1,)],
    ids=str,
)
def test_speech_has_the_level_of_the_mono_file_wherever_it_is(tmp_path, gains):
    channels = np.outer(gains, TALK)
    for audio in (channels, write_media(tmp_path / "talk.wav", channels)):
        np.testing.assert_allclose(read(audio)[0], TALK, atol=2e-4)


def test_opposed_channels_survive_a_lossy_codec_and_keep_one_polarity(tmp_path):
    samples, _ = read(write_media(tmp_path / "talk.m4a", np.stack([TALK, -TALK])))
    assert level(TALK, samples) == pytest.approx(1, abs=0.05)


def test_opposed_speech_is_not_buried_in_each_channels_noise_or_offset():
    channels = np.stack([TALK + noise(11, 0.02, seed=1), -TALK + noise(11, 0.02, seed=2)]) + 0.3
    samples, _ = read(channels)
    assert level(TALK, samples - samples.mean()) == pytest.approx(1, abs=0.05)
    assert np.std(samples - TALK) < 0.025


def test_centred_speech_survives_louder_music_in_opposite_phase():
    tune = music(11, level=0.3)
    assert level(TALK, read(np.stack([TALK + tune, TALK - tune]))[0]) > 0.9


def test_a_speaker_on_each_side_keeps_their_level():
    samples, _ = read(np.stack([TALK, OTHER / 4]))
    assert [level(TALK, samples), level(OTHER, samples)] == pytest.approx([1, 0.25], abs=0.03)


def test_the_centre_of_a_surround_mix_is_favoured(tmp_path):
    tune = music(11)
    samples, _ = read(write_media(tmp_path / "film.flac", np.stack([tune, 0 * tune, TALK, *np.zeros((3, len(TALK)))])))
    assert level(tune, samples) / level(TALK, samples) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_no_mix_of_one_voice_changes_its_level(seed):
    random = np.random.default_rng(seed)
    gains = random.uniform(-1, 1, random.integers(2, 9))
    assert 0.7 < abs(level(TALK, read(np.outer(gains, TALK))[0])) / np.abs(gains).max() < 1.001


def test_split_channels_are_given_apart_and_named(tmp_path):
    channels = np.stack([TALK, OTHER])
    for audio in (channels, write_media(tmp_path / "call.wav", channels)):
        samples, recording = read(audio, split_channels=True)
        np.testing.assert_allclose(samples, channels, atol=1e-4)
        assert recording.speakers == ["Channel 1", "Channel 2"]
