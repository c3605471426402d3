"""Counting and assigning speakers, on made-up embeddings whose noise falls with length as real ones' does."""

import itertools
import tracemalloc

import numpy as np
import pytest

from whisperapp.speakers.assignment import assign_speakers, best_path
from whisperapp.speakers.phrases import Phrase

AUTO = 1, 100


def unit(vector):
    return vector / np.linalg.norm(vector)


class Room:
    """`shared` is the cosine between different voices; `clarity` that within one, for phrases of endless length."""

    def __init__(self, seed=0, shared=0.15, clarity=0.9):
        self.random, self.clarity = np.random.default_rng(seed), clarity
        channel = self.direction()
        self.voices = [unit(shared**0.5 * channel + (1 - shared) ** 0.5 * self.direction()) for _ in range(20)]

    def direction(self):
        return unit(self.random.normal(size=192))

    def phrase(self, who, seconds=2.5, change=0.0, overlapped=False):
        signal = self.clarity * seconds / (seconds + 1.1)
        embedding = unit(signal**0.5 * self.voices[who] + (1 - signal) ** 0.5 * self.direction())
        return Phrase(0.0, embedding.astype(np.float32), seconds, overlapped, change)

    def talk(self, speakers):
        changes = [0.0] + [-2.0 if a == b else 1.0 for a, b in itertools.pairwise(speakers)]
        return [self.phrase(who, self.random.uniform(1, 4), odds) for who, odds in zip(speakers, changes, strict=True)]

    def turns(self, count, turns):
        """Who says each phrase. All speak once in order, so their numbers are those of first speech."""
        order = [*range(count), *self.random.integers(count, size=turns - count).tolist()]
        return [who for who in order for _ in range(self.random.integers(2, 5))]


@pytest.mark.parametrize("count", [1, 2, 3, 6, 12])
@pytest.mark.parametrize(("shared", "clarity"), [(0.1, 1.0), (0.5, 1.0), (0.15, 0.55)], ids=["studio", "phone", "far"])
def test_the_count_comes_from_the_recording(count, shared, clarity):
    """On the telephone different voices are as alike as one voice is with itself from afar."""
    room = Room(count, shared, clarity)
    speakers = room.turns(count, 10 * count)
    assert assign_speakers(room.talk(speakers), *AUTO) == speakers


def test_a_number_or_a_range_is_always_met():
    room = Room()
    for _ in range(60):
        count, least = room.random.integers(1, 5, 2).tolist()
        most = least + int(room.random.integers(3))
        phrases = [room.phrase(who, room.random.uniform(0.1, 3)) for who in room.random.integers(count, size=12)]
        found = assign_speakers(phrases, least, most)
        assert least <= len(set(found)) <= most
        assert list(dict.fromkeys(found)) == list(range(len(set(found))))


def test_there_are_no_more_speakers_than_phrases():
    room = Room()
    assert assign_speakers([room.phrase(0, 0.1)], 3, 3) == [0]
    assert assign_speakers([room.phrase(0), room.phrase(1)], 3, 3) == [0, 1]


def test_a_number_parts_voices_too_alike_to_be_counted():
    room = Room(shared=0.85)
    speakers = room.turns(2, 30)
    phrases = room.talk(speakers)
    assert set(assign_speakers(phrases, *AUTO)) == {0}
    assert np.mean(np.equal(assign_speakers(phrases, 2, 2), speakers)) > 0.95


def test_too_low_a_number_drops_who_said_least():
    room = Room()
    speakers = [*room.turns(2, 20), 2, 2]
    assert assign_speakers(room.talk(speakers), 2, 2)[:-2] == speakers[:-2]


def test_short_replies_go_to_who_said_them():
    room = Room()
    phrases = room.talk([0, 0, 1, 1, 1])
    for _ in range(10):
        phrases += [room.phrase(0), room.phrase(1, 0.35)]
    assert assign_speakers(phrases, *AUTO)[5:] == [0, 1] * 10


def test_overlap_makes_no_speaker():
    room = Room()
    talk = room.talk(room.turns(2, 10))
    assert len(set(assign_speakers(talk + [room.phrase(2, overlapped=True) for _ in range(5)], *AUTO))) == 2
    assert len(set(assign_speakers(talk + [room.phrase(2) for _ in range(5)], *AUTO))) == 3


def test_an_odd_phrase_makes_no_speaker_however_often_it_is_replayed():
    room = Room(shared=0.55)
    talk = [*room.talk([0] * 30), room.phrase(1, 1.0)]
    assert set(assign_speakers(talk * 20, *AUTO)) == {0}


def test_in_three_hours_voices_keep_their_labels_and_memory_stays_small():
    room = Room()
    speakers = [0, 0, 0] + [who + 1 for who in room.turns(4, 1500)] + [0, 0, 0]  # One speaks only first and last.
    phrases = room.talk(speakers)
    tracemalloc.start()
    found = assign_speakers(phrases, *AUTO)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == speakers
    assert peak < 30e6  # All pairs would take 160 MB.


def test_the_path_is_the_best_of_all():
    random = np.random.default_rng(0)
    for _ in range(20):
        scores, changes = random.normal(0, 2, (5, 3)), random.uniform(-4, 1, 5)
        paths = np.array(list(itertools.product(range(3), repeat=5)))
        totals = scores[np.arange(5), paths].sum(1) + (np.diff(paths) != 0) @ (changes[1:] - np.log(2))
        assert best_path(scores, list(changes)) == list(paths[totals.argmax()])
