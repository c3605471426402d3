import math
import random
import subprocess
import sys
from itertools import pairwise

import pytest

from whisperapp import OptionError, Segment, Word
from whisperapp.timing.edit import retime

WORDS = [(" We", 1.0, 1.2), (" like", 1.2, 1.6), (" icecream,", 1.6, 2.4), (" said", 4.0, 4.3), (" Shivon.", 4.3, 5.0)]
TEXT = "".join(word for word, _, _ in WORDS)


@pytest.fixture
def segment():
    return Segment(1.0, 5.0, TEXT, words=[Word(*word, 0.5) for word in WORDS], tokens=[1, 2], doubts=["low score"])


def times(segment):
    return {word.word.strip(): (round(word.start, 3), round(word.end, 3)) for word in segment.words}


def test_a_corrected_word_keeps_its_times_and_is_no_longer_in_doubt(segment):
    edited = retime(segment, TEXT.replace("Shivon", "Siobhan"), 1.0, 5.0)
    assert edited.words == [*segment.words[:4], Word(" Siobhan.", 4.3, 5.0, 1.0)]
    assert (edited.tokens, edited.doubts) == ([], [])


def test_no_change_changes_nothing(segment):
    assert retime(segment, TEXT, 1.0, 5.0) == segment


def test_a_word_that_is_split_shares_its_time(segment):
    edited = times(retime(segment, TEXT.replace("icecream", "ice cream"), 1.0, 5.0))
    assert edited["ice"] + edited["cream,"] == (1.6, 1.9, 1.9, 2.4)


def test_a_deleted_word_leaves_the_others_in_place(segment):
    assert retime(segment, TEXT.replace(" like", ""), 1.0, 5.0).words == [segment.words[0], *segment.words[2:]]


def test_an_added_word_takes_silence_beside_its_phrase_or_else_time_from_its_neighbours(segment):
    edited = times(retime(segment, " We all like icecream, so said Shivon.", 1.0, 5.0))
    assert edited["so"] == (3.86, 4.0)
    assert 1.0 < edited["all"][0] < edited["all"][1] < 1.6
    assert edited["icecream,"] == (1.6, 2.4)


def test_rewritten_words_keep_out_of_a_pause(segment):
    edited = retime(segment, " Nobody wants pudding today mumbled Kurt.", 1.0, 5.0)
    assert all(word.end <= 2.4 or word.start >= 4.0 for word in edited.words)


def test_moving_a_segment_moves_its_words_but_resizing_it_does_not(segment):
    assert times(retime(segment, TEXT, 11.0, 15.0))["like"] == (11.2, 11.6)
    assert retime(segment, TEXT, 0.0, 7.0).words == segment.words
    assert times(retime(segment, TEXT, 1.0, 4.8)) == times(segment) | {"Shivon.": (4.3, 4.8)}


def test_a_segment_without_words_gets_them_by_length():
    assert times(retime(Segment(0, 1, " a simply"), " a simply", 0, 9)) == {"a": (0, 2), "simply": (2, 9)}


@pytest.mark.parametrize(("start", "end"), [(2, 1), (-1, 1), (0, math.inf), (math.nan, 1)])
def test_impossible_times_are_refused(segment, start, end):
    with pytest.raises(OptionError, match="cannot run from"):
        retime(segment, TEXT, start, end)


def test_after_any_edits_the_words_are_the_text_in_order_inside_the_segment(segment):
    rng = random.Random(0)
    for _ in range(300):
        edited = segment
        for _ in range(3):
            text = "".join(
                rng.choices([*(word for word, _, _ in WORDS), " a", " 1984", "你好", " —"], k=rng.randrange(9))
            )
            start = rng.choice([edited.start, rng.uniform(0, 6)])
            edited = retime(edited, text, start, start + rng.choice([4.0, rng.uniform(0.1, 6)]))
            assert "".join(word.word for word in edited.words) == text
            assert all(edited.start <= word.start < word.end <= edited.end for word in edited.words)
            assert all(a.end <= b.start for a, b in pairwise(edited.words))


def test_editing_does_not_import_torch():
    code = "import sys, whisperapp.timing.edit; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
