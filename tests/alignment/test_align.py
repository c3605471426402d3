import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tests.media import RATE, TEXTS, silence, speech
from whisperapp import OptionError, Segment, Transcript, Word
from whisperapp.alignment.align import MAX_CHARACTERS, lay_over
from whisperapp.text.words import split_words

GARDEN, RIVER, TRAIN = TEXTS["medium"], TEXTS["other"], TEXTS["short"]
UNSPOKEN = "The committee will publish its quarterly budget on Friday."


def heard(*sentences, language="en"):
    """A transcript in which each word takes 0.3 s, and sentences are 1 s apart."""
    segments, time = [], 1.0
    for text in sentences:
        texts = split_words(text if language == "zh" else f" {text}")
        words = [Word(word, time + 0.3 * i, time + 0.3 * (i + 1), 0.9) for i, word in enumerate(texts)]
        segments.append(Segment(time, words[-1].end, "".join(texts), words=words, language=language))
        time = words[-1].end + 1
    return Transcript(segments, language, time)


def words_of(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def spans(items):
    return np.array([(each.start, each.end) for each in items])


def invented_sentences(count, seed):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("aaeeiioubcdfghklmnprsstt", k=rng.randint(2, 8))) for _ in range(800)]
    return [" ".join(rng.choices(vocabulary, k=rng.randint(5, 14))).capitalize() + "." for _ in range(count)]


def garbled(sentence, rng):
    words = [word if rng.random() > 0.15 else word[::-1] for word in sentence.split()]
    return " ".join(word for i, word in enumerate(words) if i in (0, len(words) - 1) or rng.random() > 0.04)


def test_the_script_keeps_its_own_spelling_and_takes_the_heard_times():
    recording = heard("doctor smith lives in new york", "he likes it")
    aligned = lay_over(recording, "Dr. Smyth lives\r\nin New York.\r\n\r\nHe likes it!\r\n")
    assert [segment.text for segment in aligned.segments] == [" Dr. Smyth lives in New York.", " He likes it!"]
    assert spans(words_of(aligned)) == pytest.approx(spans(words_of(recording)))
    assert [word.probability for word in words_of(aligned)[:3]] == [0, 0, 0.9]
    assert not aligned.unaligned


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("extra", [UNSPOKEN, "The train never leaves.", "Chapter 1\n\n", "[door slams]", "MARY:"])
def test_text_that_was_not_spoken_is_reported_and_moves_nothing(place, extra):
    recording, script = heard(TRAIN, RIVER), [TRAIN, RIVER]
    script.insert(place, extra)
    aligned = lay_over(recording, " ".join(script))
    assert aligned.unaligned == [extra.strip()]
    assert aligned.text == f"{TRAIN} {RIVER}"
    assert spans(words_of(aligned)) == pytest.approx(spans(words_of(recording)))


def test_unspoken_text_is_not_laid_over_other_speech_in_its_place():
    recording = heard(GARDEN, TRAIN, RIVER)
    aligned = lay_over(recording, f"{GARDEN} {UNSPOKEN} {RIVER}")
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
    aligned = lay_over(recording, f"{TRAIN} {written} {RIVER}")
    assert not aligned.unaligned
    assert aligned.segments[1].text == f" {written}"
    assert spans(aligned.segments[1:2]) == pytest.approx(spans(recording.segments[1:2]))


def test_a_word_that_the_model_missed_is_fitted_into_its_sentence():
    aligned = lay_over(heard(TRAIN.replace("the station", "station").removesuffix(" morning.")), TRAIN)
    assert aligned.text == TRAIN
    assert all(a.start < a.end <= b.start for a, b in pairwise(words_of(aligned)))


def test_chinese_matches_across_traditional_characters_and_homophones():
    recording = heard("這家公司宣佈了新的計劃", "今天天氣很好", "他們在公園裡散布", language="zh")
    aligned = lay_over(recording, "这家公司宣布了新的计划。会议将于下周三举行。今天天气很好。她们在公园里散步。")
    assert aligned.unaligned == ["会议将于下周三举行。"]
    assert spans(aligned.segments) == pytest.approx(spans(recording.segments))


def test_another_recordings_script_is_not_aligned_at_all():
    aligned = lay_over(heard(GARDEN, RIVER, TRAIN), TEXTS["long"])
    assert (aligned.segments, aligned.unaligned) == ([], [TEXTS["long"]])
    assert "none of the text was heard" in aligned.warnings[0]


@pytest.mark.parametrize("seed", range(2))
def test_a_long_script_survives_errors_and_long_passages_that_one_side_lacks(seed):
    rng, sentences = random.Random(seed), invented_sentences(1200, seed)
    spoken = [i for i in range(1200) if not 200 <= i < 400 and i % 50 != 7]
    written = [i for i in range(1200) if not (i < 100 or 350 <= i < 550) and i % 70 != 9]
    recording = heard(*(garbled(sentences[i], rng) for i in spoken))
    aligned = lay_over(recording, " ".join(sentences[i] for i in written))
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
    aligned = lay_over(recording, " ".join([TRAIN] * 400))
    assert spans(aligned.segments) == pytest.approx(spans(recording.segments), abs=1)  # A turn is 3.7 s.


@pytest.mark.parametrize(("offset", "pace"), [(0, 1), (-0.9, 1), (3600, 1), (12, 25 / 23.976), (5, 0.5)])
def test_cues_come_back_in_sync_whatever_their_offset_and_drift(offset, pace):
    truth = heard("Ding dong.", *invented_sentences(12, 0), "La la la la.", *invented_sentences(3, 1), "Bang bang.")
    cues = [Segment(offset + pace * s.start, offset + pace * s.end, s.text) for s in truth.segments]
    cues[3].text = " " + cues[3].text[1:].replace(" ", "\n", 1)
    sounds = {0: " [doorbell]", 13: " ♪", 17: " (gunshots)"}
    for index, text in sounds.items():
        cues[index].text = text
    recording = replace(truth, segments=[s for index, s in enumerate(truth.segments) if index not in sounds])
    aligned = lay_over(recording, cues)
    assert [segment.text for segment in aligned.segments] == [cue.text for cue in cues]
    assert all("".join(word.word for word in segment.words) == segment.text for segment in aligned.segments)
    assert spans(aligned.segments) == pytest.approx(spans(truth.segments), abs=0.01)
    assert aligned.unaligned == ["[doorbell]", "♪", "(gunshots)"]


def test_cues_of_which_nothing_was_heard_keep_their_times():
    cues = [Segment(3, 5, " Bonjour à tous."), Segment(4, 9, " Nous allons parler.")]
    assert spans(lay_over(heard(GARDEN), cues).segments).tolist() == [[3, 5], [4, 9]]


@pytest.mark.parametrize("seed", range(40))
def test_any_mixture_loses_no_text_and_keeps_times_in_order(seed):
    rng = random.Random(seed)
    pieces = [*invented_sentences(6, seed), "Yes.", "no", "[music]", "42", "♪", "A:", "你好。", "…", "the", "the"]
    recording, texts = heard(*rng.choices(pieces, k=rng.randint(0, 12))), [*rng.choices(pieces, k=11), "Yes."]
    aligned = lay_over(recording, " ".join(texts))
    assert sorted("".join([aligned.text, *aligned.unaligned]).replace(" ", "")) == sorted(
        "".join(texts).replace(" ", "")
    )
    assert all(0 <= a.start < a.end <= b.start < recording.duration for a, b in pairwise(words_of(aligned)))
    starts = sorted(rng.uniform(0, 60) for _ in texts)
    synced = lay_over(recording, [Segment(at, at + 2, f" {text}") for at, text in zip(starts, texts, strict=True)])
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
    ],
)
def test_an_unusable_script_is_refused_before_any_work(tiny, script, options, cause):
    with pytest.raises(OptionError, match=cause):
        tiny.align("missing.wav", script, **options)
