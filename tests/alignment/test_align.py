import random
from itertools import pairwise

import numpy as np
import pytest

from tests.alignment.hearing import garbled, heard, invented_sentences, spans, words_of
from tests.media import RATE, TEXTS, silence, speech
from whisperapp import OptionError, Segment
from whisperapp.alignment.align import MAX_CHARACTERS
from whisperapp.alignment.words import align_to_words

GARDEN, RIVER, TRAIN = TEXTS["medium"], TEXTS["other"], TEXTS["short"]
UNSPOKEN = "The committee will publish its quarterly budget on Friday."


def test_the_script_keeps_its_own_spelling_and_takes_the_heard_times():
    recording = heard("doctor smith lives in new york", "he likes it")
    aligned = align_to_words(recording, "Dr. Smyth lives\r\nin New York.\r\n\r\nHe likes it!\r\n")
    assert [segment.text for segment in aligned.segments] == [" Dr. Smyth lives in New York.", " He likes it!"]
    assert spans(words_of(aligned)) == pytest.approx(spans(words_of(recording)))
    assert [word.probability for word in words_of(aligned)[:3]] == [0, 0, 0.9]
    assert not aligned.unaligned


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("extra", [UNSPOKEN, "The train never leaves.", "Chapter 1\n\n", "[door slams]", "(to Mary)"])
def test_text_that_was_not_spoken_is_reported_and_moves_nothing(place, extra):
    recording, script = heard(TRAIN, RIVER), [TRAIN, RIVER]
    script.insert(place, extra)
    aligned = align_to_words(recording, " ".join(script))
    assert aligned.unaligned == [extra.strip()]
    assert aligned.text == f"{TRAIN} {RIVER}"
    assert spans(words_of(aligned)) == pytest.approx(spans(words_of(recording)))


def test_unspoken_text_is_not_laid_over_other_speech_in_its_place():
    recording = heard(GARDEN, TRAIN, RIVER)
    aligned = align_to_words(recording, f"{GARDEN} {UNSPOKEN} {RIVER}")
    assert aligned.unaligned == [UNSPOKEN]
    assert spans(words_of(aligned)) == pytest.approx(spans(recording.segments[0].words + recording.segments[2].words))


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("it cost three hundred and twenty five dollars in all", "It cost $325 in all."),
        ("it cost $325 in all", "It cost three hundred and twenty-five dollars in all."),
        ("nineteen eighty four was a cold year", "1984 was a cold year."),
        ("we met shiv on cool chick", "We met Siobhan Kowalczyk."),
        ("twenty seven", "27."),
    ],
)
def test_numerals_and_misheard_names_cover_their_speech(said, written):
    recording = heard(TRAIN, said, RIVER)
    aligned = align_to_words(recording, f"{TRAIN} {written} {RIVER}")
    assert not aligned.unaligned
    assert aligned.segments[1].text == f" {written}"
    assert spans(aligned.segments[1:2]) == pytest.approx(spans(recording.segments[1:2]))


def test_a_word_that_the_model_missed_is_fitted_into_its_sentence():
    aligned = align_to_words(heard(TRAIN.replace("the station", "station").removesuffix(" morning.")), TRAIN)
    assert aligned.text == TRAIN
    assert all(a.start < a.end <= b.start for a, b in pairwise(words_of(aligned)))


def test_chinese_matches_across_traditional_characters_and_homophones():
    recording = heard("這家公司宣佈了新的計劃", "今天天氣很好", "他們在公園裡散布", language="zh")
    aligned = align_to_words(recording, "这家公司宣布了新的计划。会议将于下周三举行。今天天气很好。她们在公园里散步。")
    assert aligned.unaligned == ["会议将于下周三举行。"]
    assert spans(aligned.segments) == pytest.approx(spans(recording.segments))


def test_another_recordings_script_is_not_aligned_at_all():
    aligned = align_to_words(heard(GARDEN, RIVER, TRAIN), TEXTS["long"])
    assert (aligned.segments, aligned.unaligned) == ([], [TEXTS["long"]])
    assert "none of the text was heard" in aligned.warnings[0]


@pytest.mark.parametrize("seed", range(2))
def test_a_long_script_survives_errors_and_long_passages_that_one_side_lacks(seed):
    rng, sentences = random.Random(seed), invented_sentences(1200, seed)
    spoken = [i for i in range(1200) if not 200 <= i < 400 and i % 50 != 7]
    written = [i for i in range(1200) if not (i < 100 or 350 <= i < 550) and i % 70 != 9]
    recording = heard(*(garbled(sentences[i], rng) for i in spoken))
    aligned = align_to_words(recording, " ".join(sentences[i] for i in written))
    truth = {sentences[i]: segment for i, segment in zip(spoken, recording.segments, strict=True) if i in written}
    found = {segment.text.strip(): segment for segment in aligned.segments}
    right = [text for text in truth.keys() & found if np.allclose(*spans([truth[text], found[text]]), atol=0.35)]
    assert len(right) >= 0.99 * max(len(truth), len(found))
    kept = " ".join([aligned.text, *aligned.unaligned]).split()
    assert sorted(kept) == sorted(" ".join(sentences[i] for i in written).split())
    assert all(a.start < a.end <= b.start for a, b in pairwise(words_of(aligned)))


def test_a_script_that_repeats_itself_does_not_slip():
    rng = random.Random(0)
    recording = heard(*(garbled(TRAIN, rng) for _ in range(400)))
    aligned = align_to_words(recording, " ".join([TRAIN] * 400))
    assert spans(aligned.segments) == pytest.approx(spans(recording.segments), abs=1)  # A turn is 3.7 s.


@pytest.mark.parametrize("seed", range(40))
def test_any_mixture_loses_no_text_and_keeps_times_in_order(seed):
    rng = random.Random(seed)
    pieces = [*invented_sentences(6, seed), "Yes.", "no", "[music]", "42", "♪", "A:", "你好。", "…", "the", "the"]
    recording, texts = heard(*rng.choices(pieces, k=rng.randint(0, 12))), ["Yes.", *rng.choices(pieces, k=11)]
    aligned = align_to_words(recording, " ".join(texts))
    assert sorted("".join([aligned.text, *aligned.unaligned]).replace(" ", "")) == sorted(
        "".join(texts).replace(" ", "")
    )
    assert all(0 <= a.start < a.end <= b.start < recording.duration for a, b in pairwise(words_of(aligned)))
    starts = sorted(rng.uniform(0, 60) for _ in texts)
    synced = align_to_words(
        recording, [Segment(at, at + 2, f" {text}") for at, text in zip(starts, texts, strict=True)]
    )
    assert [segment.text.strip() for segment in synced.segments] == texts
    assert all(0 <= a.start <= min(a.end, b.start) for a, b in pairwise(synced.segments))


def test_a_recording_is_aligned_from_its_sound(tiny):
    parts = [speech("other"), silence(3), speech("names"), silence(1), speech("short")]
    aligned = tiny.align(np.concatenate(parts), f"{UNSPOKEN}\n{TEXTS['names']}\n{TRAIN}")
    edges = np.cumsum([len(part) for part in parts]) / RATE
    assert [segment.text.strip() for segment in aligned.segments] == [TEXTS["names"], TRAIN]
    assert spans(aligned.segments) == pytest.approx(edges[1:].reshape(2, 2), abs=0.6)
    assert aligned.unaligned == [UNSPOKEN]


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        (" \n", {}, "no words"),
        ([], {}, "no words"),
        (["a line"], {}, "text or a list of segments"),
        pytest.param("a" * (MAX_CHARACTERS + 1), {}, "too long", id="too long"),
        (TRAIN, {"split_channels": True}, "split_channels"),
        (TRAIN, {"n_best": 1}, "n_best cannot be used"),
        (TRAIN, {"top_logprobs": 2}, "top_logprobs cannot be used"),
        (TRAIN, {"chinese_script": "Hant"}, "chinese_script cannot be used"),
        (f"ADA: {TRAIN}", {"speakers": 2}, "names its speakers"),
        ([Segment(float("nan"), 1, TRAIN)], {}, "cannot run from nan"),
    ],
)
def test_an_unusable_script_is_refused_before_any_work(tiny, script, options, cause):
    with pytest.raises(OptionError, match=cause):
        tiny.align("missing.wav", script, **options)
