import av
import numpy as np
import pytest

from benchmarks import conditions
from benchmarks.corpus import Item, read_samples, write_wav
from tests.media import TEXTS, music, path_of

ITEM = Item(path_of("short"), TEXTS["short"], "en", 3.0)


@pytest.fixture
def tracks(tmp_path, monkeypatch):
    monkeypatch.setattr(conditions, "CACHE", tmp_path / "cache")
    return [write_wav(tmp_path / "tune.wav", [music(1)])]


@pytest.mark.parametrize(("condition", "decibels"), [("music-10", 10), ("music-0", 0)])
def test_music_is_looped_under_the_speech_at_the_stated_ratio(tracks, condition, decibels):
    speech, mix = read_samples(ITEM.audio), read_samples(conditions.degraded(ITEM, condition, tracks).audio)
    parts = np.stack([speech, np.resize(read_samples(tracks[0]), len(speech))], axis=1)
    voice, tune = (parts * np.linalg.lstsq(parts, mix)[0]).T
    assert np.abs(mix - voice - tune).max() < 1e-3  # Nothing was clipped.
    assert 20 * np.log10(voice.std() / tune.std()) == pytest.approx(decibels, abs=0.05)


def test_quiet_is_forty_decibels_below_full_scale(tracks):
    assert read_samples(conditions.degraded(ITEM, "quiet", tracks).audio).std() == pytest.approx(0.01, rel=0.01)


def test_the_telephone_copy_has_half_the_rate_and_the_same_length(tracks):
    with av.open(conditions.degraded(ITEM, "8khz", tracks).audio) as container:
        stream = container.streams.audio[0]
        assert stream.codec_context.rate == 8000
        assert stream.duration == pytest.approx(len(read_samples(ITEM.audio)) / 2, abs=2)


def test_a_copy_is_written_once_and_again_for_other_music(tracks):
    path = conditions.degraded(ITEM, "music-0", tracks).audio
    written = path.stat().st_mtime_ns
    assert conditions.degraded(ITEM, "music-0", tracks).audio.stat().st_mtime_ns == written
    write_wav(tracks[0], [music(1, seed=1)])
    assert conditions.degraded(ITEM, "music-0", tracks).audio != path
