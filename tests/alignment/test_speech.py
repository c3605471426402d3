"""Cues that are placed by when people speak."""

import io
import subprocess
import sys

import numpy as np
import pytest

from tests.alignment.hearing import cues_at, phrases, spans
from tests.media import RATE, music, speech, write_media
from whisperapp.alignment.align import align
from whisperapp.alignment.cues import moved_by_speech, place_by_speech
from whisperapp.alignment.describe import describe
from whisperapp.alignment.speech.activity import Activity
from whisperapp.alignment.speech.place import CERTAIN, LIKELY
from whisperapp.transcript import Transcript


class Unread(Activity):
    """Gives out known speech only where it is asked for."""

    def __init__(self, speech, seconds):
        super().__init__(seconds)
        self.known = Activity.of(speech, 0, seconds).excerpts

    def read(self, wanted):
        new = wanted & ~self.is_read
        self.excerpts[new] = self.known[new]
        return new.any()


def subtitled(lines, seed):
    """Cues start near their speech and linger, and one line in ten has none."""
    rng = np.random.default_rng(seed)
    cues = lines[rng.random(len(lines)) > 0.1]
    cues += np.stack([rng.normal(-0.08, 0.08, len(cues)), rng.uniform(0, 0.7, len(cues))], axis=1)
    cues[:-1, 1] = np.minimum(cues[:-1, 1], cues[1:, 0] - 0.08)
    return cues.round(3)


def synced(times, lines, seconds, texts=None):
    cues, activity = cues_at(times, texts), Unread(lines, seconds)
    placement = place_by_speech(cues, activity)
    assert placement.odds > CERTAIN
    return moved_by_speech(Transcript([], None, seconds), cues, placement), activity


@pytest.mark.parametrize("pace", [1, 25 / 23.976, 24 / 25, 1.001, 1.017, 23.976 / 29.97])
@pytest.mark.parametrize("offset", [-40, 0.6, 36_000])
def test_any_offset_and_drift_is_mended(pace, offset):
    lines = phrases(600, seed=round(pace * 1000))
    truth = subtitled(lines, 1)
    result, _ = synced(truth * pace + offset, lines, 600)
    assert spans(result.segments) == pytest.approx(truth, abs=0.25)
    assert not result.unaligned


@pytest.mark.parametrize("seed", range(8))
def test_a_file_in_sync_keeps_every_time(seed):
    lines = phrases(300, seed)
    truth = subtitled(lines, seed)
    assert spans(synced(truth, lines, 300)[0].segments).tolist() == truth.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_an_hour_with_cuts_both_ways_is_mended_from_under_half_of_its_sound(seed):
    lines = phrases(3600, seed)
    truth = subtitled(lines, seed)
    truth = truth[(truth[:, 1] < 900) | (truth[:, 0] > 1080)]  # Only the recording has three minutes of advertising.
    scene, at = phrases(60, seed + 10), np.searchsorted(truth[:, 0], 2000)  # Only the file has this.
    times = truth + np.select([truth[:, :1] < 1000, truth[:, :1] < 2000, truth[:, :1] < 3000], [0, -180, -118], -116.5)
    times = np.insert(times, at, scene + truth[at, 0] - 180, axis=0)
    result, activity = synced(times * 25 / 24 + 7, lines, 3600)
    found = spans(result.segments)
    errors = np.delete(found, np.s_[at : at + len(scene)], axis=0)[:, 0] - truth[:, 0]
    assert np.count_nonzero(np.abs(errors) > 0.25) <= 5
    assert np.count_nonzero(np.diff(found[at : at + len(scene)]) > 0.02) <= 2
    assert (np.diff(found[:, 0]) >= 0).all()
    assert activity.is_read.mean() < 0.5


def test_twins_signs_and_sounds_keep_their_lengths_and_relations():
    lines = phrases(400, 0)
    truth = subtitled(lines, 0)
    rows = [(*span, text) for span in truth for text in ("Hola.", "Hallo.")]
    rows += [(start - 0.1, start + 12, "A SIGN") for start in truth[5::20, 0]] + [(0.5, 390, "A logo"), (0.6, 1, "♪")]
    rows.sort()
    times = np.array([row[:2] for row in rows])
    found = spans(synced(times + 21, lines, 400, [row[2] for row in rows])[0].segments)
    assert found - times == pytest.approx(np.full(times.shape, found[0, 0] - times[0, 0]), abs=0.002)
    assert found == pytest.approx(times, abs=0.25)


def test_cues_outside_the_recording_are_kept_and_never_negative():
    lines = phrases(900, 3)
    truth = subtitled(lines, 3)
    inside = lines[(lines[:, 0] > 200) & (lines[:, 1] < 600)] - 200
    found = spans(synced(np.append(truth, [[360_000, 360_002]], axis=0), inside, 400)[0].segments)[:-1]
    later = truth[:, 0] > 200.3
    assert found[later] == pytest.approx(truth[later] - 200, abs=0.25)
    assert (found[truth[:, 1] < 199.7] == [0, 0.01]).all()


@pytest.mark.parametrize("seconds", [60, 240, 900])
@pytest.mark.parametrize("seed", range(4))
def test_another_recordings_cues_are_not_placed(seconds, seed):
    cues = cues_at(subtitled(phrases(seconds, seed + 100), seed))
    placement = place_by_speech(cues, Unread(phrases(seconds, seed), seconds))
    assert placement is None or placement.odds < LIKELY


def test_a_file_of_which_only_half_belongs_is_not_placed():
    lines = phrases(600, 0)
    times = np.concatenate([lines[lines[:, 1] < 300], phrases(300, 1) + 300])
    assert place_by_speech(cues_at(times), Unread(lines, 600)) is None


def unbroken_from(lines, since, seconds):
    """The same speech until a time, and then talk without a pause."""
    return np.append(lines[lines[:, 1] < since], [[since, seconds]], axis=0)


@pytest.mark.parametrize("seed", range(4))
def test_a_match_in_under_half_of_a_file_does_not_place_the_rest(seed):
    lines = phrases(592, seed)
    cues = cues_at(subtitled(lines, seed) + 9)
    assert place_by_speech(cues, Unread(unbroken_from(lines, 220, 592), 592)) is None


@pytest.mark.parametrize("seed", range(4))
def test_an_offset_is_carried_through_unbroken_talk_only_in_a_file_that_shows_no_cuts(seed):
    lines = phrases(592, seed)
    truth, heard = subtitled(lines, seed), unbroken_from(lines, 400, 592)
    assert spans(synced(truth + 9, heard, 592)[0].segments) == pytest.approx(truth, abs=0.25)
    with_cuts = truth + 6 * (truth[:, :1] // 100)
    assert place_by_speech(cues_at(with_cuts), Unread(heard, 592)) is None


@pytest.fixture(scope="module")
def film():
    """Fourteen minutes of phrases under music, and when each is spoken."""
    rng, talk = np.random.default_rng(0), speech("long")
    lines, samples = phrases(840, 0), np.resize(music(30, level=0.01), 840 * RATE)
    for first, last in (lines * RATE).astype(int):
        samples[first:last] += talk[(at := rng.integers(len(talk) - 5 * RATE)) : at + last - first]
    return samples, subtitled(lines, 0)


def no_model(*_, **__):
    raise AssertionError("the model was needed")


def test_a_translation_is_synced_without_torch(film, tmp_path):
    samples, truth = film
    np.save(tmp_path / "late.npy", truth * 1.001 + 12)
    program = f"""
import sys, numpy as np
from whisperapp import Segment
from whisperapp.alignment.align import align
cues = [Segment(start, end, " Hola.") for start, end in np.load(sys.argv[2]).tolist()]
result = align(None, sys.argv[1], cues, word_timestamps=False)
assert not {{"torch", "numba"}} & sys.modules.keys()
assert result.model is None and abs(result.duration - {len(samples) / RATE}) < 0.1
print(*(segment.start for segment in result.segments))
"""
    command = [sys.executable, "-c", program, write_media(tmp_path / "film.wav", samples), tmp_path / "late.npy"]
    starts = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    assert list(map(float, starts)) == pytest.approx(truth[:, 0], abs=0.3)


def test_a_short_array_is_synced_and_the_move_described(film):
    samples, truth = film[0][: 150 * RATE] * 0.02, film[1][film[1][:, 1] < 150]
    cues, reports = cues_at(truth + 4), []
    result = align(no_model, samples, cues, reports.append, word_timestamps=False)
    assert spans(result.segments) == pytest.approx(truth, abs=0.25)
    assert describe(cues, result.segments) == f"moved by {result.segments[0].start - cues[0].start:+.2f} s"
    assert reports[-1].done == pytest.approx(150)


def test_a_pipe_is_left_for_the_model_to_read(film, tmp_path):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    pipe = Pipe(write_media(tmp_path / "film.wav", film[0][: 5 * RATE]).read_bytes())
    with pytest.raises(AssertionError, match="the model was needed"):
        align(no_model, pipe, cues_at(film[1]), word_timestamps=False)
    assert pipe.tell() == 0


def test_a_translation_gets_words_from_the_transcriber_too(film, tiny):
    samples, truth = film[0][: 90 * RATE], film[1][film[1][:, 1] < 90]
    result = tiny.align(samples, cues_at(truth + 30, ["Qué?"] * len(truth)), language="en", temperature=0)
    assert spans(result.segments) == pytest.approx(truth, abs=0.3)
    assert all(segment.words and not segment.doubtful for segment in result.segments)
