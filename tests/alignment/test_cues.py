"""Cues that are placed by their words."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.alignment.hearing import cues_at, garbled, heard, invented_sentences, spans, words_of
from tests.media import TEXTS
from whisperapp import Segment
from whisperapp.alignment.describe import describe
from whisperapp.alignment.words import align_to_words

GARDEN = TEXTS["medium"]
LINES = invented_sentences(60, 0)


@pytest.mark.parametrize(("offset", "pace"), [(0, 1), (-0.9, 1), (3600, 1), (12, 25 / 23.976), (5, 0.5)])
def test_cues_come_back_in_sync_whatever_their_offset_and_drift(offset, pace):
    truth = heard("Ding dong.", *invented_sentences(12, 0), "La la la la.", *invented_sentences(3, 1), "Bang bang.")
    cues = [Segment(offset + pace * s.start, offset + pace * s.end, s.text) for s in truth.segments]
    cues[3].text = " " + cues[3].text[1:].replace(" ", "\n", 1)
    sounds = {0: " [doorbell]", 13: " ♪", 17: " (gunshots)"}
    for index, text in sounds.items():
        cues[index].text = text
    recording = replace(truth, segments=[s for index, s in enumerate(truth.segments) if index not in sounds])
    aligned = align_to_words(recording, cues)
    assert [segment.text for segment in aligned.segments] == [cue.text for cue in cues]
    assert all("".join(word.word for word in segment.words) == segment.text for segment in aligned.segments)
    assert spans(aligned.segments) == pytest.approx(spans(truth.segments), abs=0.01)
    assert aligned.unaligned == ["[doorbell]", "♪", "(gunshots)"]


def test_cues_of_which_nothing_was_heard_keep_their_times():
    cues = [Segment(3, 5, " Bonjour à tous."), Segment(4, 9, " Nous allons parler.")]
    refused = align_to_words(heard(GARDEN), cues)
    assert spans(refused.segments).tolist() == [[3, 5], [4, 9]]
    assert all(segment.doubtful for segment in refused.segments)
    assert "none of the text was heard" in refused.warnings[-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_file_in_sync_keeps_every_time_however_carelessly_it_was_timed(seed):
    rng = random.Random(seed)
    recording = heard(*(garbled(line, rng) for line in LINES))
    times = (spans(recording.segments) + np.random.default_rng(seed).normal([-0.15, 0.4], 0.15, (60, 2))).round(3)
    cues = cues_at(times, LINES)
    synced = align_to_words(recording, cues)
    assert spans(synced.segments).tolist() == times.tolist()
    assert synced.shaped
    assert describe(cues, synced.segments) == "already in sync"
    assert all(each.start <= word.start <= word.end <= each.end for each in synced.segments for word in each.words)


def test_one_stray_cue_moves_alone():
    recording = heard(*LINES)
    times = spans(recording.segments)
    times[20] += 1.2
    assert spans(align_to_words(recording, cues_at(times, LINES)).segments) == pytest.approx(spans(recording.segments))


@pytest.mark.parametrize(
    "times", [[(0, 0)] * 60, [(2 * i, 2 * i + 2) for i in range(60)], [(-i, 1 - i) for i in range(60)]]
)
def test_times_that_were_only_guessed_give_way_to_the_words(times):
    recording = heard(*LINES)
    synced, truth = spans(align_to_words(recording, cues_at(times, LINES)).segments), spans(recording.segments)
    assert synced[:, 0] == pytest.approx(truth[:, 0], abs=0.11)
    assert (synced[:, 1] >= truth[:, 1] - 0.11).all()
    assert (synced[:-1, 1] <= synced[1:, 0]).all()


def test_rolling_captions_keep_their_chain():
    recording = heard(*LINES[:8])
    starts = [*spans(recording.segments)[:, 0], recording.duration]
    times, texts = [], []
    for index, line in enumerate(LINES[:8]):
        times += [(starts[index], starts[index + 1] - 0.01), (starts[index + 1] - 0.01, starts[index + 1])]
        texts += ["\n".join(LINES[max(index - 1, 0) : index + 1]), line]
    synced = align_to_words(recording, cues_at(np.add(times, 3), texts))
    assert spans(synced.segments) == pytest.approx(np.array(times), abs=0.16)
    assert np.diff(spans(synced.segments)) == pytest.approx(np.diff(times), abs=0.002)
    assert not synced.unaligned


@pytest.mark.parametrize("twin", [lambda line: "Qué?", lambda line: line], ids=["translation", "layer"])
@pytest.mark.parametrize("order", [1, -1])
def test_twins_share_their_times_across_a_cut(twin, order):
    recording = heard(*LINES)
    truth = spans(recording.segments)
    late = truth + np.where(np.arange(60) < 30, 5, 45)[:, None]
    texts = [text for line in LINES for text in (line, twin(line))[::order]]
    synced = align_to_words(recording, cues_at(late.repeat(2, axis=0), texts))
    assert spans(synced.segments) == pytest.approx(truth.repeat(2, axis=0), abs=0.002)
    assert not synced.unaligned


def test_a_sign_keeps_its_length_and_its_overlap():
    recording = heard(*LINES[:6])
    times = spans(recording.segments).tolist()
    times.insert(3, [times[3][0] - 0.2, times[3][0] + 9])
    synced = align_to_words(recording, cues_at(np.add(times, -30), [*LINES[:3], "LESSON ONE", *LINES[3:6]]))
    assert spans(synced.segments) == pytest.approx(np.array(times), abs=0.002)
    assert synced.unaligned == ["LESSON ONE"]


def test_the_cues_of_a_scene_that_was_cut_cover_no_others():
    recording = heard(*LINES[:20], *LINES[30:])
    synced = align_to_words(recording, cues_at(spans(heard(*LINES).segments), LINES))
    times = spans(synced.segments)
    assert np.delete(times, np.s_[20:30], axis=0) == pytest.approx(spans(recording.segments), abs=0.002)
    assert (np.diff(times[20:30]) < 0.02).all()
    assert synced.unaligned == LINES[20:30]
    assert "lacks the scenes of 10" in synced.warnings[-1]


@pytest.mark.parametrize("heard_every", [4, 100])
def test_a_paraphrase_or_a_translation_is_placed_by_the_pauses_between_words(heard_every):
    recording = heard(*LINES)
    texts = [line if (index + 1) % heard_every == 0 else "Qué?" for index, line in enumerate(LINES)]
    synced = align_to_words(recording, cues_at(spans(recording.segments) * 25 / 24 + 17, texts))
    assert spans(synced.segments)[:, 0] == pytest.approx(spans(recording.segments)[:, 0], abs=0.25)
    assert not synced.unaligned
    assert "".join(word.word for word in words_of(synced)) == "".join(f" {text}" for text in texts)
